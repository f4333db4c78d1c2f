"""Runs the ASGI application under Daphne, and lets calls in flight end before it stops."""

import asyncio
import signal
from collections.abc import Callable

from daphne import http_protocol
from daphne.endpoints import build_endpoint_description_strings
from daphne.server import twisted_loop
from django.conf import settings
from django.core.management import CommandError

from clusters.scan.pool import pool
from endpoints.catalogue import all_tools
from endpoints.mcp.threads import running_calls
from kafkamcp.asgi import application
from kafkamcp.backpressure import BackpressureServer
from kafkamcp.worker import embedded_worker


class BoundedRequest(http_protocol.WebRequest):  # type: ignore[misc]
    """Daphne spools a whole body to disk first. Keep only enough to see that it is too big."""

    def handleContentChunk(self, data: bytes) -> None:
        if self.content.tell() <= settings.MAX_BODY_BYTES:
            super().handleContentChunk(data)

    def handle_exception(self, exception: Exception) -> None:
        """Once a response has begun, only a broken connection tells that it is not whole."""
        if not self._response_started:
            super().handle_exception(exception)
        elif not self.finished:
            self.transport.abortConnection()


def serve(on_ready: Callable[[], None]) -> None:
    """Block until SIGINT or SIGTERM."""
    http_protocol.WebRequest = BoundedRequest
    [address] = build_endpoint_description_strings(host=settings.HTTP_HOST, port=settings.HTTP_PORT)
    proxied = settings.BEHIND_HTTPS_PROXY
    server = BackpressureServer(
        application,
        # Past Twisted's own backlog of 50, a burst of clients waits seconds for TCP to try again.
        [f"{address}:backlog=1024"],
        signal_handlers=False,
        request_buffer_size=2**16,
        proxy_forwarded_address_header="X-Forwarded-For" if proxied else None,
        proxy_forwarded_proto_header="X-Forwarded-Proto" if proxied else None,
        ready_callable=on_ready,
        server_name="",
    )

    async def stop() -> None:
        await running_calls.drain()
        server.stop()

    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(
            stop_signal, lambda *_: asyncio.run_coroutine_threadsafe(stop(), twisted_loop)
        )
    all_tools()
    pool.warm_up()
    with embedded_worker():
        server.run()
    if not server.listening_addresses:
        raise CommandError(
            f"Cannot listen on {settings.HTTP_HOST}:{settings.HTTP_PORT}. "
            "Choose another address with KAFKA_MCP_HTTP_ADDRESS."
        )
