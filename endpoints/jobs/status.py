"""A job's progress, for its owner and for the admin pages."""

from django.db.models import Sum

from endpoints.jobs.models import Job
from tools.jobs import JobSummary, Progress

BULKY = ("arguments", "plan", "merged", "result")


def progress_of(job: Job) -> Progress:
    total = job.total_offsets
    done = min(total, job.ranges.aggregate(done=Sum("covered", default=0))["done"])
    percent = min(99.9, round(100 * done / (total or 1), 1))
    return Progress(
        percent=100 if job.state == Job.State.SUCCEEDED else percent,
        offsets_done=done,
        offsets_total=total,
        scanned_messages=job.scanned_messages,
        match_count=job.match_count,
    )


def summary_of(job: Job) -> JobSummary:
    progress, seconds = progress_of(job), job.elapsed.total_seconds()
    rate = progress.offsets_done / seconds if seconds else 0
    left = progress.offsets_total - progress.offsets_done
    return JobSummary(
        id=str(job.pk),
        state=Job.State(job.state),
        topic=job.topic,
        created_at=job.created_at,
        finished_at=job.finished_at,
        progress=progress,
        offsets_per_second=round(rate) if rate else None,
        seconds_left=round(left / rate) if rate and job.active else None,
        error="" if job.active else job.error,
    )
