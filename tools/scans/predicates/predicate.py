"""Judges batches of records, or rows, by a caller's scripts."""

import time
from typing import Any, Self

from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.projection.batch import Batch
from tools.scans.predicates.columns import Columns, Packer
from tools.scans.predicates.isolate import Isolate
from tools.scans.predicates.reach import reach
from tools.scans.predicates.realm import warm_up
from tools.scans.predicates.scripts import VARIABLES, Scripts, Verdict

__all__ = ["Predicate", "keep_rows", "warm_up"]

# Values are judged in pieces of about this size, which bounds memory and the overrun of a deadline.
PIECE_BYTES = 1_000_000


class Predicate:
    """One call's scripts over one topic. Raises a `ToolError` for a script that cannot run."""

    def __init__(self, scripts: Scripts, decoder: TopicDecoder) -> None:
        self._isolate = Isolate(scripts, VARIABLES)
        # A search that looks at nothing still counts the values that cannot be decoded.
        wanted = reach([scripts.script, scripts.group_by], VARIABLES) or {"value": {}}
        self._reads_values = "value" in wanted
        self._packer = Packer(decoder, wanted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._isolate.close()

    def evaluate(self, whole: Batch, deadline: float) -> Verdict:
        """The deadline is on the monotonic clock."""
        some = whole[::8].values if self._reads_values else []
        pieces = sum(map(len, filter(None, some))) * 8 // PIECE_BYTES + 1
        size = len(whole) // pieces + 1
        verdict = Verdict()
        while verdict.evaluated < len(whole) and time.monotonic() < deadline:
            batch = whole[verdict.evaluated : verdict.evaluated + size]
            columns = self._packer.columns(batch)
            judged = self._isolate.judge(columns, deadline)
            judged.unavailable = sorted(columns.unavailable)
            judged.undecodable = sorted(columns.undecodable - columns.unavailable)
            verdict.extend(judged)
            if judged.evaluated < len(batch):
                break
        return verdict


def keep_rows(script: str, rows: list[dict[str, Any]], deadline: float) -> Verdict:
    """The keys of the rows, six at most, are the script's variables."""
    variables = tuple(rows[0]) if rows else ("row",)
    columns = Columns(len(rows), {name: [row[name] for row in rows] for name in variables})
    isolate = Isolate(Scripts(script), variables)
    try:
        return isolate.judge(columns, deadline)
    finally:
        isolate.close()
