"""How the audit log names whoever runs a command."""

import getpass
import os
from typing import Any

from audit.models import Kind
from audit.recorder import Subjects, record_event


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no account.
        return f"uid {os.getuid()}"


def record_command(action: str, subjects: Subjects = (), **fields: Any) -> None:
    """Record a change of configuration that was made on the command line."""
    record_event(Kind.CONFIG, action, subjects, user=local_user(), local_user=True, **fields)
