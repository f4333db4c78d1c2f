"""Tells the workers that a job has a range to claim.

A job has one message in the queue at a time. The worker that takes it sends the next before it
starts to read, so a job spreads to every free worker, and jobs take turns.
"""

import logging
import threading
from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from endpoints.jobs.models import Job, JobRange

logger = logging.getLogger(__name__)

TASK = "scans.work"
# A queue can lose a message: to a worker that is killed, or to a restart of Redis.
RESEND_AFTER = timedelta(seconds=5)
PAUSE_PER_JOB, LONGEST_PAUSE = 0.1, 3.0

# Set once a caller has started or asked about an unfinished job. Until then stdio needs no worker.
jobs_in_use = threading.Event()


def claimable(job_id: UUID) -> QuerySet[JobRange]:
    waiting = JobRange.objects.filter(job_id=job_id, done=False)
    ranges = waiting.filter(spans__isnull=False)
    return (ranges if ranges.exists() else waiting).filter(free_at__lte=timezone.now())


def enqueue(job_id: UUID) -> bool:
    """Send the job's message if it needs one. False if the queue could not be reached."""
    now = timezone.now()
    due = Q(message_sent_at=None) | Q(message_sent_at__lt=now - RESEND_AFTER)
    job = Job.objects.filter(due, pk=job_id, state__in=Job.ACTIVE)
    number = job.values_list("message_number", flat=True).first()
    if number is None or not claimable(job_id).exists():
        return True
    return not job.filter(message_number=number).update(message_sent_at=now) or send(job_id, number)


def postpone(job_id: UUID, number: int) -> None:
    """For a worker that is full: put the message back, without holding a thread meanwhile."""
    active = Job.objects.filter(state__in=Job.ACTIVE)
    if active.filter(pk=job_id, message_number=number).update(message_sent_at=timezone.now()):
        send(job_id, number, pause=min(LONGEST_PAUSE, PAUSE_PER_JOB * active.count()))


def send(job_id: UUID, number: int, pause: float | None = None) -> bool:
    # Celery is slow to import, and most processes never start a job.
    from kombu.exceptions import KombuError

    from endpoints.jobs.celery_app import app

    try:
        app.send_task(TASK, [str(job_id), number], countdown=pause)
    except (KombuError, OSError) as error:
        logger.warning("job queue unreachable", extra={"fields": {"error": str(error)}})
        return False
    return True
