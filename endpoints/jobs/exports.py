"""Export files in Django's `exports` storage: making, naming and expiring them."""

import errno
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import IO
from uuid import uuid4

from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage, storages
from django.db import IntegrityError, transaction
from django.utils import timezone

from clusters.errors import PolicyError, RequestError
from clusters.scan.export_buffer import ExportBuffer
from endpoints.jobs.models import Export, Job
from tools.context import Access, ToolContext
from tools.jobs import ExportFile

# Holds all that is not yet an export. No export can have this name, since it begins with a dot.
UNFINISHED = ".unfinished"
CHUNK_BYTES = 2**20


def storage() -> Storage:
    return storages["exports"]


def max_bytes() -> int:
    megabytes: int = settings.EXPORT_MAX_MB
    return megabytes * 2**20


def check_allowed(access: Access) -> None:
    if not access.exports:
        raise PolicyError(f"Exports are switched off on the endpoint {access.endpoint}.")


class StorageWriter:
    """The `ExportWriter` of a call, or of one range of a job. `check` may raise to stop a copy."""

    def __init__(
        self,
        context: ToolContext,
        name: str,
        job: Job | None = None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        check_allowed(context.here)
        self._context, self._name, self._job, self._check = context, name.strip(), job, check
        self.part, self.part_bytes = "", 0
        self.published: Export | None = None

    @contextmanager
    def buffer(self) -> Iterator[ExportBuffer]:
        try:
            with tempfile.TemporaryFile(dir=_scratch_folder()) as file:
                yield ExportBuffer(file, max_bytes() - (self._job.export_bytes if self._job else 0))
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            cause = "the server's disk is full" if full else error.strerror or type(error).__name__
            raise RequestError(f"The export could not be written: {cause}.") from error

    def save_part(self, chunks: Iterable[bytes]) -> None:
        assert self._job
        with _written(chunks) as content:
            self.part_bytes = content.size
            self.part = storage().save(f"{UNFINISHED}/{self._job.pk}.{uuid4()}", content)

    def publish(
        self, topic: str, header: bytes, chunks: Iterable[bytes], messages: int
    ) -> ExportFile:
        # A stdio server has no worker to do this.
        delete_expired()
        export = Export(
            **Export.fields_for(self._context, topic),
            messages=messages,
            expires_at=timezone.now() + timedelta(hours=settings.EXPORT_HOURS),
        )
        with _written(chain([header], self._saved_parts(), chunks)) as content:
            _reserve_name(export, self._name)
            export.size = content.size
            try:
                export.name = storage().save(export.name, content)
            except Exception:
                delete(export)
                raise
        export.save(update_fields=["name", "size"])
        self.published, path, caller = export, export.name, self._context.caller
        with suppress(NotImplementedError):
            path = storage().path(export.name)
        url = (caller.origin or settings.PUBLIC_URL) + export.get_absolute_url()
        return ExportFile(path, "" if caller.local else url, export.expires_at)

    def discard(self) -> None:
        if self.part:
            storage().delete(self.part)
        if self.published:
            delete(self.published)

    def _saved_parts(self) -> Iterator[bytes]:
        for saved in self._job.ranges.exclude(export_part="") if self._job else ():
            with storage().open(saved.export_part) as file:
                for chunk in file.chunks(CHUNK_BYTES):
                    self._check()
                    yield chunk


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
        try:
            if not storage().exists(export.name):
                with transaction.atomic():
                    return export.save(force_insert=True)
        except IntegrityError:
            if not Export.objects.filter(name=export.name).exists():
                raise PolicyError("The endpoint or the user no longer exists.") from None
        export.name = storage().get_alternative_name(stem, dot + suffixes)


class _TemporaryFile(File):  # type: ignore[type-arg]
    """The local storage renames a file that has a temporary path, so it appears all at once."""

    def temporary_file_path(self) -> str:
        return str(self.name)


@contextmanager
def _written(chunks: Iterable[bytes]) -> Iterator[_TemporaryFile]:
    file: IO[bytes]
    with tempfile.NamedTemporaryFile(dir=_scratch_folder(), delete=False) as file:
        try:
            file.writelines(chunks)
            file.seek(0)
            yield _TemporaryFile(file)
        finally:
            Path(file.name).unlink(missing_ok=True)


def _scratch_folder() -> Path:
    folder: Path = settings.OUTPUT_DIR / UNFINISHED
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
