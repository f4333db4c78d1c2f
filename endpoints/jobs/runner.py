"""Runs one range of a job of any kind, and decides what each failure means for the job."""

import logging
import math
import time
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import msgspec
from django.db import DatabaseError, InterfaceError

from clusters.errors import Failure, PolicyError, RequestError, Unreachable
from clusters.scan.export_buffer import ExportTooLarge
from clusters.scan.offsets import Span
from clusters.scan.pool import ScanUnavailable
from endpoints.context import CallContext
from endpoints.jobs import dispatch, exports, lifecycle
from endpoints.jobs.heartbeat import Heartbeat, WorkerStopping, stopping
from endpoints.jobs.leases import Lease, LeaseLost
from endpoints.jobs.models import Job
from tools.context import Caller

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 20
RETRY_PAUSE = timedelta(seconds=15)


def run_next_range(job_id: UUID, message_number: int) -> None:
    if stopping.is_set():
        return
    lease = Lease.claim(job_id, message_number)
    dispatch.enqueue(job_id)
    if lease is None:
        return
    try:
        _RangeRunner(lease).run()
    except LeaseLost:
        pass
    except WorkerStopping:
        lease.release(counts=False)
    except (Unreachable, ScanUnavailable) as temporary:
        Job.objects.filter(pk=job_id, state__in=Job.ACTIVE).update(error=str(temporary))
        lease.release(RETRY_PAUSE)
    except Failure as failure:
        _fail(lease, failure)
    except (DatabaseError, InterfaceError):
        # The lease will expire, and another message be sent.
        raise
    except Exception:
        logger.exception("job crashed")
        _fail(lease, RequestError("The job met an internal error. The worker's log has the cause."))
    dispatch.enqueue(job_id)


def _fail(lease: Lease, failure: Failure) -> None:
    with suppress(LeaseLost), lease.completing(0) as job:
        lifecycle.end(job.pk, Job.State.FAILED, failure.recorded, result=str(failure).encode())


class _RangeRunner:
    def __init__(self, lease: Lease) -> None:
        self._lease, self._job = lease, lease.job
        if lease.range.attempts > MAX_ATTEMPTS:
            cause = self._job.error or "Its worker stopped each time."
            raise RequestError(f"A part of the job was tried {MAX_ATTEMPTS} times. {cause}")
        self._heartbeat = Heartbeat(self._beat)
        context = self._authorize()
        context.on_progress = self._heartbeat.check
        self._kind = kind = self._job.load_kind(context)
        spec = kind.spec()
        seconds = (spec.timeout_seconds or math.inf) - self._job.elapsed.total_seconds()
        kind.deadline = time.monotonic() + seconds
        self._export = kind.export = (
            exports.StorageWriter(context, spec.output_file, self._job, self._heartbeat.check)
            if spec.output_file
            else None
        )

    def run(self) -> None:
        with self._heartbeat:
            try:
                if (spans := self._lease.range.spans) is None:
                    self._finish()
                else:
                    self._run_range([Span(*span) for span in spans])
            except (LeaseLost, WorkerStopping, Failure):
                if self._export:
                    self._export.discard()
                raise

    def _authorize(self) -> CallContext:
        job = self._job
        context = CallContext.resume(Caller(**job.caller), job.endpoint_id, job.kind)
        if context.here.cluster.id != job.cluster_id:
            raise PolicyError(f"The endpoint {context.here.endpoint} now serves another cluster.")
        if not job.has_current_masks(context.here):
            lifecycle.restart(job.pk, context)
            raise LeaseLost
        return context

    def _beat(self, covered: int) -> None:
        self._lease.renew(covered)
        access = self._authorize().here
        if self._export:
            exports.check_allowed(access)

    def _run_range(self, spans: list[Span]) -> None:
        step, export = self._kind.run_range(spans), self._export
        with self._lease.completing(self._heartbeat.covered, export.part if export else "") as job:
            merged: object = msgspec.json.decode(job.merged, type=self._kind.merged_type)
            has_enough = self._kind.merge(merged, step.value)
            job.merged, job.error = msgspec.json.encode(merged), ""
            job.scanned_messages += step.scanned_messages
            job.match_count += step.match_count
            job.export_bytes += export.part_bytes if export else 0
            if job.export_bytes > exports.max_bytes():
                raise ExportTooLarge
            job.save()
            if has_enough or time.monotonic() >= self._kind.deadline:
                job.ranges.filter(spans__isnull=False, lease=None).update(done=True)

    def _finish(self) -> None:
        step = self._kind.finish(msgspec.json.decode(self._job.merged, type=self._kind.merged_type))
        # The policy may have changed since the last heartbeat.
        self._beat(self._heartbeat.covered)
        with self._lease.completing(self._heartbeat.covered):
            lifecycle.end(
                self._job.pk,
                Job.State.SUCCEEDED,
                facts=step.value.audit_facts(),
                result=step.value.model_dump_json(exclude_defaults=True).encode(),
                export=self._export and self._export.published,
                scanned_messages=step.scanned_messages,
                match_count=step.match_count,
            )
