"""One endpoint over stdio, for the local user."""

import asyncio
import secrets
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Any

from anyio import create_memory_object_stream
from anyio.abc import ObjectSendStream
from django.db import DatabaseError
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from audit.command_line import local_user
from audit.models import Outcome
from clusters.errors import PolicyError
from endpoints import policy
from endpoints.mcp.raw_message import RawMessage
from endpoints.mcp.server import AuthorizedRequest, Handlers, Request
from endpoints.mcp.threads import run_db
from tools.context import Caller


def serve_stdio(endpoint_id: int) -> None:
    """Block until the client disconnects."""
    caller = Caller(user=local_user(), local=True, session=secrets.token_hex(8))

    async def authorize(_: Request) -> AuthorizedRequest:
        return AuthorizedRequest(caller, await run_db(policy.authorize, caller, endpoint_id))

    async def audit_unreadable(incoming: AsyncIterable[Any], onward: ObjectSendStream[Any]) -> None:
        """A line that the SDK cannot read reaches no handler, so it is recorded here."""
        async with onward:
            async for message in incoming:
                if isinstance(message, ValidationError):
                    with suppress(DatabaseError, PolicyError):
                        await run_db(_record_unreadable, caller, endpoint_id, message)
                await onward.send(message)

    async def serve() -> None:
        server = Handlers(authorize).server()
        onward, forwarded = create_memory_object_stream[Any]()
        async with stdio_server() as (incoming, outgoing), asyncio.TaskGroup() as tasks:
            tasks.create_task(audit_unreadable(incoming, onward))
            await server.run(forwarded, outgoing, server.create_initialization_options())

    asyncio.run(serve())


def _record_unreadable(caller: Caller, endpoint_id: int, error: ValidationError) -> None:
    message = RawMessage.of(error.errors()[0]["input"])
    call_audit = message.call_audit(caller)
    call_audit.note_policy(policy.authorize(caller, endpoint_id))
    call_audit.record_rejection(
        Outcome.ERROR, message.problem or "The line is not valid JSON-RPC.", None
    )
