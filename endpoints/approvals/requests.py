"""Turns a confirmed write into a request that waits for an approver."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from audit.models import Outcome
from clusters.errors import RequestError
from clusters.results import Output
from endpoints import repeats
from endpoints.approvals.events import record_step
from endpoints.approvals.shown import shown_item
from endpoints.approvals.states import reference_to
from endpoints.context import CallContext
from endpoints.models import Approval
from tools.arguments import Input
from tools.context import Caller
from tools.writes import EarlierWrite, Preview, Previews, RecordResult, WriteTool

MOST_PENDING_PER_REQUESTER = 100


def needs_approval(tool: WriteTool, context: CallContext, item: Input) -> bool:
    return context.here.approval or tool.destination_of(context, item).approval


def request_approval(
    tool: WriteTool, context: CallContext, arguments: Any, previews: Previews
) -> Output:
    """An item that was already sent, or that already waits for an approver, is not asked again."""
    items, caller = arguments.items, context.caller
    keys = repeats.item_keys(context, items, previews)
    pending = list(Approval.objects.waiting().filter(requester=caller.user).defer("payload"))
    waiting = {
        asked["key"]: approval
        for approval in pending
        for asked in approval.items
        if "key" in asked and approval.endpoint_id == context.here.endpoint_id
    }
    earlier = [
        None if repeats.wants_again(item) else waiting.get(key)
        for item, key in zip(items, keys, strict=True)
    ]
    previews = [
        _as_asked(preview, approval, caller) if isinstance(preview, Preview) else preview
        for preview, approval in zip(repeats.mark_sent(items, previews, keys), earlier, strict=True)
    ]
    if not any(isinstance(preview, Preview) and preview.changes for preview in previews):
        approval = next(filter(None, earlier), None)
    elif len(pending) < MOST_PENDING_PER_REQUESTER:
        approval = _store(tool, context, arguments, previews, keys)
    else:
        raise RequestError(
            f"You already have {MOST_PENDING_PER_REQUESTER} requests waiting for approval, "
            "which is the limit. Nothing changed."
        )
    return tool.unapplied(previews, reference_to(approval, caller) if approval else None)


def _as_asked(
    preview: Preview[Any], earlier: Approval | None, caller: Caller
) -> Preview[Any] | RequestError:
    if preview.changes and preview.blocker:
        return RequestError(f"Not applied. {preview.blocker}")
    if not (preview.changes and earlier):
        return preview
    note = f"Not asked again: the same write already waits for approval in request {earlier.pk}."
    if not isinstance(preview.result, RecordResult):
        return preview.as_repeat(note)
    first = EarlierWrite(sent_at=earlier.created_at, approval=reference_to(earlier, caller))
    return preview.as_repeat(f"{note} To write another record, pass again=true.", repeat_of=first)


def _store(
    tool: WriteTool, context: CallContext, arguments: Any, previews: Previews, keys: Sequence[str]
) -> Approval:
    payload = {
        "arguments": arguments.model_dump(mode="json", exclude_unset=True, by_alias=True),
        "preview": tool.unapplied(previews).as_json(),
    }
    shown = (
        shown_item(tool, context, *pair) for pair in zip(arguments.items, previews, strict=True)
    )
    items = [
        item if "skipped" in item else item | {"key": key}
        for item, key in zip(shown, keys, strict=True)
    ]
    with transaction.atomic():
        approval = Approval.objects.create(
            tool=tool.name,
            endpoint_id=context.here.endpoint_id,
            endpoint_name=context.here.endpoint,
            cluster_name=context.here.cluster.name,
            requester=context.caller.user,
            caller=asdict(context.caller),
            items=items,
            scopes=context.scope_digests(),
            payload=json.dumps(payload),
            expires_at=timezone.now() + settings.APPROVAL_LIFETIME,
        )
        actor = context.caller.audit_fields()
        record_step(approval, "approval requested", actor, Outcome.PENDING_APPROVAL)
    return approval
