"""Streams an export to its owner or to an operator, and audits every attempt."""

from collections.abc import AsyncIterator
from typing import IO, Any
from uuid import UUID

from asgiref.sync import sync_to_async
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import path
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from audit.models import AuditRecord, Kind, Outcome
from audit.rate_limit import record_refusal
from audit.recorder import record_event
from audit.view_helpers import request_audit_fields
from clusters.errors import OutOfScope, PolicyError
from endpoints import policy
from endpoints.jobs import exports
from endpoints.jobs.models import ANONYMOUS, Export
from endpoints.models import AccessToken, Endpoint

NO_EXPORT = "There is no such export. It may have expired."


@require_GET
@never_cache
def download(request: HttpRequest, export_id: UUID, name: str) -> HttpResponseBase:
    current = Export.objects.filter(size__isnull=False, expires_at__gt=timezone.now())
    export = current.filter(pk=export_id, name=name).first()
    if export is None or not exports.storage().exists(export.name):
        return _plain(NO_EXPORT, status=404)
    token = AccessToken.in_header(request.headers.get("Authorization", ""))
    facts, subjects = _facts(request, token, export), [("topic", export.topic)]
    try:
        _check(request, token, export)
    except (PolicyError, OutOfScope) as refusal:
        record = AuditRecord(outcome=Outcome.DENIED, error=str(refusal), **facts)
        record_refusal(record, record.user, subjects)
        if isinstance(refusal, OutOfScope):
            return _plain(NO_EXPORT, status=404)
        if token or request.user.is_authenticated:
            return _plain(str(refusal), status=403)
        return _plain(str(refusal), status=401, headers={"WWW-Authenticate": "Bearer"})
    record_event(subjects=subjects, **facts)
    return StreamingHttpResponse(
        _stream(exports.storage().open(export.name)),
        content_type="application/octet-stream",
        headers={
            "Content-Length": str(export.size),
            "Content-Disposition": content_disposition_header(True, export.name) or "",
        },
    )


def _check(request: HttpRequest, token: AccessToken | None, export: Export) -> None:
    # An agent may hold an operator's token, so only their login opens everyone's exports.
    if not token and request.user.has_perm("scans.view_export"):
        return
    user = token.user if token else request.user
    if export.owner not in (ANONYMOUS, f"user:{user.pk}"):
        raise PolicyError(
            "An export is only for its owner's token or login, or an operator's login. "
            "Send Authorization: Bearer <token>, or log in first."
        )
    endpoint = export.endpoint
    if endpoint is None:
        raise PolicyError("The endpoint no longer exists.")
    if export.owner == ANONYMOUS and endpoint.auth != Endpoint.Auth.NONE:
        raise PolicyError("This export was made without a token, which its endpoint now needs.")
    if token:
        policy.check_token(token, endpoint)
    elif isinstance(user, User):
        policy.check_person(user, endpoint)
    access = policy.access_to(endpoint)
    access.cluster.scope.check("topic", export.topic)
    exports.check_allowed(access)
    if not export.has_current_masks(access):
        raise PolicyError("The topic's masks have changed since this export. Make it again.")


def _facts(request: HttpRequest, token: AccessToken | None, export: Export) -> dict[str, Any]:
    return {
        "kind": Kind.DOWNLOAD,
        "action": "export download",
        "endpoint": export.endpoint_name,
        "cluster": export.cluster_name,
        "targets": f"{export.topic}: {export.name}",
        "details": {"owner": export.user_name, "messages": export.messages, "bytes": export.size},
        **request_audit_fields(request),
        **({"user": token.user.get_username(), "token": str(token)} if token else {}),
    }


async def _stream(file: IO[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a file or any other plain iterator into memory whole."""
    with file:
        while chunk := await sync_to_async(file.read, thread_sensitive=False)(exports.CHUNK_BYTES):
            yield chunk


def _plain(text: str, *, status: int, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain; charset=utf-8", status, headers=headers)


urlpatterns = [path("<uuid:export_id>/<str:name>", download, name="download_export")]
