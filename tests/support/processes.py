"""Looks at the processes that a server under test has started."""

from contextlib import suppress

import psutil


def children_running(pid, word):
    """The direct children that have a word on their command line."""
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] if word in child.cmdline() else []
    return found


def scan_processes(pid):
    return children_running(pid, "clusters.scan.process")


def all_gone(processes):
    def gone(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(gone, processes))
