"""A request's state: it leaves `pending` exactly once, and its requester can follow it."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from clusters.errors import RequestError
from endpoints import policy
from endpoints.approvals.events import record_step
from endpoints.models import Approval, Endpoint
from tools.context import ApprovalRef, ApprovalStatus, Caller

State = Approval.State

# After this long, the process that was applying a request is taken to have died.
LONGEST_APPLY = timedelta(minutes=10)
SCOPE_CHANGED = "The scope has changed since, so the details are withheld. The state still holds."


@transaction.atomic
def leave_pending(approval: Approval, event: str, actor: dict[str, Any], **fields: Any) -> bool:
    """One conditional update decides between two clicks or two approvers."""
    pending = Approval.objects.filter(pk=approval.pk, state=State.PENDING)
    won = pending.update(payload="", decided_at=timezone.now(), **fields)
    approval.refresh_from_db()
    if won:
        record_step(approval, event, actor)
    return bool(won)


def expire_overdue() -> None:
    now = timezone.now()
    for approval in Approval.objects.filter(state=State.PENDING, expires_at__lte=now):
        leave_pending(approval, "approval expired", {}, state=State.EXPIRED)
    abandoned = Approval.objects.filter(state=State.APPLYING, decided_at__lte=now - LONGEST_APPLY)
    # Asked first, because an update would take SQLite's write lock at every poll.
    if abandoned.exists():
        abandoned.update(state=State.UNKNOWN, error="The server did not finish applying this.")


def reference_to(approval: Approval, caller: Caller) -> ApprovalRef:
    origin = caller.origin or settings.PUBLIC_URL
    return ApprovalRef(
        id=str(approval.pk),
        url=f"{origin}{settings.BASE_PATH}/approvals/{approval.pk}/",
        state=approval.state,
        expires_at=approval.expires_at,
    )


def scope_changed(approval: Approval) -> bool:
    """Whether its preview or result may name what its requester can no longer see."""
    # A request from before there were scopes has no digests.
    digests = approval.scopes or {str(approval.endpoint_id or 0): ""}
    return any(
        policy.access_to(endpoint).cluster.scope.digest not in ("", digests[str(endpoint.pk)])
        for endpoint in Endpoint.objects.filter(pk__in=digests)
    )


def status_for(caller: Caller, endpoint_id: int, approval_id: str) -> ApprovalStatus:
    """Only of the caller's own request."""
    expire_overdue()
    try:
        approval = Approval.objects.defer("payload").get(
            pk=UUID(approval_id), endpoint=endpoint_id, requester=caller.user
        )
    except (ValueError, Approval.DoesNotExist):
        approval = None
    if approval is None or approval.caller["user_id"] != caller.user_id:
        raise RequestError("You have no approval with that id on this endpoint.")
    if (approval.result or approval.error) and scope_changed(approval):
        approval.result, approval.error = None, SCOPE_CHANGED
    reference = reference_to(approval, caller)
    rest = ApprovalStatus.model_fields.keys() - ApprovalRef.model_fields.keys()
    return ApprovalStatus(**dict(reference), **{name: getattr(approval, name) for name in rest})
