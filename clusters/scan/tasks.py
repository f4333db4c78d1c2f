"""The functions that a scan process runs.

The server imports this to name them. V8, the parser and the decoders are slow to import, so only
a call imports those.
"""

from collections.abc import Callable
from typing import Any

from clusters.scan.query import ChunkResult, ExportBlock
from clusters.scripting.scripts import VARIABLES, Evaluation, Scripts


def check(_send: object, scripts: Scripts) -> None:
    from clusters.scripting.isolate import Isolate

    Isolate(scripts, VARIABLES).close()


def filter_rows(_send: object, *arguments: Any) -> Evaluation:
    from clusters.scripting.predicate import keep_rows

    return keep_rows(*arguments)


def scan(send: Callable[[ExportBlock], None], *arguments: Any) -> ChunkResult:
    from clusters.scan.scan_chunk import scan_chunk

    return scan_chunk(send, *arguments)
