"""For views: the permission check of a page, and the audit fields of a request."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_required, permission_required
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

View = Callable[..., HttpResponseBase]


def read_only_page(permission: str) -> Callable[[View], View]:
    """Guards a page that changes nothing. Anonymous users log in; other roles get 403."""
    permitted = permission_required(permission, raise_exception=True)
    return lambda view: never_cache(login_required(permitted(require_safe(view))))


def request_audit_fields(request: HttpRequest) -> dict[str, Any]:
    """Who did something on a page, as fields of an audit record."""
    return {
        "user": request.user.get_username(),
        "remote_address": request.META.get("REMOTE_ADDR", ""),
        "request_id": request.headers.get("X-Request-Id", ""),
    }
