"""One call's scripts, compiled in a V8 isolate of their own."""

import json
import time
from contextlib import ExitStack, closing, suppress

import msgspec
from py_mini_racer import JSEvalException

from clusters.errors import QuotingError, RequestError
from clusters.scripting.columns import Columns
from clusters.scripting.integers import with_exact_integers
from clusters.scripting.kind_checks import kind_checks
from clusters.scripting.scripts import Evaluation, Scripts
from clusters.scripting.syntax import error_place, forgets_return
from clusters.scripting.uses import uses_of
from clusters.scripting.v8_context import new_context

SECONDS_TO_REPORT = 1.0


class Isolate:
    def __init__(self, scripts: Scripts, variables: tuple[str, ...]) -> None:
        written = {"script": scripts.script.rstrip(), "group_by": scripts.group_by.rstrip()}
        rewritten = [with_exact_integers(body) for body in written.values()]
        with ExitStack() as opened:
            self._context = opened.enter_context(
                closing(new_context(exact_integers=any(rewritten)))
            )
            for (name, body), exact in zip(written.items(), rewritten, strict=True):
                if body:
                    self._compile(name, body, exact or body, variables)
            # The runner notes what each record holds at these.
            self.paths = uses_of(scripts, variables).paths
            checks = kind_checks(scripts, variables)
            self._context.call("prepare", json.dumps([scripts.now, variables, checks]))
            self.close = opened.pop_all().close

    def _compile(self, name: str, written: str, body: str, variables: tuple[str, ...]) -> None:
        if error := self._context.call("define", json.dumps([name, variables, body])):
            raise QuotingError(f"{name} has a syntax error{error_place(written)}", error)
        if forgets_return(written, variables):
            raise RequestError(
                f"{name} returns nothing at its end: it is the body of a function, so finish it "
                "with `return` and the result on one line"
            )

    def evaluate(self, columns: Columns, deadline: float) -> Evaluation:
        text, attached = columns.pack()
        self._context.attach(attached)
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            return Evaluation()
        with suppress(TimeoutError):
            return _decode(self._context.call("evaluate", text, seconds))
        with suppress(TimeoutError, JSEvalException):
            return _decode(self._context.call("report", seconds=SECONDS_TO_REPORT))
        return Evaluation()


_decode = msgspec.json.Decoder(Evaluation).decode
