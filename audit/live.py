"""The live tail: a WebSocket that sends the first page of a search whenever it changes.

Reading the table, not a channel layer, shows the rows of every process, and later changes to them.
"""

import asyncio
from contextlib import suppress
from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.contrib import auth
from django.db import DatabaseError
from django.http import HttpRequest, QueryDict
from django.http.request import split_domain_port, validate_host
from django.template.loader import render_to_string

from audit.filters import FilterForm
from audit.views import PAGE_SIZE, PERMISSION

POLL_SECONDS = 1
NOT_ALLOWED = 4403


def _in_thread(function: Any) -> Any:
    """Not on the one shared thread, where a slow search would hold up every other tail."""
    return database_sync_to_async(function, thread_sensitive=False)


class LiveTailConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    following: asyncio.Task[None] | None = None
    shown: list[tuple[int, str]] | None = None

    async def connect(self) -> None:
        self.form = FilterForm(QueryDict(self.scope["query_string"]))
        if not (self._from_our_page() and await _in_thread(self._may_begin)()):
            await self.close()
            return
        await self.accept()
        self.following = asyncio.create_task(self._follow())

    async def disconnect(self, code: int) -> None:
        if self.following:
            self.following.cancel()

    async def _follow(self) -> None:
        code = None
        # After any other ending, the page connects again.
        with suppress(DatabaseError):
            while await _in_thread(self._is_auditor)():
                if rows := await _in_thread(self._changed_rows)():
                    await self.send(rows)
                await asyncio.sleep(POLL_SECONDS)
            code = NOT_ALLOWED
        await self.close(code)

    def _from_our_page(self) -> bool:
        """Browsers send cookies with a WebSocket from any site, and from any port of this host."""
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        origin, host = headers.get(b"origin", ""), headers.get(b"host", "")
        known_host = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
        return origin == settings.PUBLIC_URL or (known_host and origin.partition("://")[2] == host)

    def _may_begin(self) -> bool:
        return self._is_auditor() and self.form.is_valid()

    def _is_auditor(self) -> bool:
        """Read afresh, so that a logout, a new password or a lost role ends the tail."""
        request = HttpRequest()
        key = self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
        return auth.get_user(request).has_perm(PERMISSION)

    def _changed_rows(self) -> str | None:
        records = self.form.search().page(PAGE_SIZE)
        shown, self.shown = self.shown, [(record.pk, record.outcome) for record in records]
        if shown == self.shown:
            return None
        return render_to_string(
            "audit/rows.html", {"records": records, "query": self.form.in_use()}
        )


tail = CookieMiddleware(LiveTailConsumer.as_asgi())
