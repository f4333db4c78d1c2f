from tools.arguments import Input, Integer, RowId, amount
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.jobs import JobSummary
from tools.scans.results import SearchResult


class JobQuery(Input):
    id: RowId = ""
    wait_seconds: Integer = amount(0, ceiling=300)


class JobStatus(JobSummary):
    """One job, or the caller's recent ones in `jobs`."""

    result: SearchResult | None = None
    jobs: list[JobSummary] | None = None
    warnings: list[str] = []
    note: str = ""


@read_tool
def get_job(context: ToolContext, query: JobQuery) -> JobStatus:
    """A background search's state, progress and, once it has succeeded, `result`. wait_seconds
    waits up to that long for it to end. Without an id, lists your recent jobs.
    """
    if query.id.strip():
        return JobStatus(**context.jobs.wait(query.id, query.wait_seconds))
    if (jobs := context.jobs.recent()) is None:
        return JobStatus(note="Callers without a token cannot be told apart, so give the job's id.")
    return JobStatus(jobs=jobs)
