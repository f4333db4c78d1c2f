from celery import shared_task
from django.core.management import call_command

from audit.retention import prune
from endpoints.approvals.states import expire_overdue

SCHEDULE = {"endpoints.tasks.housekeeping.tidy": 60.0}


@shared_task(ignore_result=True)
def tidy() -> None:
    expire_overdue()
    prune()
    call_command("clearsessions")
