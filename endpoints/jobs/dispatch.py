"""Tells the workers that a job has a range to claim.

A job has one message in the queue at a time. The worker that takes it sends the next before it
starts to read, so a job spreads to every free worker, and jobs take turns.
"""

import logging
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.module_loading import import_string

from endpoints.jobs.models import Job, JobRange

logger = logging.getLogger(__name__)

TASK = "scans.work"
# A queue can lose a message: to a worker that is killed, or to a restart of Redis.
RESEND_AFTER = timedelta(seconds=5)
PAUSE_PER_JOB, LONGEST_PAUSE = 0.1, 3.0

# Sent when a caller starts or awaits a job. Over stdio, this starts the worker.
worker_needed = Signal()


def claimable(job_id: UUID) -> QuerySet[JobRange]:
    waiting = JobRange.objects.filter(job_id=job_id, done=False)
    shares = waiting.filter(spans__isnull=False)
    return (shares if shares.exists() else waiting).filter(free_at__lte=timezone.now())


def offer(job_id: UUID) -> bool:
    """Send the job's message if it needs one. False if the queue could not be reached."""
    now = timezone.now()
    due = Q(ticket_sent_at=None) | Q(ticket_sent_at__lt=now - RESEND_AFTER)
    job = Job.objects.filter(due, pk=job_id, state__in=Job.ACTIVE)
    ticket = job.values_list("ticket", flat=True).first()
    if ticket is None or not claimable(job_id).exists():
        return True
    return not job.filter(ticket=ticket).update(ticket_sent_at=now) or send(job_id, ticket)


def postpone(job_id: UUID, ticket: int) -> None:
    """For a worker that is full: put the message back, without holding a thread meanwhile."""
    active = Job.objects.filter(state__in=Job.ACTIVE)
    if active.filter(pk=job_id, ticket=ticket).update(ticket_sent_at=timezone.now()):
        send(job_id, ticket, pause=min(LONGEST_PAUSE, PAUSE_PER_JOB * active.count()))


def send(job_id: UUID, ticket: int, pause: float | None = None) -> bool:
    from kombu.exceptions import KombuError

    try:
        import_string(settings.CELERY_APP).send_task(TASK, [str(job_id), ticket], countdown=pause)
    except (KombuError, OSError) as error:
        logger.warning("job queue unreachable", extra={"fields": {"error": str(error)}})
        return False
    return True
