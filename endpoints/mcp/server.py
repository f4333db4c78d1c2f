"""The MCP handlers, which HTTP and stdio share."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from django.conf import settings
from django.db import DatabaseError
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError
from pydantic_core import to_json

from audit.models import Outcome
from clusters.errors import Failure
from endpoints.call_audit import CallAudit
from endpoints.calls import UnknownTool, call_tool
from endpoints.context import CallContext
from endpoints.mcp import guides
from endpoints.mcp.threads import run_db, running_calls
from endpoints.tool_list import listing
from tools.context import Access, Caller

Request = ServerRequestContext[Any]

PROGRESS_INTERVAL = 0.25


@dataclass(frozen=True)
class AuthorizedRequest:
    """A request whose caller may use the endpoint."""

    caller: Caller
    access: Access
    # Whether a call goes on when its client's connection ends.
    survives_disconnect: bool = False
    cancelled: threading.Event = field(default_factory=threading.Event)
    # Set by whatever takes on the audit record of the request's call.
    audited: threading.Event = field(default_factory=threading.Event)

    @property
    def caller_key(self) -> Hashable:
        return self.caller.token_id or self.caller.remote_address


class Handlers:
    def __init__(self, authorize: Callable[[Request], Awaitable[AuthorizedRequest]]) -> None:
        self._authorize = authorize

    def server(self) -> Server[Any]:
        server: Server[Any] = Server(
            "kafkamcp",
            version=settings.VERSION,
            instructions=guides.INSTRUCTIONS,
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            # No argument is mirrored in a header, so the SDK need not list tools to check for one.
            get_tool_input_schema=lambda _name: None,
            **guides.HANDLERS,
        )
        server.middleware.append(self.record_malformed_calls)
        return server

    async def list_tools(self, request: Request, _: Any) -> types.ListToolsResult:
        authorized = await self._authorized(request)
        tools = [listing(name) for name in sorted(authorized.access.tools)]
        return types.ListToolsResult.model_validate({"tools": tools})

    async def call_tool(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        authorized, arguments = await self._authorized(request), params.arguments or {}
        authorized.audited.set()
        if reason := running_calls.rejection_reason(authorized.caller_key):
            await run_db(_record, authorized, params.name, arguments, Outcome.DENIED, reason)
            return _error(reason)
        context = CallContext(
            authorized.caller,
            authorized.access,
            params.name,
            authorized.cancelled,
            _progress(request),
        )
        try:
            return await running_calls.run(
                partial(_call_tool, context, arguments),
                authorized.caller_key,
                (authorized.caller.session, request.request_id),
                authorized.cancelled,
            )
        except asyncio.CancelledError:
            if not authorized.survives_disconnect:
                authorized.cancelled.set()
            raise

    async def record_malformed_calls(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        """The SDK refuses these before `call_tool` sees them."""
        try:
            return await call_next(ctx)
        except ValidationError:
            if ctx.method == "tools/call":
                name = str((ctx.params or {}).get("name", ""))
                await record_not_run(await self._authorized(ctx), name, None)
            raise

    async def _authorized(self, request: Request) -> AuthorizedRequest:
        try:
            authorized = await self._authorize(request)
        except Failure as failure:
            raise MCPError(types.INVALID_REQUEST, str(failure)) from None
        except DatabaseError:
            raise MCPError(types.INTERNAL_ERROR, "The server's database is unavailable.") from None
        if request.session.client_params is None:
            return authorized
        client = request.session.client_params.client_info
        return replace(authorized, caller=authorized.caller.using(client.name, client.version))


async def record_not_run(authorized: AuthorizedRequest, tool: str, arguments: Any) -> None:
    authorized.audited.set()
    left = authorized.cancelled.is_set()
    cause = "The client left before the call began." if left else "Malformed tools/call."
    await run_db(_record, authorized, tool, arguments, Outcome.ERROR, cause)


def _call_tool(context: CallContext, arguments: dict[str, Any]) -> types.CallToolResult:
    try:
        result = call_tool(context, arguments).as_json()
    except UnknownTool as unknown:
        raise MCPError(types.INVALID_PARAMS, str(unknown)) from None
    except Failure as failure:
        return _error(str(failure))
    text = types.TextContent(text=to_json(result).decode())
    return types.CallToolResult(content=[text], structured_content=result)


def _error(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _record(
    authorized: AuthorizedRequest, tool: str, arguments: Any, outcome: Outcome, error: str
) -> None:
    call_audit = CallAudit(authorized.caller, tool, arguments)
    call_audit.note_policy(authorized.access)
    call_audit.end(outcome, error)


def _progress(request: Request) -> Callable[[float, float | None], None] | None:
    """A reporter for the tool's thread. MCP wants each figure above the one before."""
    if (request.meta or {}).get("progress_token") is None:
        return None
    loop = asyncio.get_running_loop()
    last_time = last_done = float("-inf")

    def report(done: float, total: float | None) -> None:
        nonlocal last_time, last_done
        if done > last_done and time.monotonic() - last_time >= PROGRESS_INTERVAL:
            last_time, last_done = time.monotonic(), done
            asyncio.run_coroutine_threadsafe(request.session.report_progress(done, total), loop)

    return report
