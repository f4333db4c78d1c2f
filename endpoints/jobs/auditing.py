"""The audit record of a job's end. The call that started it could record only its id."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from audit.models import Kind, Outcome
from audit.recorder import record_event
from endpoints.jobs.models import Job
from tools.context import Caller
from tools.scans.results import SearchResult


def record_end(job_id: UUID, by: Mapping[str, Any] | None) -> None:
    job = Job.objects.defer("arguments", "plan").get(pk=job_id)
    facts = {"scanned_messages": job.scanned_messages, "match_count": job.match_count}
    if job.state == Job.State.SUCCEEDED:
        facts = SearchResult.model_validate_json(bytes(job.result)).audit_facts()
    failed = job.state == Job.State.FAILED
    record_event(
        Kind.JOB,
        f"job {job.state}",
        [("topic", job.topic), *([("user", job.user)] if by and job.user else [])],
        outcome=Outcome.FAILED if failed else Outcome.OK,
        error=job.error if failed else "",
        duration_ms=round(job.elapsed.total_seconds() * 1000, 1),
        endpoint=job.endpoint,
        cluster=job.cluster,
        targets=job.topic,
        details={"job": str(job.pk), "owner": job.user, "complete": False} | facts,
        **(by or Caller(**job.caller).audit_fields()),
    )
