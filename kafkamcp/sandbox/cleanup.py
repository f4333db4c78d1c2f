"""Ends a sandbox's processes and removes its files once its owner is gone, however that died.

Run as a script, it leads the process group that the brokers join. Its standard input is a pipe
that only the owner holds, so the operating system closes it even after a SIGKILL.
"""

import os
import shutil
import signal
import sys
import time
from pathlib import Path


def clean_up(group: int, directory: Path) -> None:
    os.killpg(group, signal.SIGKILL)
    # A dying broker can still create a file under the removal.
    for _ in range(50):
        shutil.rmtree(directory, ignore_errors=True)
        if not directory.exists():
            return
        time.sleep(0.1)


if __name__ == "__main__":
    # An orphaned group that holds a frozen broker is sent SIGHUP.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdin.read()
    brokers = os.getpgrp()
    if os.fork() == 0:
        os.setsid()
        clean_up(brokers, Path(sys.argv[1]))
    else:
        os.wait()
