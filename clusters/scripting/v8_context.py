"""A V8 isolate that is locked down and has our runner in it. It serves one call, and no other."""

import asyncio
import os
from contextlib import ExitStack, closing
from functools import cache
from importlib.resources import files
from secrets import token_hex
from typing import Any

from py_mini_racer import MiniRacer, init_mini_racer

V8_FLAGS = (
    # Scan processes already fill the cores.
    "--single-threaded",
    # A batch's objects should die young, without being moved.
    "--min-semi-space-size=8",
    "--max-semi-space-size=8",
    # By default V8 would let garbage grow past the process's memory cap before collecting it.
    "--initial-old-space-size=64",
    "--heap-growing-percent=50",
    "--max-old-space-size=896",
)

_unused: list["V8Context"] = []


def warm_up() -> None:
    """Makes the next call's context in advance. It costs as much as evaluating 3,000 records."""
    if not _unused:
        _unused.append(V8Context(exact_integers=False))


def new_context(*, exact_integers: bool) -> "V8Context":
    if _unused and not exact_integers:
        return _unused.pop()
    return V8Context(exact_integers=exact_integers)


class V8Context:
    """mini-racer runs on this thread's own event loop, which saves two thread switches a batch."""

    def __init__(self, *, exact_integers: bool) -> None:
        _start_v8()
        # A script can neither guess this constant's name nor list it.
        self._runner = f"runner{token_hex(16)}"
        with ExitStack() as opened:
            self._loop = opened.enter_context(closing(asyncio.new_event_loop()))
            self._v8 = opened.enter_context(self._loop.run_until_complete(_new_v8()))
            if exact_integers:
                self._run(_source("integers.js"))
            shapes, kinds, lockdown = map(_source, ("shapes.js", "kinds.js", "lockdown.js"))
            parts = f"\n{shapes},\n{kinds}, () => (\n{lockdown})"
            runner = f"({_source('runner.js')})({parts})"
            self._inbox = self._run(f"const {self._runner} = {runner}; {self._runner}.inbox")
            self._buffer = memoryview(bytearray())
            self.close = opened.pop_all().close

    def attach(self, data: bytearray) -> None:
        """Writes into V8's own memory. No script can reach that buffer, so none can free it."""
        if len(data) > len(self._buffer):
            made = f"{self._runner}.inbox.attached = new ArrayBuffer({2 * len(data)})"
            self._buffer = self._run(made)
        self._buffer[: len(data)] = data

    def call(self, function: str, text: str = "", seconds: float | None = None) -> Any:
        """One of the runner's. Passing its argument in the usual way takes twice as long."""
        return self._run(f"{self._runner}.{function}({self._runner}.inbox.text)", seconds, text)

    def _run(self, code: str, seconds: float | None = None, text: str = "") -> Any:
        async def run() -> Any:
            if text:
                self._inbox["text"] = text
            async with asyncio.timeout(seconds):
                return await self._v8.eval_cancelable(code)

        return self._loop.run_until_complete(run())


@cache
def _start_v8() -> None:
    # Otherwise timestamp.getHours() would depend on the machine that a range happens to run on.
    os.environ["TZ"] = "UTC"
    init_mini_racer(flags=V8_FLAGS, ignore_duplicate_init=True)


@cache
def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


async def _new_v8() -> MiniRacer:
    return MiniRacer()
