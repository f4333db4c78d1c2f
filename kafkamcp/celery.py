"""The Celery application as workers and beat use it, with its tasks and their schedule."""

import os
from importlib import import_module
from pkgutil import iter_modules

from celery.beat import Scheduler, Service

from endpoints import tasks

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kafkamcp.settings")
# The web process runs Django's checks. Here they would load every page for nothing.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

from endpoints.jobs.celery_app import app as app

TASK_MODULES = [f"{tasks.__name__}.{module.name}" for module in iter_modules(tasks.__path__)]


def run_beat(modules: list[str]) -> None:
    """Send the tasks in each module's `SCHEDULE` of names and seconds, until the process ends."""
    app.conf.beat_schedule = {
        name: {"task": name, "schedule": seconds, "options": {"expires": seconds}}
        for module in modules
        for name, seconds in getattr(import_module(module), "SCHEDULE", {}).items()
    }
    # The default scheduler would keep a file in the working directory.
    Service(app, scheduler_cls=Scheduler).start()
