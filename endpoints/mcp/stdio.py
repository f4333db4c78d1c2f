"""One endpoint over stdio, for the local user."""

import asyncio
import secrets

from mcp.server.stdio import stdio_server

from audit.local import local_user
from endpoints import policy
from endpoints.mcp.running import briefly
from endpoints.mcp.server import Admitted, Handlers, Request
from tools.context import Caller


def serve_stdio(endpoint_id: int) -> None:
    """Block until the client disconnects."""
    caller = Caller(user=local_user(), local=True, session=secrets.token_hex(8))

    async def admit(_: Request) -> Admitted:
        return Admitted(caller, await briefly(policy.authorize, caller, endpoint_id))

    async def serve() -> None:
        server = Handlers(admit).server()
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())
