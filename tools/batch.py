"""The batch envelope: many items in one call, each of which succeeds or fails alone."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, Generic, TypeVar, get_args

from pydantic import Field, PrivateAttr, create_model
from pydantic_core import to_json

from clusters.errors import Failure, RequestError
from clusters.results import Output
from tools.arguments import Input
from tools.budget import MAX_RESULT_BYTES
from tools.context import ToolContext
from tools.declaration import In, Out, ReadTool, description, signature

T = TypeVar("T")
Item = TypeVar("Item")

ITEMS_AT_ONCE = 16


class Entry(Output, Generic[Out]):
    index: int
    result: Out | None = None
    error: str | None = None


class Envelope(Output, Generic[Out]):
    results: list[Entry[Out]]
    succeeded: int
    failed: int
    applied: int
    atomic: bool

    _outcomes: Sequence[Out | Failure] = PrivateAttr(default=())

    @property
    def outcomes(self) -> Sequence[Out | Failure]:
        return self._outcomes

    @classmethod
    def of(cls, outcomes: Sequence[Out | Failure], *, applied: int = 0, **more: Any) -> Any:
        entries = [
            {"index": index, "error": str(outcome)}
            if isinstance(outcome, Failure)
            else {"index": index, "result": outcome}
            for index, outcome in enumerate(outcomes)
        ]
        failed = sum("error" in entry for entry in entries)
        counts = {"succeeded": len(entries) - failed, "failed": failed, "applied": applied}
        envelope = cls.model_validate({"results": entries, "atomic": False, **counts, **more})
        envelope._outcomes = outcomes
        return envelope


def batch_input(item: Any, max_items: int, base: type[Input] = Input) -> type[Input]:
    items = (list[item], Field(min_length=1, max_length=max_items))
    return create_model("Arguments", __base__=base, items=items)


def attempt(step: Callable[..., T], *arguments: Any) -> T | Failure:
    """Turn an expected failure into a value, which becomes that item's error."""
    try:
        return step(*arguments)
    except Failure as failure:
        # Its frames would keep all that the step had read for as long as the call lasts.
        return failure.with_traceback(None)


def for_each(step: Callable[[Item], T], items: Sequence[Item]) -> list[T | Failure]:
    """Attempt every item side by side, since each mostly waits for a broker."""
    if len(items) <= 1:
        return [attempt(step, item) for item in items]

    # It holds the call's limit on waiting for the database.
    variables = copy_context()
    with ThreadPoolExecutor(min(len(items), ITEMS_AT_ONCE)) as threads:
        return list(threads.map(lambda item: variables.copy().run(attempt, step, item), items))


def batch_tool(*, max_items: int) -> Callable[[Callable[[ToolContext, In], Out]], ReadTool]:
    """Declare a batch tool from the handler of one item."""

    def declare(handler: Callable[[ToolContext, In], Out]) -> ReadTool:
        def run_all(context: ToolContext, items: list[In]) -> list[Out | Failure]:
            return for_each(partial(handler, context), items)

        return _declare(handler, run_all, *signature(handler), max_items)

    return declare


BulkHandler = Callable[[ToolContext, list[In]], Sequence[Out | Failure]]


def bulk_tool(*, max_items: int) -> Callable[[BulkHandler[In, Out]], ReadTool]:
    """Declare a batch tool whose handler serves all items with shared requests.

    It takes `list[Item]` and returns `list[Result | Failure]` in the same order.
    """

    def declare(handler: BulkHandler[In, Out]) -> ReadTool:
        item, outcome = (get_args(annotation)[0] for annotation in signature(handler))
        return _declare(handler, handler, item, get_args(outcome)[0], max_items)

    return declare


def _declare(
    named: Callable[..., Any], run_all: BulkHandler[In, Out], item: Any, result: Any, max_items: int
) -> ReadTool:
    envelope = Envelope[result]
    return ReadTool(
        name=named.__name__,
        description=description(named),
        input=batch_input(item, max_items),
        output=envelope,
        run=lambda context, given: envelope.of(list(_within_limit(run_all(context, given.items)))),
    )


def _within_limit(outcomes: Sequence[Out | Failure]) -> Iterator[Out | Failure]:
    """Each result has limits of its own, but a batch multiplies them."""
    left = MAX_RESULT_BYTES
    for outcome in outcomes:
        size = len(to_json(outcome.as_json())) if isinstance(outcome, Output) else 0
        if size <= left:
            left -= size
            yield outcome
        else:
            yield RequestError(
                f"This result takes {size:,} bytes, and one call returns at most "
                f"{MAX_RESULT_BYTES >> 20} MiB. Ask for it alone, or for less of it."
            )
