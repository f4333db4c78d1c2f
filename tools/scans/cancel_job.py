from endpoints.jobs import lifecycle
from endpoints.jobs.models import Job
from endpoints.jobs.status import JobSummary, own_job, summary_of
from tools.arguments import Input
from tools.context import ToolContext
from tools.declaration import read_tool


class Cancellation(Input):
    id: str


@read_tool
def cancel_job(context: ToolContext, cancellation: Cancellation) -> JobSummary:
    """Stop one of your background searches and discard its findings. One that has ended stays as
    it is. Changes nothing in Kafka.
    """
    job = own_job(context, cancellation.id)
    lifecycle.end(job.pk, Job.State.CANCELLED, by=context.caller.audit_fields())
    return summary_of(own_job(context, cancellation.id))
