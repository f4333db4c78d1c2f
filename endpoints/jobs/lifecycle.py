"""Starting, restarting, ending and deleting jobs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from audit.models import Kind, Outcome
from audit.recorder import record_event
from clusters.errors import RequestError
from endpoints.jobs import dispatch, exports
from endpoints.jobs.models import Job, JobRange
from endpoints.jobs.status import BULKY
from tools.context import Caller, ToolContext
from tools.job_kind import JobKind
from tools.jobs import State

ABANDONED_AFTER = timedelta(hours=1)


@transaction.atomic
def create(kind: JobKind[Any, Any, Any]) -> Job:
    spec = kind.spec()
    job = Job(
        **Job.fields_for(kind.context, spec.topic),
        kind=kind.tool,
        caller=asdict(kind.context.caller),
        arguments=kind.arguments.model_dump_json(exclude_unset=True).encode(),
        plan=msgspec.json.encode(kind.plan),
        total_offsets=spec.total_offsets,
    )
    _refuse_past_limit(job.owner)
    _reset(job, kind)
    return job


@transaction.atomic
def restart(job_id: UUID, context: ToolContext) -> None:
    """Discard what was found under masks that have changed since."""
    job = Job.objects.select_for_update().get(pk=job_id)
    if job.active and not job.has_current_masks(context.here):
        job.masks = context.here.cluster.scans.mask_digest(job.topic)
        job.ranges.all().delete()
        _reset(job, job.load_kind(context))


@transaction.atomic
def end(
    job_id: UUID,
    state: State,
    error: str = "",
    by: Mapping[str, Any] | None = None,
    facts: Mapping[str, Any] | None = None,
    **fields: object,
) -> bool:
    """False if it had already ended. Workers notice at their next heartbeat.

    `by` holds the audit fields of whoever ends it, if that is not its worker, and `facts` those
    of its result.
    """
    ended = Job.objects.filter(pk=job_id, state__in=Job.ACTIVE).update(
        state=state,
        error=error.replace("\0", "\ufffd"),
        finished_at=timezone.now(),
        merged=b"",
        **fields,
    )
    if ended:
        _audit_end(Job.objects.defer(*BULKY).get(pk=job_id), by, facts)
    transaction.on_commit(lambda: _delete_parts(job_id), robust=True)
    return bool(ended)


def enqueue_all() -> None:
    """For ranges whose worker has died, and jobs whose message was lost."""
    for job_id in _active_ids():
        dispatch.enqueue(job_id)


def delete_old() -> None:
    """Results hold message content, so they last no longer than exports do."""
    now = timezone.now()
    exports.delete_expired()
    oldest = now - timedelta(hours=settings.EXPORT_HOURS)
    Job.objects.filter(finished_at__lt=oldest).only("pk").delete()
    files, active = exports.unfinished_files(), _active_ids()
    for name in files:
        with suppress(FileNotFoundError):
            old = exports.storage().get_modified_time(name) < now - ABANDONED_AFTER
            if old and not any(str(job_id) in name for job_id in active):
                exports.storage().delete(name)


def _active_ids() -> list[UUID]:
    return list(Job.objects.filter(state__in=Job.ACTIVE).values_list("pk", flat=True))


def _reset(job: Job, kind: JobKind[Any, Any, Any]) -> None:
    job.scanned_messages = job.match_count = job.export_bytes = 0
    job.merged = msgspec.json.encode(kind.merged_type())
    job.save()
    JobRange.objects.bulk_create(JobRange(job=job, spans=spans) for spans in [*kind.split(), None])


def _audit_end(job: Job, by: Mapping[str, Any] | None, facts: Mapping[str, Any] | None) -> None:
    """The call that started the job could record only its id."""
    facts = facts or {"scanned_messages": job.scanned_messages, "match_count": job.match_count}
    failed = job.state == Job.State.FAILED
    record_event(
        Kind.JOB,
        f"job {job.state}",
        [("topic", job.topic), *([("user", job.user_name)] if by and job.user_name else [])],
        outcome=Outcome.FAILED if failed else Outcome.OK,
        error=job.error if failed else "",
        duration_ms=round(job.elapsed.total_seconds() * 1000, 1),
        endpoint=job.endpoint_name,
        cluster=job.cluster_name,
        targets=job.topic,
        details={"job": str(job.pk), "owner": job.user_name, "complete": False, **facts},
        **(by or Caller(**job.caller).audit_fields()),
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
