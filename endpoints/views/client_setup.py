"""Shows people how to connect a client, and a new token for the only time."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from endpoints.client_snippets import endpoint_url, snippets_for
from endpoints.models import AccessToken, Endpoint


def client_setup(request: HttpRequest, endpoint: Endpoint, secret: str = "") -> dict[str, Any]:
    # Unless a proxy is in front, the address that reached this page reaches the endpoint too.
    own_origin = f"{request.scheme}://{request.get_host()}"
    origin = settings.PUBLIC_URL if settings.BEHIND_HTTPS_PROXY else own_origin
    return {
        "endpoint": endpoint,
        "url": endpoint_url(endpoint, origin),
        "snippets": snippets_for(endpoint, origin, secret),
    }


def show_new_token(
    request: HttpRequest, token: AccessToken, secret: str, back: str
) -> HttpResponse:
    """The answer to the POST itself: a redirect would need the secret kept somewhere."""
    context = {
        "title": "Your new token" if token.user == request.user else f"New token for {token.user}",
        "token": token,
        "secret": secret,
        "back": back,
        "setups": [client_setup(request, endpoint, secret) for endpoint in token.endpoints.all()],
    }
    response = render(request, "tokens/created.html", context)
    add_never_cache_headers(response)
    return response
