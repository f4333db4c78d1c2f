import os
import threading
import time
import warnings
from argparse import SUPPRESS
from importlib import import_module
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from celery.worker.state import active_requests
from django.core.management import BaseCommand, CommandParser

from clusters.child_processes import follow_parent
from clusters.scan.pool import pool
from endpoints.jobs import slots
from endpoints.jobs.heartbeat import stopping
from kafkamcp.celery import TASK_MODULES, app, run_beat
from kafkamcp.startup import prepare
from kafkamcp.worker import STOP_SECONDS

# Jobs can never take the threads of the lag collector and the other periodic tasks.
THREADS = slots.MOST + 6
# Below the scan processes of a server on the same machine, whose callers are waiting.
JOB_NICENESS = 10


class Command(BaseCommand):
    help = "Run background jobs and periodic tasks. One worker can use all of a machine's cores."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--beat",
            nargs="?",
            const="all",
            choices=["all", "jobs"],
            help="also schedule the periodic tasks, as kafka-mcp beat does",
        )
        parser.add_argument("--embedded", action="store_true", help=SUPPRESS)

    def handle(self, *, beat: str | None, embedded: bool, **_: Any) -> None:
        if embedded:
            follow_parent(_exit_promptly)
            # About running as root, with advice on an option that the server's user cannot give.
            warnings.simplefilter("ignore", SecurityWarning)
        else:
            prepare()
        # Celery's own `include` would look in the working directory first.
        for module in TASK_MODULES:
            import_module(module)
        pool.niceness = JOB_NICENESS
        signals.setup_logging.connect(_keep_our_logging)
        signals.worker_shutting_down.connect(_release_leases)
        if beat:
            modules = TASK_MODULES if beat == "all" else ["endpoints.tasks.scans"]
            # A thread, because Celery's own --beat forks a process that can outlive the worker.
            threading.Thread(target=run_beat, args=[modules], name="beat", daemon=True).start()
        app.Worker(
            pool_cls="threads",
            concurrency=THREADS,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()


def _keep_our_logging(**_: object) -> None:
    """Celery leaves logging alone if anything listens for this signal."""


def _release_leases(**_: object) -> None:
    stopping.set()


def _exit_promptly() -> None:
    """Celery's own shutdown takes seconds even when it is idle."""
    stopping.set()
    deadline = time.monotonic() + STOP_SECONDS
    while active_requests and time.monotonic() < deadline:
        time.sleep(0.02)
    os._exit(0)
