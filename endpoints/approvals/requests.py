"""Turns a confirmed write into a request that waits for an approver."""

import json
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from audit.flood import record_refusal
from audit.models import AuditRecord, Kind, Outcome
from audit.recorder import Subjects, record_event, storable
from audit.targets import Target, summarize
from endpoints.models import Approval
from endpoints.trail import identity_fields
from tools.context import Caller, ToolContext
from tools.errors import FAILURES, ToolError, recorded_text
from tools.shapes import Input, Output
from tools.writes import ApprovalRef, Preview, Previews, WriteTool

MOST_PENDING_PER_REQUESTER = 100


def needs_approval(tool: WriteTool, context: ToolContext, item: Input) -> bool:
    return context.here.approval or tool.destination_of(context, item).approval


def brokers_of(tool: WriteTool, context: ToolContext, item: Input) -> dict[str, list[str]]:
    """By cluster. A copy reads from one and writes to another."""
    ends = (context.here, tool.destination_of(context, item))
    return {access.cluster: list(access.connection.brokers) for access in ends}


def request_approval(
    tool: WriteTool, context: ToolContext, arguments: Any, previews: Previews
) -> Output:
    requester = context.caller.user
    pending = Approval.objects.filter(state=Approval.State.PENDING, expires_at__gt=timezone.now())
    if pending.filter(requester=requester).count() >= MOST_PENDING_PER_REQUESTER:
        raise ToolError(
            f"You already have {MOST_PENDING_PER_REQUESTER} requests waiting for approval, "
            "which is the limit. Nothing changed."
        )
    # An approver cannot stand in for an acknowledgement that the requester left out.
    previews = [
        ToolError(f"Not applied. {preview.blocker}")
        if isinstance(preview, Preview) and preview.changes and preview.blocker
        else preview
        for preview in previews
    ]
    payload = {
        "arguments": arguments.model_dump(mode="json", exclude_unset=True, by_alias=True),
        "preview": tool.unapplied(previews).as_json(),
    }
    items = [
        {"target": asdict(Target.of(item.model_dump())), **_seen(tool, context, item, seen)}
        for item, seen in zip(arguments.items, previews, strict=True)
    ]
    with transaction.atomic():
        approval = Approval.objects.create(
            tool=tool.name,
            endpoint_id=context.here.endpoint_id,
            endpoint_name=context.here.endpoint,
            cluster_name=context.here.cluster,
            requester=requester,
            caller=asdict(context.caller),
            items=storable(items, longest=None),
            payload=json.dumps(payload),
            expires_at=timezone.now() + settings.APPROVAL_LIFETIME,
        )
        record_step(approval, "approval requested", Outcome.PENDING_APPROVAL)
    return tool.unapplied(previews, reference_to(approval, context.caller))


def reference_to(approval: Approval, caller: Caller) -> ApprovalRef:
    origin = caller.origin or settings.PUBLIC_URL
    return ApprovalRef(
        id=str(approval.pk),
        url=f"{origin}{settings.BASE_PATH}/approvals/{approval.pk}/",
        state=approval.state,
        expires_at=approval.expires_at,
    )


def record_step(approval: Approval, event: str, outcome: Outcome = Outcome.OK) -> None:
    subjects, fields = _about(approval, reason=approval.reason)
    fields |= identity_fields(Caller(**approval.caller))
    record_event(
        Kind.APPROVAL, event, subjects, outcome=outcome, approver=approval.approver, **fields
    )


def record_refused_decision(
    approval: Approval, decision: str, error: str, visitor: dict[str, Any]
) -> None:
    """Under the name of whoever tried to decide."""
    subjects, fields = _about(approval, requester=approval.requester, decision=decision[:20])
    record = AuditRecord(
        kind=Kind.APPROVAL,
        action="decision refused",
        outcome=Outcome.DENIED,
        error=error,
        **fields | visitor,
    )
    record_refusal(record, record.user, subjects)


def _about(approval: Approval, **details: str) -> tuple[Subjects, dict[str, Any]]:
    targets = [Target(**item["target"]) for item in approval.items]
    return [subject for target in targets for subject in target.subjects()], {
        "endpoint": approval.endpoint_name,
        "cluster": approval.cluster_name,
        "targets": summarize(targets),
        "details": {"approval": str(approval.pk), "tool": approval.tool, **details},
    }


def _seen(tool: WriteTool, context: ToolContext, item: Input, preview: Any) -> dict[str, Any]:
    """What the approver is shown of one item. Only one with `stakes` may later be applied."""
    if isinstance(preview, FAILURES):
        return {"skipped": recorded_text(preview)}
    if not preview.changes:
        return {"skipped": "It would change nothing."}
    return {
        "summary": preview.summary,
        "stakes": dict(preview.stakes),
        "upcoming": dict(preview.upcoming),
        "conditions": dict(preview.conditions),
        "pins": dict(preview.pins),
        "cluster": tool.destination_of(context, item).cluster,
        "brokers": brokers_of(tool, context, item),
    }
