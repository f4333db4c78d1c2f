"""Decides whether an HTTP request may reach an endpoint, and records each refusal."""

import re
from dataclasses import replace
from fnmatch import translate
from http import HTTPStatus
from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request

from audit.models import Outcome
from clusters.errors import PolicyError
from endpoints import policy
from endpoints.mcp.raw_message import RawMessage
from endpoints.mcp.server import AuthorizedRequest
from endpoints.mcp.sessions import in_session
from endpoints.models import AccessToken, Endpoint
from endpoints.models.token import PREFIX, bearer_secret
from tools.context import Caller

# A listed origin may be a glob, such as https://*.example.com.
ALLOWED_ORIGINS = "|".join(map(translate, settings.CONFIG.http.cors.allow_origins)) or None


class RequestRejected(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def authorize_request(
    request: Request, request_id: str, message: RawMessage, body_size: int
) -> AuthorizedRequest:
    endpoint = policy.endpoint_at(request.scope["path"].removesuffix("/"))
    if endpoint is None:
        _check_host_and_origin(request)
        raise RequestRejected(HTTPStatus.NOT_FOUND, "There is no endpoint at this path.")
    if request.method != "POST":
        raise RequestRejected(HTTPStatus.METHOD_NOT_ALLOWED, "An MCP endpoint takes only POST.")
    authorization = request.headers.get("authorization", "")
    token = AccessToken.in_header(authorization)
    caller = _caller(request, request_id, token)
    try:
        _check_host_and_origin(request)
        _check_token(bearer_secret(authorization), token, endpoint)
        if body_size > settings.MAX_BODY_BYTES:
            raise RequestRejected(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The body is over {settings.MAX_BODY_BYTES} bytes (KAFKA_MCP_MAX_BODY_BYTES).",
            )
        if message.problem:
            raise RequestRejected(HTTPStatus.BAD_REQUEST, message.problem)
    except RequestRejected as rejection:
        _record(rejection, caller, endpoint, message)
        raise
    if token:
        token.note_use()
    return AuthorizedRequest(caller, policy.access_to(endpoint), _cancels_by_notification(request))


def _cancels_by_notification(request: Request) -> bool:
    """Up to 2025-11-25 a disconnect "SHOULD NOT" cancel a request; from 2026-07-28 it must.

    A 2025-03-26 client sends no version, but its session. A bare POST can only disconnect.
    """
    if version := request.headers.get("mcp-protocol-version"):
        return version in HANDSHAKE_PROTOCOL_VERSIONS
    return "mcp-session-id" in request.headers


def _caller(request: Request, request_id: str, token: AccessToken | None) -> Caller:
    host = request.headers.get("host", "")
    public = host == urlsplit(settings.PUBLIC_URL).netloc
    caller = Caller(
        remote_address=request.client.host if request.client else "",
        request_id=request_id,
        origin=settings.PUBLIC_URL if public else f"{request.scope['scheme']}://{host}",
    )
    if token:
        caller = replace(
            caller,
            user=token.user.username,
            user_id=token.user_id,
            token_name=str(token),
            token_id=token.pk,
        )
    session_id = request.headers.get("mcp-session-id")
    return in_session(caller, session_id) if session_id else caller


def _check_host_and_origin(request: Request) -> None:
    """Together these keep a web page from using a user's browser to reach us."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise RequestRejected(
            HTTPStatus.MISDIRECTED_REQUEST,
            f"The host {host[:255]!r} is not allowed. Add it to KAFKA_MCP_ALLOWED_HOSTS.",
        )
    if origin is None or origin.partition("://")[2] == host:
        return
    if not (ALLOWED_ORIGINS and re.fullmatch(ALLOWED_ORIGINS, origin)):
        raise RequestRejected(
            HTTPStatus.FORBIDDEN,
            f"The origin {origin[:255]!r} is not allowed. "
            "Add it to KAFKA_MCP_HTTP_CORS_ALLOW_ORIGINS (http.cors.allow_origins).",
        )


def _check_token(secret: str, token: AccessToken | None, endpoint: Endpoint) -> None:
    # An open endpoint may sit behind a proxy whose own bearer tokens are not for us.
    meant_for_us = secret.startswith(PREFIX) or (secret and endpoint.auth != Endpoint.Auth.NONE)
    if meant_for_us and token is None:
        raise RequestRejected(HTTPStatus.UNAUTHORIZED, "The token is not known.")
    try:
        policy.check_token(token, endpoint)
    except PolicyError as error:
        raise RequestRejected(HTTPStatus.UNAUTHORIZED, str(error)) from None


def _record(
    rejection: RequestRejected, caller: Caller, endpoint: Endpoint, message: RawMessage
) -> None:
    if message.method == "initialize":
        caller = caller.using(*message.client)
    call_audit = message.call_audit(caller)
    record = call_audit.record
    record.endpoint, record.cluster = endpoint.name, endpoint.cluster.name
    record.read_only = endpoint.only_reads
    outcome = Outcome.ERROR if rejection.status == HTTPStatus.BAD_REQUEST else Outcome.DENIED
    call_audit.record_rejection(outcome, str(rejection), caller.token_id)
