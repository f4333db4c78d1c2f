"""Applies a confirmed or approved write: the intent first, then each item on fresh state."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django.db import DatabaseError

from clusters.errors import RequestError
from endpoints import repeats
from endpoints.call_audit import CallAudit
from endpoints.context import CallContext
from tools.arguments import Input
from tools.batch import attempt
from tools.budget import start_item_budget
from tools.writes import Preview, Previews, WriteEnvelope, WriteResult, WriteTool

# Raises if the item at an index may not be applied as its fresh preview describes it.
Check = Callable[[int, Preview[Any]], None]


def apply_items(
    tool: WriteTool,
    context: CallContext,
    items: Sequence[Input],
    previews: Previews,
    call_audit: CallAudit,
    check: Check,
) -> WriteEnvelope[Any]:
    """Apply, in order, the items whose previews change something."""
    _store_intent(call_audit, context, previews)
    keys = repeats.item_keys(context, items, previews)
    applied: set[int] = set()

    def apply_one(index: int, item: Input, preview: Preview[Any]) -> WriteResult:
        if not preview.changes:
            return preview.shown()
        if context.cancelled.is_set():
            raise RequestError("Not applied: the call was cancelled before this item's turn.")
        context.refresh()
        start_item_budget(context, len(items))
        fresh = tool.preview_one(context, item)
        if not fresh.changes:
            return fresh.shown()
        if fresh.blocker:
            raise RequestError(f"Not applied. {fresh.blocker}")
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


def _store_intent(call_audit: CallAudit, context: CallContext, previews: Previews) -> None:
    """Nothing is written until the intent is in the audit table."""
    call_audit.record.confirm = True
    call_audit.note_use(context)
    for preview in previews:
        if isinstance(preview, Preview) and preview.changes:
            call_audit.note_subjects(preview.result.audit_subjects())
    try:
        call_audit.store_intent()
    except DatabaseError:
        call_audit.record.pk = None
        raise RequestError(
            "Refused: the audit log cannot record this write. Nothing changed."
        ) from None
