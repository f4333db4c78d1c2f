"""One call's scripts, compiled in a V8 isolate of their own."""

import os
import time
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import cast

import msgspec
from py_mini_racer import JSEvalException, JSFunction, JSMappedObject, MiniRacer, init_mini_racer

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
    def __init__(self, scripts: Scripts, variables: tuple[str, ...]) -> None:
        written = {"script": scripts.script.rstrip(), "group_by": scripts.group_by.rstrip()}
        rewritten = [with_exact_integers(body) for body in written.values()]
        warm_up()
        self._v8 = MiniRacer()
        try:
            if any(rewritten):
                self._v8.eval(_source("integers.js"))
            runner = self._v8.eval(f"({_source('runner.js')})(() => (\n{_source('lockdown.js')}))")
            self._define, self._judge, self._report = (
                cast(JSFunction, cast(JSMappedObject, runner)[name])
                for name in ("define", "judge", "report")
            )
            for (name, body), exact in zip(written.items(), rewritten, strict=True):
                self._compile(name, body, exact or body, variables)
        except BaseException:
            self.close()
            raise

    def _compile(self, name: str, written: str, body: str, variables: tuple[str, ...]) -> None:
        if not body:
            return
        if error := self._define(name, ",".join(variables), body):
            raise QuotingError(f"{name} has a syntax error{error_place(written)}", str(error))
        if forgets_return(written, variables):
            raise ToolError(
                f"{name} returns nothing: it is the body of a function, so write `return …`"
            )

    def judge(self, batch: bytes, deadline: float) -> Verdict:
        """Runs the scripts over a batch in the form that `columns.pack` gives."""
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            return Verdict()
        try:
            return _verdict(self._judge(batch.decode(), timeout_sec=seconds))
        except TimeoutError:
            verdict = Verdict()
            with suppress(JSEvalException):
                verdict = _verdict(self._report(timeout_sec=SECONDS_TO_REPORT))
            return verdict

    def close(self) -> None:
        self._v8.close()


def _verdict(report: object) -> Verdict:
    return msgspec.json.decode(cast(str, report), type=Verdict)
