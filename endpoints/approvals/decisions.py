"""Approving and rejecting a request."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User

from audit.models import Outcome
from audit.recorder import storable
from clusters.errors import Failure, RequestError
from clusters.secrets import UnreadableSecret
from endpoints import calls
from endpoints.approvals.review import requested_write, resume
from endpoints.approvals.shown import ShownItem, check_conditions, check_losses, shown_item
from endpoints.approvals.states import expire_overdue, leave_pending
from endpoints.call_audit import CallAudit
from endpoints.models import AccessToken, Approval
from endpoints.writes import apply_items
from tools.batch import Envelope
from tools.context import Caller
from tools.writes import Preview

State = Approval.State


class CannotDecide(Exception):
    """Its text is for the person who tried."""


@dataclass(frozen=True)
class DecisionPage:
    """Where a decision came from. Without one, it is held to the request as it was asked."""

    items: list[ShownItem]
    # Audit fields, such as the approver's address.
    approver_fields: dict[str, Any]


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


def reject(
    approval: Approval, approver: User, reason: str, page: DecisionPage | None = None
) -> None:
    if not reason.strip():
        raise CannotDecide("Give a reason, so that the requester knows what to change.")
    _decide(approval, approver, reason, page, State.REJECTED, "approval rejected")


def approve(
    approval: Approval, approver: User, reason: str = "", page: DecisionPage | None = None
) -> None:
    """Apply the stored request. `approval.state` then says how that went."""
    try:
        request = approval.request() or {}
    except UnreadableSecret as error:
        raise CannotDecide(str(error)) from None
    _decide(approval, approver, reason, page, State.APPLYING, "approval granted")
    arguments = request["arguments"]
    call_audit = CallAudit(Caller(**approval.caller), approval.tool, arguments)
    try:
        envelope = _apply(approval, arguments, call_audit)
    except Failure as failure:
        approval.state, approval.error = State.NOT_APPLIED, storable(failure.recorded)
    else:
        approval.state = State.APPLIED if envelope.applied else State.NOT_APPLIED
        approval.error, approval.result = call_audit.record.error, _without_content(envelope)
        if not (envelope.applied or approval.error):
            approval.error = "There was nothing left to change."
    if call_audit.record.outcome == Outcome.STARTED:
        approval.state = State.UNKNOWN
    approval.save(update_fields=["state", "error", "result", "scopes"])


def _decide(
    approval: Approval,
    approver: User,
    reason: str,
    page: DecisionPage | None,
    state: str,
    event: str,
) -> None:
    check_may_decide(approval, approver)
    expire_overdue()
    page = page or DecisionPage(approval.items, {"user": approver.username})
    decision = {"state": state, "approver": approver.username, "reason": reason}
    if not leave_pending(approval, event, page.approver_fields, items=page.items, **decision):
        raise CannotDecide(f"This request is no longer waiting: {approval.get_state_display()}.")


def _apply(approval: Approval, arguments: dict[str, Any], call_audit: CallAudit) -> Envelope[Any]:
    record = call_audit.record
    record.approver, record.details["approval"] = approval.approver, str(approval.pk)
    record.endpoint, record.cluster = approval.endpoint_name, approval.cluster_name
    try:
        context = resume(approval)
    except Failure as failure:
        call_audit.end_with_failure(failure)
        raise
    with calls.audited(call_audit, context):
        tool, items = requested_write(approval, context, arguments)

        def check(index: int, fresh: Preview[Any]) -> None:
            now = shown_item(tool, context, items[index], fresh)
            check_conditions(now, approval.items[index])
            check_losses(now, approval.items[index])

        previews = list(map(_as_approved, approval.items, tool.preview_all(context, items)))
        approval.scopes = context.scope_digests()
        for index, preview in enumerate(previews):
            if isinstance(preview, Preview) and preview.changes and not preview.blocker:
                check(index, preview)
        envelope = apply_items(tool, context, items, previews, call_audit, check)
    call_audit.end_with_result(envelope)
    return envelope


def _as_approved(shown: ShownItem, now: Preview[Any] | Failure) -> Preview[Any] | Failure:
    if "skipped" not in shown:
        return now
    if isinstance(now, Preview) and not now.changes:
        return now
    if isinstance(now, Preview) and shown.get("repeat"):
        return now.as_repeat(shown["skipped"])
    return RequestError(f"Not part of the approval. {shown['skipped']}")


def _without_content(envelope: Envelope[Any]) -> dict[str, Any]:
    stored = envelope.as_json()
    for entry, outcome in zip(stored["results"], envelope.outcomes, strict=True):
        if isinstance(outcome, Failure):
            entry["error"] = outcome.recorded
        else:
            entry["result"].pop("message", None)
    kept: dict[str, Any] = storable(stored, longest=None)
    return kept
