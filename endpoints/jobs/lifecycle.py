"""Starting, restarting, ending and forgetting jobs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from clusters.errors import RequestError
from clusters.scan.findings import Findings
from endpoints.jobs import dispatch, exports
from endpoints.jobs.auditing import record_end
from endpoints.jobs.cutting import cut
from endpoints.jobs.models import Job, JobRange, mask_digest
from endpoints.jobs.stored import search_of, store_findings, store_search
from tools.context import Access, Caller
from tools.scans.search import Search

ABANDONED_AFTER = timedelta(hours=1)


def start_job(caller: Caller, access: Access, search: Search) -> tuple[Job, list[str]]:
    """The job, and any warnings."""
    job = Job(**Job.provenance(caller, access, search.arguments.topic), caller=asdict(caller))
    job.total_offsets = min(search.plan.window.everything.size, search.max_scanned)
    store_search(job, search)
    with transaction.atomic():
        _refuse_past_limit(job.owner)
        _begin(job, search)
    dispatch.worker_needed.send(Job)
    if dispatch.offer(job.pk):
        return job, search.plan.warnings
    waiting = "The job queue cannot be reached. The job is saved, and starts when it is back."
    return job, [*search.plan.warnings, waiting]


def restart(job_id: UUID, access: Access) -> None:
    """Forget what was found under masks that have changed since."""
    with transaction.atomic():
        job = Job.objects.select_for_update().get(pk=job_id)
        if job.active and not job.masked_as_in(access):
            job.masks = mask_digest(access, job.topic)
            job.ranges.all().delete()
            _begin(job, search_of(job))


@transaction.atomic
def end(
    job_id: UUID,
    state: Job.State,
    error: str = "",
    by: Mapping[str, Any] | None = None,
    **fields: object,
) -> bool:
    """False if it had already ended. Workers notice at their next heartbeat.

    `by` holds the audit fields of whoever ends it, if that is not its worker.
    """
    ended = Job.objects.filter(pk=job_id, state__in=Job.ACTIVE).update(
        state=state,
        error=error.replace("\0", "\ufffd"),
        finished_at=timezone.now(),
        findings=b"",
        **fields,
    )
    if ended:
        record_end(job_id, by)
    transaction.on_commit(lambda: _delete_parts(job_id), robust=True)
    return bool(ended)


def wake_all() -> None:
    """Offer ranges whose worker has died, and jobs whose message was lost."""
    for job_id in Job.objects.filter(state__in=Job.ACTIVE).values_list("pk", flat=True):
        dispatch.offer(job_id)


def forget_old() -> None:
    """Results hold message content, so they last no longer than exports do."""
    now = timezone.now()
    exports.delete_expired()
    Job.objects.filter(finished_at__lt=now - timedelta(hours=settings.EXPORT_HOURS)).only(
        "pk"
    ).delete()
    files = exports.unfinished_files()
    active = [
        str(pk) for pk in Job.objects.filter(state__in=Job.ACTIVE).values_list("pk", flat=True)
    ]
    for name in files:
        with suppress(FileNotFoundError):
            old = exports.storage().get_modified_time(name) < now - ABANDONED_AFTER
            if old and not any(job_id in name for job_id in active):
                exports.storage().delete(name)


def _begin(job: Job, search: Search) -> None:
    job.export_bytes = job.stalled_ranges = 0
    store_findings(job, Findings())
    job.save()
    shares = cut(search.plan.window, search.max_scanned, newest_first=search.goal.newest_first)
    JobRange.objects.bulk_create(
        [*(JobRange(job=job, spans=spans) for spans in shares), JobRange(job=job)]
    )


def _refuse_past_limit(owner: str) -> None:
    # SQLite's transactions already exclude each other.
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"jobs of {owner}"])
    if Job.objects.filter(owner=owner, state__in=Job.ACTIVE).count() >= settings.JOBS_PER_USER:
        raise RequestError(
            f"You have {settings.JOBS_PER_USER} unfinished jobs, which is the limit "
            "(KAFKA_MCP_JOBS_PER_USER). Wait for one, or stop one with cancel_job."
        )


def _delete_parts(job_id: UUID) -> None:
    for name in exports.unfinished_files():
        if str(job_id) in name:
            exports.storage().delete(name)
