import time
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import close_old_connections

from clusters.errors import RequestError
from endpoints.approvals.decisions import expire_overdue
from endpoints.approvals.requests import reference_to
from endpoints.models import Approval
from tools.arguments import Input, Integer, amount
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.writes import ApprovalRef

POLL_SECONDS = 0.25
UNDECIDED = (Approval.State.PENDING, Approval.State.APPLYING)


class Arguments(Input):
    id: str
    wait_seconds: Integer = amount(0, ceiling=120)
    """Wait this long for a decision."""


class ApprovalStatus(ApprovalRef):
    tool: str
    approver: str = ""
    decided_at: datetime | None = None
    reason: str = ""
    error: str = ""
    result: dict[str, Any] | None = None


@read_tool
def get_approval(context: ToolContext, arguments: Arguments) -> ApprovalStatus:
    """Follow a confirmed write that returned `approval`. Give its url to the user; do not send
    the write again. state: pending, applying, applied (see result), not_applied (see error),
    unknown (check Kafka), rejected (see reason) or expired.
    """
    deadline = time.monotonic() + arguments.wait_seconds
    approval = _own_approval(context, arguments.id)
    while approval.state in UNDECIDED and time.monotonic() < deadline:
        close_old_connections()
        if context.cancelled.wait(POLL_SECONDS):
            break
        approval = _own_approval(context, arguments.id)
    return ApprovalStatus(
        **dict(reference_to(approval, context.caller)),
        tool=approval.tool,
        approver=approval.approver,
        decided_at=approval.decided_at,
        reason=approval.reason,
        error=approval.error,
        result=approval.result,
    )


def _own_approval(context: ToolContext, approval_id: str) -> Approval:
    expire_overdue()
    caller = context.caller
    try:
        approval = Approval.objects.defer("payload").get(
            pk=UUID(approval_id), endpoint=context.here.endpoint_id, requester=caller.user
        )
    except (ValueError, Approval.DoesNotExist):
        approval = None
    if approval is None or approval.caller["user_id"] != caller.user_id:
        raise RequestError("You have no approval with that id on this endpoint.")
    return approval
