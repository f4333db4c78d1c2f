"""Takes requests to one broker, past reconnections and quotas, on kafka-python's event loop."""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from clusters.connection import Connection
from clusters.kafka.client.clients import REQUEST_TIMEOUT
from clusters.kafka.client.throttling import LONGEST_WAIT, Throttle, throttled

# A broker's id, or kafka-python's name for a bootstrap address.
Node = int | str

_RECONNECT_SECONDS = 2.0
_PAUSE_SECONDS = 0.02


class Retry(Enum):
    """After a connection fails. `UNTIL_SENT` is for writes, and the others for reads."""

    NEVER = auto()
    UNTIL_SENT = auto()
    # The broker may have acted on a request whose connection broke.
    UNTIL_ANSWERED = auto()


class Reply(Future[Any]):
    """Gives the response, or None if the broker is too old for the request."""

    def __init__(self, throttle: Throttle | None = None) -> None:
        super().__init__()
        self._throttle, self._began = throttle or Throttle(), time.monotonic()
        self.send_by = self._began + LONGEST_WAIT
        self.sent = False
        self._left_queue = threading.Event()
        self.add_done_callback(lambda _: self._left_queue.set())

    @property
    def throttled(self) -> bool:
        return self._throttle.until > self._began

    def note_sent(self) -> None:
        self.sent = True
        self._left_queue.set()

    def wait_until_sent(self) -> bool:
        """False if the request never will be."""
        self._left_queue.wait(LONGEST_WAIT + 1)
        return self.sent


def wait_out_quotas(replies: Iterable[Future[Any]]) -> bool:
    """Wait for the replies that a quota holds up. Says whether there were any."""
    held = [one for one in replies if isinstance(one, Reply) and one.throttled and not one.done()]
    return bool(wait(held, LONGEST_WAIT + REQUEST_TIMEOUT).done)


@dataclass
class Route:
    """One connection to one broker. Only the event loop changes it."""

    connection: Connection
    node: Node
    throttle: Throttle
    # The latest time at which the write that is under way will have ended.
    writing_until: float = 0.0

    async def send(self, manager: Any, queue: Iterable[tuple[Any, Reply]], retry: Retry) -> None:
        from kafka import errors

        began = time.monotonic()
        for request, reply in queue:
            while not reply.done():
                attempted = time.monotonic()
                try:
                    await self._attempt(manager, request, reply, write=retry is Retry.UNTIL_SENT)
                except errors.IncompatibleBrokerVersion:
                    reply.set_result(None)
                except errors.KafkaError as error:
                    give_up = max(began, self.throttle.until) + _RECONNECT_SECONDS
                    again = self._may_repeat(error, reply, retry, attempted)
                    if not again or time.monotonic() > give_up:
                        code = getattr(error, "errno", None) or KafkaError._TRANSPORT
                        reply.set_exception(KafkaException(KafkaError(code)))
                    elif isinstance(error, errors.UnknownBrokerIdError):
                        manager.cluster.request_update()
                if not reply.done():
                    await manager._net.sleep(_PAUSE_SECONDS)

    async def _attempt(self, manager: Any, request: Any, reply: Reply, *, write: bool) -> None:
        """Leaves the reply open if the request must wait."""
        link = await manager.get_connection(self.node)
        self.throttle.extend(link._throttle_time)
        if max(time.monotonic(), self.throttle.until) > reply.send_by:
            reply.set_exception(
                throttled(self.connection, self.throttle.until)
                if reply.throttled
                else KafkaException(KafkaError(KafkaError._TIMED_OUT))
            )
            return
        # Any answer may start a pause, and a request that was sent behind it would time out.
        behind_a_write = write and time.monotonic() < self.writing_until
        in_line = behind_a_write or (reply.throttled and link.in_flight_requests)
        if self.throttle.active or link.paused or in_line:
            return
        if write:
            self.writing_until = time.monotonic() + REQUEST_TIMEOUT
        reply.note_sent()
        try:
            response = await link.send_request(request)
        finally:
            self.throttle.extend(link._throttle_time)
            if write:
                self.writing_until = 0.0
        reply.set_result(response)

    def _may_repeat(self, error: Exception, reply: Reply, retry: Retry, attempted: float) -> bool:
        from kafka import errors

        unready = errors.NodeNotReadyError | errors.UnknownBrokerIdError
        disconnected = isinstance(error, unready | errors.KafkaConnectionError)
        if retry is Retry.UNTIL_SENT:
            return disconnected and not reply.sent
        # A pause that began meanwhile can make a read time out.
        return self.throttle.until > attempted or (disconnected and retry is Retry.UNTIL_ANSWERED)
