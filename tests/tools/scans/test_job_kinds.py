"""Only this process has the kind of job below, so the tests run its ranges themselves."""

from audit.models import AuditRecord
from clusters.results import Output
from clusters.scan.offsets import Span
from endpoints.context import CallContext
from endpoints.jobs.models import Job
from endpoints.jobs.runner import run_next_range
from tests.support.rows import add_endpoint, unique
from tools.arguments import Input
from tools.context import Caller
from tools.job_kind import JobKind, JobSpec, StepResult


class SumArguments(Input):
    topic: str


class OffsetSum(Output):
    total: int


class SumJob(JobKind[SumArguments, int, dict]):
    """Adds up the offsets below its plan, ten to a range."""

    tool = "describe_topic"
    arguments_type, plan_type, merged_type = SumArguments, int, dict

    def spec(self):
        return JobSpec(self.arguments.topic, self.plan)

    def split(self):
        return ([Span(0, start, start + 10)] for start in range(0, self.plan, 10))

    def run_range(self, spans):
        self.context.report_progress(10)
        return StepResult(sum(range(spans[0].start, spans[0].end)), 10, 0)

    def merge(self, merged, value):
        merged["total"] = merged.get("total", 0) + value
        return False

    def finish(self, merged):
        return StepResult(OffsetSum(**merged), self.plan, 0)


def start(cluster):
    endpoint = add_endpoint(cluster)
    jobs = CallContext.resume(Caller(user=unique("me"), local=True), endpoint.pk, SumJob.tool).jobs
    job, _ = jobs.start(SumJob.tool, SumArguments(topic="numbers"), 30)
    return endpoint, jobs, job.id


def test_another_kind_gets_progress_a_result_and_an_audit_record(cluster):
    endpoint, jobs, job_id = start(cluster)

    run_next_range(job_id, 0)
    assert jobs.wait(job_id, 0)["progress"].offsets_done == 10
    for message_number in (0, 1, 2, 3):
        run_next_range(job_id, message_number)

    assert jobs.wait(job_id, 0)["result"] == {"total": sum(range(30))}
    assert AuditRecord.objects.filter(action="job succeeded", endpoint=endpoint.name).count() == 1


def test_a_job_outlives_its_endpoint_and_fails(cluster):
    endpoint, _, job_id = start(cluster)

    endpoint.delete()
    run_next_range(job_id, 0)

    job = Job.objects.get(pk=job_id)
    assert (job.state, job.error) == ("failed", "The endpoint no longer exists.")
    assert (job.endpoint, job.endpoint_name, job.cluster) == (None, endpoint.name, cluster)
