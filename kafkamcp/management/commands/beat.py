from typing import Any

from celery.beat import Service
from django.core.management import BaseCommand

from kafkamcp.celery import TASK_MODULES, app, schedule


class Command(BaseCommand):
    help = "Send the workers their periodic tasks. A scaled-out deployment needs one of these."
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        app.conf.beat_schedule = schedule(TASK_MODULES)
        Service(app).start()
