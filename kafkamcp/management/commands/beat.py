from typing import Any

from django.core.management import BaseCommand

from kafkamcp.celery import TASK_MODULES, run_beat


class Command(BaseCommand):
    help = "Send the workers their periodic tasks. A scaled-out deployment needs one of these."
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        run_beat(TASK_MODULES)
