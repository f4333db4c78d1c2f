"""The Celery tasks of background searches."""

import threading
from uuid import UUID

from celery import shared_task

from endpoints.context import CallContext
from tools.context import Access, Caller
from tools.scans.jobs import dispatch, lifecycle
from tools.scans.jobs.work import work

SCHEDULE = {"scans.wake": 3.0, "scans.forget": 60.0}

# One range can fill a machine's cores, and a second covers the gaps between ranges. The worker's
# other threads stay free for periodic tasks.
_slots = threading.Semaphore(2)


@shared_task(name=dispatch.TASK)
def work_on_job(job_id: str, ticket: int) -> None:
    if not _slots.acquire(blocking=False):
        dispatch.postpone(UUID(job_id), ticket)
        return
    try:
        work(UUID(job_id), ticket, _authorize)
    finally:
        _slots.release()


@shared_task(name="scans.wake")
def wake() -> None:
    lifecycle.wake_all()


@shared_task(name="scans.forget")
def forget() -> None:
    lifecycle.forget_old()


def _authorize(caller: Caller, endpoint_id: int) -> Access:
    return CallContext.resume(caller, endpoint_id, "search_messages").here
