"""Child processes that never outlive their parent, however it ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence


def spawn(module: str, *arguments: str, pass_fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """Run a module of this installation. It should call `follow_parent`."""
    return subprocess.Popen(
        # Without -P, a folder named `tools` in the working directory would shadow ours.
        [sys.executable, "-P", "-m", module, *arguments],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        # The parent's standard output may be an MCP stream.
        stdout=subprocess.DEVNULL,
        pass_fds=pass_fds,
        # Ctrl-C is for the parent, which stops its children in its own time.
        process_group=0,
    )


def follow_parent(on_exit: Callable[[], object]) -> None:
    """Call `on_exit` once standard input closes, as it does even when the parent is killed."""

    def watch() -> None:
        os.read(0, 1)
        on_exit()

    threading.Thread(target=watch, name="follow-parent", daemon=True).start()
