from tools.arguments import Input, RowId
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.jobs import JobSummary


class Cancellation(Input):
    id: RowId


@read_tool
def cancel_job(context: ToolContext, cancellation: Cancellation) -> JobSummary:
    """Stop one of your background searches and discard its findings. One that has ended stays as
    it is. Changes nothing in Kafka.
    """
    return context.jobs.cancel(cancellation.id)
