"""One call's scripts, compiled in a V8 isolate of their own."""

import asyncio
import json
import os
import time
from contextlib import ExitStack, closing, suppress
from functools import cache
from importlib.resources import files
from secrets import token_hex
from typing import Any

import msgspec
from py_mini_racer import JSEvalException, MiniRacer, init_mini_racer

from tools.errors import QuotingError, ToolError
from tools.scans.predicates.integers import with_exact_integers
from tools.scans.predicates.scripts import Scripts, Verdict
from tools.scans.predicates.syntax import error_place, forgets_return

# Scan processes already fill the cores. A batch's objects should die young, without being moved.
V8_FLAGS = ("--single-threaded", "--min-semi-space-size=8", "--max-semi-space-size=8")
SECONDS_TO_REPORT = 1.0


@cache
def warm_up() -> None:
    """Pays for the first isolate of a process, which takes some forty times as long as the next."""
    # Otherwise timestamp.getHours() would depend on the machine that a range happens to run on.
    os.environ["TZ"] = "UTC"
    init_mini_racer(flags=V8_FLAGS, ignore_duplicate_init=True)
    MiniRacer().close()


@cache
def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


class Isolate:
    """mini-racer runs on this thread's own event loop, which saves two hand-overs a batch."""

    def __init__(self, scripts: Scripts, variables: tuple[str, ...]) -> None:
        written = {"script": scripts.script.rstrip(), "group_by": scripts.group_by.rstrip()}
        rewritten = [with_exact_integers(body) for body in written.values()]
        warm_up()
        # A script can neither guess this constant's name nor list it.
        self._runner = f"runner{token_hex(16)}"
        with ExitStack() as opened:
            self._loop = opened.enter_context(closing(asyncio.new_event_loop()))
            self._v8 = opened.enter_context(self._loop.run_until_complete(_new_v8()))
            if any(rewritten):
                self._run(_source("integers.js"))
            parts = f"\n{_source('shapes.js')}, () => (\n{_source('lockdown.js')})"
            runner = f"({_source('runner.js')})({parts})"
            self._inbox = self._run(f"const {self._runner} = {runner}; {self._runner}.inbox")
            for (name, body), exact in zip(written.items(), rewritten, strict=True):
                if body:
                    self._compile(name, body, exact or body, variables)
            self.close = opened.pop_all().close

    def _compile(self, name: str, written: str, body: str, variables: tuple[str, ...]) -> None:
        if error := self._call("define", json.dumps([name, variables, body])):
            raise QuotingError(f"{name} has a syntax error{error_place(written)}", error)
        if forgets_return(written, variables):
            raise ToolError(
                f"{name} returns nothing at its end: it is the body of a function, so finish it "
                "with `return` and the result on one line"
            )

    def judge(self, batch: bytes, deadline: float) -> Verdict:
        """Runs the scripts over a batch in the form that `Columns.pack` gives."""
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            return Verdict()
        with suppress(TimeoutError):
            return _verdict(self._call("judge", batch.decode(), seconds))
        with suppress(TimeoutError, JSEvalException):
            return _verdict(self._run(f"{self._runner}.report()", SECONDS_TO_REPORT))
        return Verdict()

    def _call(self, function: str, text: str, seconds: float | None = None) -> Any:
        """Calling a JavaScript function with an argument takes twice as long as this."""
        return self._run(f"{self._runner}.{function}({self._runner}.inbox.text)", seconds, text)

    def _run(self, code: str, seconds: float | None = None, text: str = "") -> Any:
        async def run() -> Any:
            if text:
                self._inbox["text"] = text
            async with asyncio.timeout(seconds):
                return await self._v8.eval_cancelable(code)

        return self._loop.run_until_complete(run())


async def _new_v8() -> MiniRacer:
    return MiniRacer()


_verdict = msgspec.json.Decoder(Verdict).decode
