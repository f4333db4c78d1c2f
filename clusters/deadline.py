import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from clusters.errors import Unreachable

T = TypeVar("T")


class Deadline:
    """One time limit over several reads, each of which has only a longer one of its own."""

    def __init__(self, seconds: float, message: str) -> None:
        self._end = time.monotonic() + seconds
        self._message = message

    def remaining(self) -> float:
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise Unreachable(self._message)
        return seconds

    def run(self, read: Callable[..., T], *arguments: Any) -> T:
        seconds = self.remaining()
        thread = ThreadPoolExecutor(1)
        future = thread.submit(read, *arguments)
        thread.shutdown(wait=False)
        try:
            return future.result(seconds)
        except TimeoutError:
            raise Unreachable(self._message) from None
