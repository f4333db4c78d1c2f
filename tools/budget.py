"""The budget of the current call."""

from clusters.call_budget import MAX_CONTENT_BYTES, CallBudget
from tools.context import ToolContext

# Of all the results of a batch.
MAX_RESULT_BYTES = 2 * MAX_CONTENT_BYTES


def budget_of(context: ToolContext) -> CallBudget:
    return context.once(CallBudget, CallBudget)


def start_item_budget(context: ToolContext, items: int) -> None:
    """`context.refresh()` forgets the budget. The item that follows it gets an even share."""
    context.once(CallBudget, lambda: CallBudget(MAX_CONTENT_BYTES // items))
