"""Makes a streamed response wait for its reader.

Daphne's `send` returns at once, so a slow reader would leave a whole export in our memory.
"""

import asyncio
from typing import Any

from daphne.server import Server


class _PushProducer:
    """Twisted pauses a producer while the socket's buffer is full."""

    def __init__(self) -> None:
        self.writable = asyncio.Event()
        self.writable.set()
        self.pauseProducing = self.writable.clear
        self.resumeProducing = self.stopProducing = self.writable.set


class BackpressureServer(Server):  # type: ignore[misc]
    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        if message["type"] != "http.response.body" or protocol.channel is None:
            await super().handle_reply(protocol, message)
            return
        more = message.get("more_body", False)
        if more and protocol.producer is None:
            protocol.registerProducer(_PushProducer(), True)
        elif not more and protocol.producer is not None:
            protocol.unregisterProducer()
        await super().handle_reply(protocol, message)
        if more:
            await protocol.producer.writable.wait()
