"""Applies a confirmed or approved write: the intent first, then each item on fresh state."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django.db import DatabaseError

from endpoints import repeats
from endpoints.context import CallContext
from endpoints.trail import Trail
from tools.batch import attempt
from tools.budget import start_item_budget
from tools.errors import ToolError
from tools.shapes import Input
from tools.writes import Preview, Previews, WriteEnvelope, WriteResult, WriteTool

# Raises if the item at an index may not be applied as its fresh preview describes it.
Check = Callable[[int, Preview[Any]], None]


def apply_items(
    tool: WriteTool,
    context: CallContext,
    items: Sequence[Input],
    previews: Previews,
    trail: Trail,
    check: Check,
) -> WriteEnvelope[Any]:
    """Apply, in order, the items whose previews change something."""
    _store_intent(trail, context, previews)
    keys = repeats.item_keys(context, items, previews)
    applied: set[int] = set()

    def apply_one(index: int, item: Input, preview: Preview[Any]) -> WriteResult:
        if not preview.changes:
            return preview.shown()
        if context.cancelled.is_set():
            raise ToolError("Not applied: the call was cancelled before this item's turn.")
        context.refresh()
        start_item_budget(context, len(items))
        fresh = tool.preview_one(context, item)
        if not fresh.changes:
            return fresh.shown()
        if fresh.blocker:
            raise ToolError(f"Not applied. {fresh.blocker}")
        check(index, fresh)
        write = partial(tool.apply, context, item, fresh)
        outcome = repeats.write_once(context, item, fresh, keys[index], write)
        if isinstance(outcome, Preview):
            return outcome.shown()
        applied.add(index)
        return outcome

    outcomes = [
        attempt(apply_one, index, item, preview) if isinstance(preview, Preview) else preview
        for index, (item, preview) in enumerate(zip(items, previews, strict=True))
    ]
    return tool.output.after_applying(outcomes, applied)


def _store_intent(trail: Trail, context: CallContext, previews: Previews) -> None:
    """Nothing is written until the intent is in the audit table."""
    trail.record.confirm = True
    trail.note_reached(context.reached)
    for preview in previews:
        if isinstance(preview, Preview) and preview.changes:
            trail.note_subjects(preview.result.audit_subjects())
    try:
        trail.store_intent()
    except DatabaseError:
        trail.record.pk = None
        raise ToolError(
            "Refused: the audit log cannot record this write. Nothing changed."
        ) from None
