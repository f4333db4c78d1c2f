"""Evaluates a caller's scripts on batches of records, or on rows."""

import time
from typing import Any, Self

from clusters.codecs.batch import Batch
from clusters.codecs.decoder import TopicDecoder
from clusters.scripting.causes import NO_REGISTRY, kind_cause
from clusters.scripting.columns import ColumnBuilder, Columns
from clusters.scripting.fields_read import fields_read
from clusters.scripting.isolate import Isolate
from clusters.scripting.kinds import Kinds, ValueKind, merge_kinds
from clusters.scripting.nearest import Nearest, find_nearest, missing_paths
from clusters.scripting.scripts import VARIABLES, Evaluation, Scripts

# Values are evaluated in pieces of about this size, which bounds memory and a deadline's overrun.
PIECE_BYTES = 1_000_000
# How many records of a batch are decoded whole to find the nearest field.
SAMPLED = 20


class Predicate:
    """One call's scripts over one topic. Raises a `RequestError` for a script that cannot run."""

    def __init__(self, scripts: Scripts, decoder: TopicDecoder) -> None:
        self._isolate = Isolate(scripts, VARIABLES)
        # A search that looks at nothing still counts the values that cannot be decoded.
        wanted = fields_read([scripts.script, scripts.group_by], VARIABLES) or {"value": {}}
        self._reads_values = "value" in wanted
        self._packer = ColumnBuilder(decoder, wanted)
        self._kinds: Kinds = {}
        self._batches = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._isolate.close()

    def evaluate(self, whole: Batch, deadline: float) -> Evaluation:
        """The deadline is on the monotonic clock."""
        some = whole[::8].values if self._reads_values else []
        pieces = sum(map(len, filter(None, some))) * 8 // PIECE_BYTES + 1
        size = len(whole) // pieces + 1
        evaluation = Evaluation()
        while evaluation.evaluated < len(whole) and time.monotonic() < deadline:
            batch = whole[evaluation.evaluated : evaluation.evaluated + size]
            piece = self._evaluate_piece(batch, deadline)
            evaluation.extend(piece)
            if piece.evaluated < len(batch):
                break
        return evaluation

    def _evaluate_piece(self, batch: Batch, deadline: float) -> Evaluation:
        columns = self._packer.columns(batch)
        piece, causes = self._isolate.evaluate(columns, deadline), columns.undecodable
        for index, path, kind in piece.unsupported:
            if index not in causes:
                variable = str(self._isolate.paths[path][0])
                payloads = batch.keys if variable == "key" else batch.values
                causes[index] = kind_cause(variable, ValueKind(kind), payloads[index] or b"")
        for index, cause in sorted(causes.items()):
            if cause == NO_REGISTRY:
                piece.unavailable.append(index)
            else:
                piece.undecodable.append(index)
                piece.causes.append(cause)
        piece.nearest = self._nearest(batch, piece.kinds)
        return piece

    def _nearest(self, batch: Batch, kinds: Kinds) -> Nearest:
        """Looks at batches 1, 2, 4, 8 and so on, so a rare field costs a long scan nothing."""
        merge_kinds(self._kinds, kinds)
        self._batches += 1
        is_due = self._batches.bit_count() == 1
        if not (is_due and (missing := missing_paths(self._isolate.paths, self._kinds))):
            return {}
        return find_nearest(missing, self._packer.rows(batch[:: len(batch) // SAMPLED + 1]))


def keep_rows(script: str, rows: list[dict[str, Any]], deadline: float) -> Evaluation:
    """The keys of the rows, six at most, are the script's variables."""
    variables = tuple(rows[0]) if rows else ("row",)
    columns = Columns(len(rows), {name: [row[name] for row in rows] for name in variables})
    isolate = Isolate(Scripts(script, now=time.time_ns() // 10**6), variables)
    try:
        evaluation = isolate.evaluate(columns, deadline)
    finally:
        isolate.close()
    if missing := missing_paths(isolate.paths, evaluation.kinds):
        evaluation.nearest = find_nearest(missing, rows)
    return evaluation
