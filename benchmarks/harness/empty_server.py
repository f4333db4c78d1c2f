"""An MCP server that does nothing, on the same SDK and Daphne. Its argument is the port."""

import sys
from typing import Any

from daphne.server import Server as Daphne
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


async def call_tool(*_: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text="{}")])


async def application(scope: Any, receive: Any, send: Any) -> None:
    manager = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)


if __name__ == "__main__":
    server: Server[Any] = Server("empty", on_call_tool=call_tool)
    ready = lambda: print(flush=True)  # noqa: E731
    Daphne(application, [f"tcp:{sys.argv[1]}:interface=127.0.0.1"], ready_callable=ready).run()
