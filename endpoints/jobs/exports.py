"""Export files in Django's `exports` storage: making, naming and expiring them."""

import errno
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage, storages
from django.db import IntegrityError, transaction
from django.utils import timezone

from clusters.errors import RequestError
from clusters.scan.export_buffer import ExportBuffer
from clusters.scan.export_lines import preamble
from clusters.scan.query import ExportFormat, Query
from endpoints.jobs.models import Export
from tools.context import Access, Caller
from tools.scans.results import SearchResult
from tools.scans.search import Search

# Holds all that is not yet an export. No export can have this name, since it begins with a dot.
UNFINISHED = ".unfinished"
CHUNK_BYTES = 2**20


def storage() -> Storage:
    return storages["exports"]


def max_bytes() -> int:
    megabytes: int = settings.EXPORT_MAX_MB
    return megabytes * 2**20


@contextmanager
def spooling(query: Query, already: int = 0) -> Iterator[ExportBuffer | None]:
    """A spool if the query exports. Within it, a failure to write is a `RequestError`."""
    if not query.export:
        yield None
        return
    try:
        with tempfile.TemporaryFile(dir=_scratch_folder()) as scratch:
            yield ExportBuffer(scratch, max_bytes() - already, newest_first=query.goal.newest_first)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the server's disk is full" if full else error.strerror or type(error).__name__
        raise RequestError(f"The export could not be written: {cause}.") from error


def publish(
    caller: Caller, access: Access, search: Search, chunks: Iterable[bytes], result: SearchResult
) -> Export:
    """Store a finished export under a name that no file has, and add it to the result."""
    # A stdio server has no worker to do this.
    delete_expired()
    wanted = (search.arguments.output_file or "").strip()
    export = Export(
        **Export.provenance(caller, access, search.arguments.topic),
        messages=result.match_count or 0,
        expires_at=timezone.now() + timedelta(hours=settings.EXPORT_HOURS),
    )
    with _written(chain([preamble(ExportFormat.of(wanted))], chunks)) as content:
        _reserve_name(export, wanted)
        export.size = content.size
        try:
            export.name = storage().save(export.name, content)
        except Exception:
            delete(export)
            raise
    export.save()

    result.output_file = export.name
    with suppress(NotImplementedError):
        result.output_file = storage().path(export.name)
    result.written_messages, result.expires_at = export.messages, export.expires_at
    if not caller.local:
        origin = caller.origin or settings.PUBLIC_URL
        result.download_url = origin + export.get_absolute_url()
    return export


def save_part(name: str, chunks: Iterable[bytes]) -> str:
    with _written(chunks) as content:
        return storage().save(f"{UNFINISHED}/{name}", content)


def read_chunks(name: str) -> Iterator[bytes]:
    with storage().open(name) as file:
        yield from file.chunks(CHUNK_BYTES)


def unfinished_files() -> list[str]:
    with suppress(FileNotFoundError):
        return [f"{UNFINISHED}/{name}" for name in storage().listdir(UNFINISHED)[1]]
    return []


def delete(export: Export) -> None:
    storage().delete(export.name)
    export.delete()


def delete_expired() -> None:
    for export in Export.objects.filter(expires_at__lte=timezone.now()):
        delete(export)


def _reserve_name(export: Export, wanted: str) -> None:
    """The storage alone would let two exports that finish together take the same name."""
    stem, dot, suffixes = wanted.partition(".")
    export.name = wanted
    while True:
        with suppress(IntegrityError), transaction.atomic():
            if not storage().exists(export.name):
                export.save(force_insert=True)
                return
        export.name = storage().get_alternative_name(stem, dot + suffixes)


class _Finished(File):  # type: ignore[type-arg]
    """The local storage renames a file that has a temporary path, so it appears all at once."""

    def temporary_file_path(self) -> str:
        return str(self.name)


@contextmanager
def _written(chunks: Iterable[bytes]) -> Iterator[_Finished]:
    file: IO[bytes]
    with tempfile.NamedTemporaryFile(dir=_scratch_folder(), delete=False) as file:
        try:
            file.writelines(chunks)
            file.seek(0)
            yield _Finished(file)
        finally:
            Path(file.name).unlink(missing_ok=True)


def _scratch_folder() -> Path:
    folder: Path = settings.OUTPUT_DIR / UNFINISHED
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
