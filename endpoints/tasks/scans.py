"""The Celery tasks of jobs. Queued messages hold these names."""

from uuid import UUID

from celery import shared_task

from endpoints.catalogue import all_tools
from endpoints.jobs import dispatch, lifecycle
from endpoints.jobs.runner import run_next_range
from endpoints.jobs.slots import Slots

SCHEDULE = {"scans.wake": 3.0, "scans.forget": 60.0}

_slots = Slots()


@shared_task(name=dispatch.TASK)
def work_on_job(job_id: str, message_number: int) -> None:
    # Importing the tools declares their job kinds.
    all_tools()
    with _slots.take(UUID(job_id)) as taken:
        if taken:
            run_next_range(UUID(job_id), message_number)
        else:
            dispatch.postpone(UUID(job_id), message_number)


@shared_task(name="scans.wake")
def enqueue_jobs() -> None:
    lifecycle.enqueue_all()


@shared_task(name="scans.forget")
def delete_old_jobs() -> None:
    lifecycle.delete_old()
