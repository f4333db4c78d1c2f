"""Sends each request to Django, the health check, an MCP endpoint or the live audit tail."""

import os
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kafkamcp.settings")
pages: Any = get_asgi_application()

# These import models, which are ready only now.
from audit.live import tail  # noqa: E402
from endpoints.mcp.http import mcp_application  # noqa: E402


async def route_http(scope: Scope, receive: Receive, send: Send) -> None:
    path = scope["path"].removeprefix(settings.BASE_PATH)
    first_segment = path.lstrip("/").partition("/")[0]
    if scope["path"] == f"{settings.BASE_PATH}/healthz":
        await PlainTextResponse("ok")(scope, receive, send)
    elif "\0" in path or b"%00" in scope["query_string"]:
        # PostgreSQL would fail any query that held it.
        await PlainTextResponse("A URL cannot contain a NUL character.", 400)(scope, receive, send)
    elif not first_segment or first_segment in settings.RESERVED_PATHS:
        await pages(scope, receive, send)
    else:
        await mcp_application(scope, receive, send)


async def route_websocket(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["path"] == f"{settings.BASE_PATH}/audit/live/":
        await tail(scope, receive, send)
    else:
        await send({"type": "websocket.close"})


application = ProtocolTypeRouter({"http": route_http, "websocket": route_websocket})
