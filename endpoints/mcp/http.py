"""Every endpoint as streamable HTTP. No state outlives a request."""

import asyncio
import logging
import secrets
from http import HTTPStatus

from django.conf import settings
from django.db import DatabaseError, connection
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from clusters.errors import Failure
from endpoints.mcp import server
from endpoints.mcp.authorization import ALLOWED_ORIGINS, RequestRejected, authorize_request
from endpoints.mcp.raw_message import RawMessage
from endpoints.mcp.server import AuthorizedRequest, Handlers, record_not_run
from endpoints.mcp.sessions import new_session_id
from endpoints.mcp.threads import run_db, running_calls

logger = logging.getLogger(__name__)

AUTHORIZED = "kafkamcp.authorized"
REJECTION_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
}


async def _authorized(request: server.Request) -> AuthorizedRequest:
    assert request.request is not None
    authorized: AuthorizedRequest = request.request.scope[AUTHORIZED]
    return authorized


_server = Handlers(_authorized).server()


async def _serve(scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope, receive)
    request_id = request.headers.get("x-request-id", "")[:128] or secrets.token_hex(8)
    added_headers = {"X-Request-Id": request_id}

    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(added_headers)
            line = {"path": scope["path"], "status": message["status"], "request_id": request_id}
            logger.debug("http request", extra={"fields": line})
        await send(message)

    try:
        body = await _read_body(request)
        message = RawMessage.parse(body)
        authorized = await _authorize(request, request_id, message, len(body))
    except ClientDisconnect:
        return
    except RequestRejected as rejection:
        await _rejection_response(rejection, message)(scope, receive, send_with_headers)
        return
    caller = authorized.caller
    if message.method == "initialize":
        added_headers["Mcp-Session-Id"] = new_session_id(caller.using(*message.client))
    elif message.method == "notifications/cancelled" and caller.session:
        running_calls.cancel(
            authorized.caller_key, (caller.session, message.params.get("requestId"))
        )
    await _hand_to_sdk(request, authorized, body, message, send_with_headers)
    if message.method == "tools/call" and not authorized.audited.is_set():
        await record_not_run(authorized, message.tool, message.arguments)


async def _read_body(request: Request) -> bytes:
    """Stops just past the limit."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > settings.MAX_BODY_BYTES:
            break
    return bytes(body)


async def _authorize(
    request: Request, request_id: str, message: RawMessage, body_size: int
) -> AuthorizedRequest:
    def authorize() -> AuthorizedRequest:
        # An open cursor keeps one pooled connection for these few queries.
        with connection.cursor():
            return authorize_request(request, request_id, message, body_size)

    try:
        return await run_db(authorize)
    except DatabaseError as error:
        logger.error("database unavailable", extra={"fields": {"error": str(error)}})
        unavailable = "The server's database is unavailable. Nothing was done."
        raise RequestRejected(HTTPStatus.SERVICE_UNAVAILABLE, unavailable) from None
    except Failure as failure:
        raise RequestRejected(HTTPStatus.SERVICE_UNAVAILABLE, str(failure)) from None


def _rejection_response(rejection: RequestRejected, message: RawMessage) -> Response:
    unparsed = rejection.status == HTTPStatus.BAD_REQUEST and not message.method
    code = types.PARSE_ERROR if unparsed else types.INVALID_REQUEST
    error = {"code": code, "message": str(rejection)}
    return JSONResponse(
        {"jsonrpc": "2.0", "id": None, "error": error},
        rejection.status,
        REJECTION_HEADERS.get(rejection.status),
    )


async def _hand_to_sdk(
    request: Request, authorized: AuthorizedRequest, body: bytes, message: RawMessage, send: Send
) -> None:
    scope = {**request.scope, AUTHORIZED: authorized}
    stream = message.wants_progress and "text/event-stream" in request.headers.get("accept", "")
    # We have chosen the form of the reply, so a bare POST needs no Accept header.
    MutableHeaders(scope=scope)["accept"] = "application/json, text/event-stream"
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def watch_for_disconnect() -> Message:
        while (event := await request.receive())["type"] != "http.disconnect":
            pass
        if authorized.survives_disconnect:
            # The SDK would drop a call that has not begun. Daphne ends this request by itself.
            await asyncio.Future()
        authorized.cancelled.set()
        return event

    async def replay() -> Message:
        return unread.pop() if unread else await asyncio.shield(disconnect)

    # Daphne sends no lifespan events, so the manager lives for one request.
    manager = StreamableHTTPSessionManager(
        _server,
        stateless=True,
        json_response=not stream,
        max_request_body_size=settings.MAX_BODY_BYTES,
    )
    disconnect = asyncio.create_task(watch_for_disconnect())
    try:
        async with manager.run():
            await manager.handle_request(scope, replay, send)
    finally:
        disconnect.cancel()


mcp_application = CORSMiddleware(
    _serve,
    allow_origin_regex=ALLOWED_ORIGINS,
    **settings.CONFIG.http.cors.model_dump(exclude={"allow_origins"}),
)
