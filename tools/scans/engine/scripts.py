"""Runs a script in a scan process, for callers that read no records."""

import threading
import time
from typing import Any

from tools.errors import ToolError
from tools.scans.engine import tasks
from tools.scans.engine.crew import Task, hire
from tools.scans.predicates import Scripts, Verdict

CHECK_SECONDS = 30


def filter_rows(
    script: str,
    rows: list[dict[str, Any]],
    timeout_seconds: float,
    cancelled: threading.Event,
    user: str = "",
) -> Verdict:
    """The keys of the rows are the script's variables."""
    deadline = time.monotonic() + timeout_seconds
    with hire(user, lambda: stop_if(cancelled)) as crew:
        return crew.run(Task(tasks.filter_rows, (script, rows, deadline), deadline)) or Verdict()


def check_scripts(scripts: Scripts, cancelled: threading.Event, user: str) -> None:
    """Raises if a script does not compile."""
    with hire(user, lambda: stop_if(cancelled)) as crew:
        crew.run(Task(tasks.check, (scripts,), time.monotonic() + CHECK_SECONDS))


def stop_if(cancelled: threading.Event) -> None:
    if cancelled.is_set():
        raise ToolError("The call was cancelled.")
