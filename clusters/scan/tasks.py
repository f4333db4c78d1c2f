"""What a scan process can be asked to do. The server imports this, but runs none of it."""

from collections.abc import Callable
from typing import Any

from clusters import scripting
from clusters.scan.planner import Slice
from clusters.scan.query import Block, Query, Report
from clusters.scripting import Evaluation, Scripts


def check(_send: object, scripts: Scripts) -> bool:
    scripts.check()
    return True


def filter_rows(
    _send: object, script: str, rows: list[dict[str, Any]], deadline: float
) -> Evaluation:
    return scripting.keep_rows(script, rows, deadline)


def scan(
    send: Callable[[Block], None], query: Query, slices: list[Slice], deadline: float
) -> Report:
    from clusters.scan.scan_chunk import read_portion

    return read_portion(query, slices, deadline, send)
