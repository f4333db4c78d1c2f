"""How the audit log names whoever runs a command."""

import getpass
import os


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no account.
        return f"uid {os.getuid()}"
