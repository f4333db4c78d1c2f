"""Runs a script in a scan process, for callers that read no records."""

import threading
import time
from typing import Any

from clusters.errors import RequestError
from clusters.scan import tasks
from clusters.scan.process_group import Task, acquire
from clusters.scripting import Evaluation, Scripts

CHECK_SECONDS = 30


def filter_rows(
    script: str,
    rows: list[dict[str, Any]],
    timeout_seconds: float,
    cancelled: threading.Event,
    user: str = "",
) -> Evaluation:
    """The keys of the rows are the script's variables."""
    deadline = time.monotonic() + timeout_seconds
    with acquire(user, lambda: stop_if(cancelled)) as crew:
        return crew.run(Task(tasks.filter_rows, (script, rows, deadline), deadline)) or Evaluation()


def check_scripts(scripts: Scripts, cancelled: threading.Event, user: str) -> None:
    """Raises if a script does not compile."""
    with acquire(user, lambda: stop_if(cancelled)) as crew:
        crew.run(Task(tasks.check, (scripts,), time.monotonic() + CHECK_SECONDS))


def stop_if(cancelled: threading.Event) -> None:
    if cancelled.is_set():
        raise RequestError("The call was cancelled.")
