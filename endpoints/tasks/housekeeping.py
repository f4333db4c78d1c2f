from celery import shared_task
from django.core.management import call_command

from endpoints.approvals.decisions import expire_overdue


@shared_task(ignore_result=True)
def tidy() -> None:
    expire_overdue()
    call_command("clearsessions")
