"""Runs blocking work off the event loop, and knows which calls are in flight."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from django.conf import settings
from django.db import OperationalError

T = TypeVar("T")

MAX_CALLS = 512
GRACE_SECONDS = 5.0
DATABASE_SECONDS = 10.0

# How long one query may take. Only requests have a limit: a migration may take much longer.
query_seconds: ContextVar[float | None] = ContextVar("query_seconds", default=None)

# Access checks have their own threads, so that slow calls cannot keep a request waiting for one.
_query_threads = ThreadPoolExecutor(4, "query")
_call_threads = ThreadPoolExecutor(MAX_CALLS, "call")


def _with_query_timeout(work: Callable[..., T], *arguments: Any) -> T:
    query_seconds.set(DATABASE_SECONDS)
    return work(*arguments)


async def run_db(work: Callable[..., T], *arguments: Any) -> T:
    """Run a few database queries, with one time limit over them and their wait for a thread."""
    try:
        async with asyncio.timeout(DATABASE_SECONDS):
            queued = _query_threads.submit(_with_query_timeout, work, *arguments)
            return await asyncio.wrap_future(queued)
    except TimeoutError:
        raise OperationalError(f"No answer within {DATABASE_SECONDS:.0f} seconds.") from None


class RunningCalls:
    """Used only from the event loop."""

    def __init__(self) -> None:
        self._calls: dict[asyncio.Future[Any], tuple[Hashable, threading.Event]] = {}
        self._per_caller: Counter[Hashable] = Counter()
        self._draining = False

    def rejection_reason(self, caller: Hashable) -> str:
        if self._draining:
            return "The server is shutting down. Nothing was done; send the call again."
        if self._per_caller[caller] >= settings.MAX_CALLS_PER_CALLER:
            return (
                f"You already have {settings.MAX_CALLS_PER_CALLER} calls running, which is the "
                "limit (KAFKA_MCP_MAX_CALLS_PER_CALLER). Wait for one to end."
            )
        if len(self._calls) >= MAX_CALLS:
            return f"The server is at its limit of {MAX_CALLS} running calls. Try again soon."
        return ""

    async def run(
        self, work: Callable[[], T], caller: Hashable, request: Hashable, cancelled: threading.Event
    ) -> T:
        """The thread outlives a cancelled task, to write the audit record. `cancelled` stops it."""
        call = asyncio.wrap_future(_call_threads.submit(_with_query_timeout, work))
        self._calls[call] = ((caller, request), cancelled)
        self._per_caller[caller] += 1

        def forget(_: object) -> None:
            del self._calls[call]
            self._per_caller -= Counter([caller])

        call.add_done_callback(forget)
        return await asyncio.shield(call)

    def cancel(self, caller: Hashable, request: Hashable) -> None:
        for key, cancelled in self._calls.values():
            if key == (caller, request):
                cancelled.set()

    async def drain(self) -> None:
        """Refuse new calls, give running ones time to end, then tell the rest to stop."""
        self._draining = True
        if not self._calls:
            return
        await asyncio.wait(self._calls, timeout=GRACE_SECONDS)
        for _, cancelled in self._calls.values():
            cancelled.set()
        if self._calls:
            await asyncio.wait(self._calls, timeout=3 * GRACE_SECONDS)
        # The last answers still have to be sent.
        await asyncio.sleep(0.2)


running_calls = RunningCalls()
