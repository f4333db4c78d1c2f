from django.http import HttpRequest


def visitor_fields(request: HttpRequest) -> dict[str, str]:
    """Who did something on a page, as fields of an audit record."""
    return {
        "user": request.user.get_username(),
        "remote_address": request.META.get("REMOTE_ADDR", ""),
        "request_id": request.headers.get("X-Request-Id", ""),
    }
