"""What a worker does with a range, and what each kind of failure means for its job."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from uuid import UUID

from django.db import DatabaseError, InterfaceError, close_old_connections

from clusters.errors import Failure, PolicyError, RequestError, Unreachable
from clusters.kafka.topics import describe_topic
from clusters.scan.export_buffer import ExportBuffer, TooLarge
from clusters.scan.findings import Findings
from clusters.scan.offsets import Offsets, Span
from clusters.scan.planner import Outcome
from clusters.scan.pool import Busy
from clusters.scan.process_group import Killed
from clusters.scan.query import Query
from clusters.scan.scanner import PATIENCE_SECONDS, Scanner
from clusters.scan.window import Window
from endpoints.jobs import dispatch, exports, lifecycle
from endpoints.jobs.heartbeat import Heartbeat, WorkerStopping, stopping
from endpoints.jobs.leases import Lease, LeaseLost
from endpoints.jobs.models import Job
from endpoints.jobs.stored import findings_of, search_of, store_findings
from tools.context import Access, Caller
from tools.scans.results import describe
from tools.scans.search import check_export_allowed

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 20
RETRY_PAUSE = timedelta(seconds=15)
# After this many ranges have met a silent broker or no registry, the job ends with what it has.
MAX_STALLED_RANGES = 3

# The policy for a stored caller at an endpoint, as it is now. Raises `PolicyError`.
Authorize = Callable[[Caller, int], Access]


def work(job_id: UUID, ticket: int, authorize: Authorize) -> None:
    if stopping.is_set():
        return
    lease = Lease.claim(job_id, ticket)
    dispatch.offer(job_id)
    if lease is None:
        return
    try:
        _Work(lease, authorize).run()
    except LeaseLost:
        pass
    except WorkerStopping:
        lease.give_up(counts=False)
    except (Unreachable, Busy, Killed) as passing:
        Job.objects.filter(pk=job_id, state__in=Job.ACTIVE).update(error=str(passing))
        lease.give_up(RETRY_PAUSE)
    except Failure as failure:
        _fail(lease, failure)
    except (DatabaseError, InterfaceError):
        # The lease will run out, and the range be offered again.
        raise
    except Exception:
        logger.exception("job crashed")
        _fail(lease, RequestError("The job met an internal error. The worker's log has the cause."))
    dispatch.offer(job_id)


def _fail(lease: Lease, failure: Failure) -> None:
    with suppress(LeaseLost), lease.completing(0) as job:
        whole = str(failure).encode()
        lifecycle.end(job.pk, Job.State.FAILED, failure.recorded, result=whole)


class _Work:
    def __init__(self, lease: Lease, authorize: Authorize) -> None:
        self._lease, self._job, self._authorize = lease, lease.job, authorize
        self._caller, self._search = Caller(**lease.job.caller), search_of(lease.job)
        self._heartbeat = Heartbeat(self._beat)
        seconds = self._search.arguments.limit("timeout_seconds") or math.inf
        self._deadline = time.monotonic() + seconds - self._job.elapsed.total_seconds()

    def run(self) -> None:
        if self._lease.range.attempts > MAX_ATTEMPTS:
            cause = self._job.error or "Its worker stopped each time."
            raise RequestError(f"A part of the job was tried {MAX_ATTEMPTS} times. {cause}")
        access = self._access()
        query = self._search.query(access)
        with self._heartbeat, exports.spooling(query, self._job.export_bytes) as spool:
            if describe_topic(access.connection, query.topic).id != self._search.plan.topic_id:
                raise RequestError("The topic was deleted and made anew while the job ran.")
            if self._lease.range.spans is None:
                self._finish(query, spool)
            else:
                self._read_share(query, spool)

    @property
    def _out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def _access(self) -> Access:
        access = self._authorize(self._caller, self._job.endpoint_id)
        if access.cluster.id != self._job.cluster_id:
            raise PolicyError(f"The endpoint {access.endpoint} now serves another cluster.")
        check_export_allowed(access, self._search.arguments)
        if not self._job.masked_as_in(access):
            lifecycle.restart(self._job.pk, access)
            raise LeaseLost
        return access

    def _beat(self, covered: int) -> None:
        self._lease.renew(covered)
        self._access()

    def _scan(
        self, query: Query, spool: ExportBuffer | None, window: Window, earlier: Findings
    ) -> Outcome:
        # With a pooled connection each, slow jobs would leave none for the lag collector.
        close_old_connections()
        user, parallelism = self._job.user, self._search.arguments.parallelism
        scanner = Scanner(user, query, self._deadline, self._heartbeat.check, parallelism, spool)
        outcome = scanner.run(window, self._search.max_scanned, earlier)
        if scanner.interrupted and not self._out_of_time:
            raise RequestError(f"The script ran for {PATIENCE_SECONDS:.0f} seconds on one record.")
        return outcome

    def _read_share(self, query: Query, spool: ExportBuffer | None) -> None:
        share, goal = self._lease.range, query.goal
        window = Window(Offsets.of(Span(*span) for span in share.spans or ()))
        whole = replace(query, goal=replace(goal, stop_when_full=False))
        outcome = self._scan(whole, spool, window, Findings())
        # The last range reads again whatever is missing, which is simplest if nothing is in doubt.
        found = Findings() if outcome.findings.unsure else outcome.findings
        part = ""
        if spool and found.match_count:
            part = exports.save_part(f"{self._job.pk}.{share.lease}", spool.chunks())

        try:
            self._commit(
                found, part, spool.size if spool and part else 0, stalled=bool(outcome.left)
            )
        except (LeaseLost, RequestError):
            if part:
                exports.storage().delete(part)
            raise

    def _commit(self, found: Findings, part: str, part_bytes: int, *, stalled: bool) -> None:
        goal = self._search.goal
        with self._lease.completing(found.settled.size, part) as job:
            total = findings_of(job)
            total.add(found, goal)
            total.trim(goal, self._search.plan.window.main - total.settled)
            store_findings(job, total)
            job.export_bytes += part_bytes
            if job.export_bytes > exports.max_bytes():
                raise TooLarge
            job.stalled_ranges += stalled
            job.error = ""
            job.save()
            full = goal.stop_when_full and total.match_count >= goal.keep
            if full or job.stalled_ranges >= MAX_STALLED_RANGES or self._out_of_time:
                job.ranges.filter(spans__isnull=False, lease=None).update(done=True)

    def _finish(self, query: Query, spool: ExportBuffer | None) -> None:
        search, earlier = self._search, findings_of(self._job)
        outcome = self._scan(query, spool, search.plan.window, earlier)
        result, access = describe(search, query, outcome), self._access()
        export = None
        if spool:
            export = exports.publish(self._caller, access, search, self._chunks(spool), result)
        try:
            with self._lease.completing(self._heartbeat.covered):
                lifecycle.end(
                    self._job.pk,
                    Job.State.SUCCEEDED,
                    result=result.model_dump_json(exclude_defaults=True).encode(),
                    export=export,
                    scanned_messages=outcome.findings.scanned_count,
                    match_count=result.match_count,
                )
        except LeaseLost:
            if export:
                exports.delete(export)

    def _chunks(self, spool: ExportBuffer) -> Iterator[bytes]:
        for part in list(self._job.ranges.exclude(part="").values_list("part", flat=True)):
            for chunk in exports.read_chunks(part):
                self._heartbeat.check()
                yield chunk
        yield from spool.chunks()
