"""A scan process: the only place where scripts run, under a memory cap that the kernel enforces.

It serves one task at a time. A task is a function, which gets a callback for sending partial
replies, then its arguments. The last reply is its result, or the failure that it raised.
"""

import gc
import os
import resource
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from clusters.child_processes import follow_parent
from clusters.errors import Failure
from clusters.kafka.client.requests import protocol
from clusters.scan.pool import MEMORY_CAP_MB

# Longer than the pause between two rounds of one search.
IDLE_SECONDS = 0.01


def serve(pipe: "Connection[Any, Any]") -> None:
    from clusters.scan import scan_chunk  # noqa: F401
    from clusters.scripting.v8_context import warm_up

    warm_up()
    protocol()
    _cap_memory()
    # The garbage collector tracks every record, though none is in a cycle, and that is costly.
    gc.freeze()
    gc.set_threshold(100_000)
    while True:
        if not pipe.poll(IDLE_SECONDS):
            warm_up()
        task, arguments = pipe.recv()
        try:
            result = task(lambda part: pipe.send((False, part)), *arguments)
        except Failure as failure:
            result = failure
        pipe.send((True, result))


def _cap_memory() -> None:
    """Call it once V8 has started, which maps 512 MB for code and touches next to none of it.

    RLIMIT_DATA counts that mapping, so the limit is raised by what is mapped and not in use.
    RLIMIT_AS would also count the far larger space that V8 reserves and cannot write to.
    """
    if sys.platform != "linux":
        return
    memory = psutil.Process().memory_info()
    limit = (MEMORY_CAP_MB << 20) + memory.data - (memory.rss - memory.shared)
    # Refused only if a lower limit is in force.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def main(descriptor: int, niceness: int) -> None:
    # On Linux a priority belongs to a thread, and passes to those that it starts later.
    os.nice(niceness)
    # A core file would hold credentials and messages.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # V8 prints pages of native stack as it aborts, which a script could fill the log with.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    follow_parent(lambda: os._exit(0))
    try:
        serve(Connection(descriptor))
    except (EOFError, ConnectionError):
        os._exit(0)
    except MemoryError:
        os.abort()
    except Exception:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
