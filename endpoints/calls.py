"""The one path of every call: policy, validation, intent, the tool, and the outcome."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from django.conf import settings
from django.db import DatabaseError
from pydantic import ValidationError

from audit.models import Outcome
from clusters.errors import Failure, PolicyError, QuotingError, RequestError
from clusters.results import Output
from clusters.wording import quoted
from endpoints import policy, repeats
from endpoints.approvals.requests import needs_approval, request_approval
from endpoints.call_audit import CallAudit
from endpoints.catalogue import all_tools
from endpoints.context import CallContext
from endpoints.writes import apply_items
from tools.declaration import ReadTool, Tool
from tools.writes import Preview, WriteTool

logger = logging.getLogger(__name__)

SHOWN_PROBLEMS = 10


class UnknownTool(RequestError):
    """MCP makes this a protocol error, not a tool's."""


def call_tool(context: CallContext, arguments: Any) -> Output:
    """Run `context.tool`. Raises a `Failure`, whose text is for the agent."""
    call_audit = CallAudit(context.caller, context.tool, arguments)
    with audited(call_audit, context):
        tool = permitted_tool(context)
        valid = validate(tool, arguments)
        if isinstance(tool, WriteTool):
            result = _write(tool, context, valid, call_audit)
        else:
            assert isinstance(tool, ReadTool)
            result = tool.run(context, valid)
    call_audit.end_with_result(result)
    return result


@contextmanager
def audited(call_audit: CallAudit, context: CallContext) -> Iterator[None]:
    """Record the end of a call that fails, however it fails."""
    call_audit.note_policy(context.here)
    try:
        try:
            yield
        finally:
            call_audit.note_use(context)
            if context.cancelled.is_set():
                call_audit.record.details["cancelled"] = True
    except Failure as failure:
        call_audit.end_with_failure(failure)
        raise
    except Exception as crash:
        _log_crash(context.tool, crash)
        begun = call_audit.record.pk is not None
        message = _crash_message(crash, write_begun=begun)
        call_audit.end(Outcome.STARTED if begun else Outcome.ERROR, message)
        raise RequestError(message) from None


def permitted_tool(context: CallContext) -> Tool:
    if context.tool not in all_tools():
        nearest = get_close_matches(context.tool[:100], context.here.tools, n=1)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        raise UnknownTool(f"Unknown tool {quoted(context.tool)}.{hint}")
    policy.check_tool(context.here, context.tool)
    return all_tools()[context.tool]


def validate(tool: Tool, arguments: Any) -> Any:
    try:
        return tool.input.model_validate(arguments)
    except ValidationError as invalid:
        problems = [
            f"{_argument_path(error['loc'])}: {_problem(error)}"
            for error in invalid.errors(include_url=False, include_input=False)[:SHOWN_PROBLEMS]
        ]
        raise QuotingError(f"Invalid arguments for {tool.name}", "; ".join(problems)) from None


def _write(tool: WriteTool, context: CallContext, arguments: Any, call_audit: CallAudit) -> Output:
    call_audit.record.confirm = arguments.confirm
    items = arguments.items
    previews = tool.preview_all(context, items)
    if not arguments.confirm:
        keys = repeats.item_keys(context, items, previews)
        return tool.unapplied(repeats.mark_sent(items, previews, keys))
    changes = [
        item
        for item, preview in zip(items, previews, strict=True)
        if isinstance(preview, Preview) and preview.changes and not preview.blocker
    ]
    if any(needs_approval(tool, context, item) for item in changes):
        return request_approval(tool, context, arguments, previews)

    def check(index: int, _fresh: Preview[Any]) -> None:
        if needs_approval(tool, context, items[index]):
            raise PolicyError("Not applied: this now needs approval. Send the call again.")

    return apply_items(tool, context, items, previews, call_audit, check)


def _argument_path(location: tuple[int | str, ...]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in location)
    return "".join(steps).removeprefix(".") or "arguments"


def _problem(error: Any) -> str:
    own_words = {"extra_forbidden": "unknown argument", "missing": "is required"}
    return own_words.get(error["type"]) or str(error["msg"]).removeprefix("Value error, ")


def _crash_message(crash: Exception, *, write_begun: bool) -> str:
    cause = (
        "The server's database is unavailable."
        if isinstance(crash, DatabaseError)
        else f"Internal error ({type(crash).__name__}); the server's log has the trace."
    )
    unknown = " The outcome of this write is unknown: check before sending it again."
    return cause + unknown if write_begun else cause


def _log_crash(tool: str, crash: Exception) -> None:
    """An exception's own text may quote a message, so only debug mode logs it."""
    frames = "".join(traceback.format_tb(crash.__traceback__))
    fields = {"tool": tool, "exception": type(crash).__name__, "traceback": frames}
    logger.error("tool crashed", exc_info=settings.DEBUG, extra={"fields": fields})
