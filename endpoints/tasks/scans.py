"""The Celery tasks of background searches."""

from uuid import UUID

from celery import shared_task

from endpoints.context import CallContext
from endpoints.jobs import dispatch, lifecycle
from endpoints.jobs.slots import Slots
from endpoints.jobs.work import work
from tools.context import Access, Caller

SCHEDULE = {"scans.wake": 3.0, "scans.forget": 60.0}

_slots = Slots()


@shared_task(name=dispatch.TASK)
def work_on_job(job_id: str, ticket: int) -> None:
    with _slots.take(UUID(job_id)) as taken:
        if taken:
            work(UUID(job_id), ticket, _authorize)
        else:
            dispatch.postpone(UUID(job_id), ticket)


@shared_task(name="scans.wake")
def wake() -> None:
    lifecycle.wake_all()


@shared_task(name="scans.forget")
def forget() -> None:
    lifecycle.forget_old()


def _authorize(caller: Caller, endpoint_id: int) -> Access:
    return CallContext.resume(caller, endpoint_id, "search_messages").here
