"""What `demo` and `sandbox` share: they run until they are stopped, and then clean up."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.core.management import CommandError

from kafkamcp.sandbox import SandboxError


@contextmanager
def until_stopped() -> Iterator[None]:
    # SIGINT too: a shell starts its background jobs with that signal ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # A closed terminal counts as SIGTERM, unless the command runs under nohup.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        with suppress(KeyboardInterrupt):
            yield
    except SandboxError as error:
        raise CommandError(error) from None
