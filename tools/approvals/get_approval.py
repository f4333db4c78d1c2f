import time

from tools.arguments import Input, Integer, RowId, amount
from tools.context import ApprovalStatus, ToolContext
from tools.declaration import read_tool

POLL_SECONDS = 0.25
UNDECIDED = ("pending", "applying")


class Arguments(Input):
    id: RowId
    wait_seconds: Integer = amount(0, ceiling=120)
    """Wait this long for a decision."""


@read_tool
def get_approval(context: ToolContext, arguments: Arguments) -> ApprovalStatus:
    """Follow a confirmed write that returned `approval`. Give its url to the user; do not send
    the write again. state: pending, applying, applied (see result), not_applied (see error),
    unknown (check Kafka), rejected (see reason) or expired.
    """
    deadline = time.monotonic() + arguments.wait_seconds
    approval = context.approval(arguments.id)
    while approval.state in UNDECIDED and time.monotonic() < deadline:
        if context.cancelled.wait(POLL_SECONDS):
            break
        approval = context.approval(arguments.id)
    return approval
