"""Approving, rejecting and expiring. Each request leaves `pending` exactly once."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from audit.models import Outcome
from audit.recorder import storable
from clusters.secrets import UnreadableSecret
from endpoints import calls
from endpoints.approvals.requests import brokers_of, record_step
from endpoints.context import CallContext
from endpoints.models import AccessToken, Approval
from endpoints.trail import Trail
from tools.batch import Envelope
from tools.context import Caller
from tools.errors import FAILURES, PolicyError, ToolError, recorded_text
from tools.writes import Preview, WriteTool

State = Approval.State

# After this long, the process that was applying a request is taken to have died.
LONGEST_APPLY = timedelta(minutes=10)


class CannotDecide(Exception):
    """Its text is for the person who tried."""


def check_may_decide(approval: Approval, approver: User) -> None:
    if not approver.has_perm("endpoints.decide_approval"):
        raise CannotDecide("Only a member of Approvers can decide this.")
    if approver.pk == approval.caller["user_id"] or approver.username == approval.requester:
        raise CannotDecide("You asked for this, so someone else must decide it.")
    # Whoever made a token has seen its secret, and could have sent the request.
    if AccessToken.objects.filter(pk=approval.caller["token_id"], issued_by=approver).exists():
        raise CannotDecide(
            "You made the token that asked for this, so someone else must decide it."
        )


def reject(approval: Approval, approver: User, reason: str) -> None:
    if not reason.strip():
        raise CannotDecide("Give a reason, so that the requester knows what to change.")
    _decide(approval, approver, reason, State.REJECTED, "approval rejected")


def approve(approval: Approval, approver: User, reason: str = "") -> None:
    """Apply the stored request. `approval.state` then says how that went."""
    try:
        request = approval.request() or {}
    except UnreadableSecret as error:
        raise CannotDecide(str(error)) from None
    _decide(approval, approver, reason, State.APPLYING, "approval granted")
    arguments = request["arguments"]
    trail = Trail(Caller(**approval.caller), approval.tool, arguments)
    try:
        envelope = _apply(approval, arguments, trail)
    except FAILURES as failure:
        approval.state, approval.error = State.NOT_APPLIED, storable(recorded_text(failure))
    else:
        approval.state = State.APPLIED if envelope.applied else State.NOT_APPLIED
        approval.error, approval.result = trail.record.error, _without_content(envelope)
    if trail.record.outcome == Outcome.STARTED:
        approval.state = State.UNKNOWN
    approval.save(update_fields=["state", "error", "result"])


def expire_overdue() -> None:
    now = timezone.now()
    for approval in Approval.objects.filter(state=State.PENDING, expires_at__lte=now):
        _leave_pending(approval, "approval expired", state=State.EXPIRED)
    abandoned = Approval.objects.filter(state=State.APPLYING, decided_at__lte=now - LONGEST_APPLY)
    # Asked first, because an update would take SQLite's write lock at every poll.
    if abandoned.exists():
        abandoned.update(state=State.UNKNOWN, error="The server did not finish applying this.")


def _decide(approval: Approval, approver: User, reason: str, state: str, event: str) -> None:
    check_may_decide(approval, approver)
    expire_overdue()
    if not _leave_pending(approval, event, state=state, approver=approver.username, reason=reason):
        raise CannotDecide(f"This request is no longer waiting: {approval.get_state_display()}.")


@transaction.atomic
def _leave_pending(approval: Approval, event: str, **fields: Any) -> bool:
    """One conditional update decides between two clicks or two approvers."""
    pending = Approval.objects.filter(pk=approval.pk, state=State.PENDING)
    won = pending.update(payload="", decided_at=timezone.now(), **fields)
    approval.refresh_from_db()
    if won:
        record_step(approval, event)
    return bool(won)


def _apply(approval: Approval, arguments: dict[str, Any], trail: Trail) -> Envelope[Any]:
    record = trail.record
    record.approver, record.details["approval"] = approval.approver, str(approval.pk)
    record.endpoint, record.cluster = approval.endpoint_name, approval.cluster_name
    try:
        context = CallContext.resume(Caller(**approval.caller), approval.endpoint_id, approval.tool)
    except FAILURES as failure:
        trail.end_with_failure(failure)
        raise
    with calls.audited(trail, context):
        tool = calls.permitted_tool(context)
        assert isinstance(tool, WriteTool)
        if context.here.cluster != approval.cluster_name:
            raise PolicyError("The endpoint now serves another cluster.")
        items = [
            tool.pin(item, seen["pins"]) if tool.pin and seen.get("pins") else item
            for item, seen in zip(
                calls.validate(tool, arguments).items, approval.items, strict=True
            )
        ]

        def check(index: int, fresh: Preview[Any]) -> None:
            seen = approval.items[index]
            for cluster, brokers in brokers_of(tool, context, items[index]).items():
                if brokers != seen["brokers"].get(cluster):
                    raise PolicyError(f"The brokers of {cluster} have been changed since.")
            _check_stakes(fresh, seen)

        previews = [
            ToolError(f"Not part of the approval. {seen['skipped']}") if "skipped" in seen else now
            for seen, now in zip(approval.items, tool.preview_all(context, items), strict=True)
        ]
        for index, preview in enumerate(previews):
            if isinstance(preview, Preview):
                check(index, preview)
        envelope = calls.apply_recorded(tool, context, items, previews, trail, check)
    trail.end_with_result(envelope)
    return envelope


def _check_stakes(fresh: Preview[Any], seen: dict[str, Any]) -> None:
    for name, then in seen.get("conditions", {}).items():
        if (now := fresh.conditions.get(name, "none")) != then:
            raise ToolError(
                f"Not applied: what the approver saw has changed ({name}: {then} then, {now} now). "
                "Ask again."
            )
    for name, amount in fresh.stakes.items():
        shown = seen["stakes"].get(name, 0) + seen.get("upcoming", {}).get(name, 0)
        if amount > shown:
            raise ToolError(
                "Not applied: it would now destroy more than the approver saw "
                f"({name}: {shown} then, {amount} now). Ask again."
            )


def _without_content(envelope: Envelope[Any]) -> dict[str, Any]:
    stored = envelope.as_json()
    for entry, outcome in zip(stored["results"], envelope.outcomes, strict=True):
        if isinstance(outcome, FAILURES):
            entry["error"] = recorded_text(outcome)
        else:
            entry["result"].pop("message", None)
    kept: dict[str, Any] = storable(stored, longest=None)
    return kept
