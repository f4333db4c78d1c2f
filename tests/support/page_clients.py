"""People who visit the pages."""

from django.conf import settings
from django.test import Client
from django.test.client import ClientHandler

from tests.support.rows import add_user, unique

MARKUP = "<img src=x onerror=alert(1)>"


# Shared, because each new one lists the static files again.
_handler = ClientHandler(enforce_csrf_checks=False)


def anonymous():
    client = Client()
    client.handler = _handler
    return client


def page_client(*groups, **fields):
    """A logged-in client, with its user as `.user`."""
    return logged_in(add_user(*groups, **fields))


def logged_in(user):
    client = anonymous()
    client.force_login(user)
    client.user = user
    return client


def cookies_of(client):
    name = settings.SESSION_COOKIE_NAME
    return {name: client.cookies[name].value}


def marked(prefix):
    """A unique name with markup in it."""
    return f"{unique(prefix)}\"'>{MARKUP}"
