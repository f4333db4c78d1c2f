"""Sends requests to one broker on one socket, several at a time, and waits out its quotas."""

import copy
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from clusters.connection import Connection
from clusters.kafka.client.addresses import Address
from clusters.kafka.client.causes import SocketFailure
from clusters.kafka.client.pool import pool
from clusters.kafka.client.settings import REQUEST_TIMEOUT
from clusters.kafka.client.throttling import (
    LONGEST_WAIT,
    Throttle,
    throttle_of,
    throttled,
)

if TYPE_CHECKING:
    from clusters.kafka.client.broker_socket import BrokerSocket

# Few enough for the socket's buffers. A broker reads no further while its response is unread.
_MAX_PIPELINED_BYTES = 64 * 2**10
_THREAD_IDLE_SECONDS = 5.0


class PendingRequest(Future[Any]):
    """Gives the response. A write is sent at most once, and a read again if its socket breaks."""

    def __init__(self, request: Any, throttle: Throttle, *, write: bool) -> None:
        super().__init__()
        # Encoding fixes a request's version, and it may also go to a broker of another version.
        self.request, self.write = copy.copy(request), write
        self.sent = self.retried = self._withdrawn = False
        self.size = 0
        self._throttle, self._began = throttle, time.monotonic()
        self._left_queue = threading.Event()
        self._lock = threading.Lock()

    @property
    def throttled(self) -> bool:
        return self._throttle.until > self._began

    @property
    def overdue(self) -> bool:
        return max(time.monotonic(), self._throttle.until) > self._began + LONGEST_WAIT

    @property
    def may_pipeline(self) -> bool:
        # Under a quota any response may start a pause, and the requests behind it would time out.
        return not (self.write or self.retried or self.throttled)

    def mark_sent(self) -> bool:
        """False if the caller has been told that the request was not sent."""
        with self._lock:
            self.sent = not self._withdrawn
        self._left_queue.set()
        return self.sent

    def set_exception(self, exception: BaseException | None) -> None:
        super().set_exception(exception)
        self._left_queue.set()

    def wait_until_sent(self) -> bool:
        """False if the request never will be."""
        self._left_queue.wait(LONGEST_WAIT + 1)
        with self._lock:
            self._withdrawn = not self.sent
            return self.sent


class RequestQueue:
    """Has a thread while it has requests, so a silent broker holds up only its own."""

    def __init__(self, connection: Connection, address: Address, purpose: str) -> None:
        self._connection, self._address, self._purpose = connection, address, purpose
        self._throttle = throttle_of(connection, (address, purpose))
        self._waiting: deque[PendingRequest] = deque()
        self._in_flight: deque[PendingRequest] = deque()
        self._added = threading.Condition()
        self._has_thread = False

    def send(self, request: Any, *, write: bool = False) -> PendingRequest:
        pending = PendingRequest(request, self._throttle, write=write)
        with self._added:
            if not self._has_thread:
                threading.Thread(target=self._run, name="kafka-requests", daemon=True).start()
                self._has_thread = True
            self._waiting.append(pending)
            self._added.notify()
        return pending

    def _run(self) -> None:
        while self._wait_for_request():
            try:
                with lease_socket(self._connection, self._address, self._purpose) as socket:
                    while self._waiting or self._in_flight:
                        if not (self._waiting and self._send_next(socket)):
                            self._receive_next(socket)
            except Exception as error:  # It is raised again in the threads that wait.
                self._fail(error)

    def _wait_for_request(self) -> bool:
        with self._added:
            self._has_thread = bool(
                self._added.wait_for(lambda: self._waiting, _THREAD_IDLE_SECONDS)
            )
            return self._has_thread

    def _send_next(self, socket: "BrokerSocket") -> bool:
        """Send or fail the first request that waits. False if a response must be read first."""
        pending, ahead = self._waiting[0], self._in_flight
        if ahead and (socket.expired or not (pending.may_pipeline and ahead[-1].may_pipeline)):
            return False
        if not ahead and not pending.overdue:
            if self._throttle.active:
                time.sleep(max(0.0, self._throttle.until - time.monotonic()))
            socket.ensure_open()
        if pending.overdue:
            quota = throttled(self._connection, self._throttle.until)
            self._waiting.popleft().set_exception(quota if pending.throttled else TimeoutError())
            return True
        try:
            frame = socket.encode(pending.request)
        except Exception as error:  # One request that cannot be encoded must not fail the others.
            self._waiting.popleft().set_exception(error)
            return True
        pending.size = len(frame)
        if ahead and pending.size + sum(one.size for one in ahead) > _MAX_PIPELINED_BYTES:
            return False
        self._waiting.popleft()
        if pending.mark_sent():
            ahead.append(pending)
            socket.send(pending.request, frame)
        return True

    def _receive_next(self, socket: "BrokerSocket") -> None:
        response = socket.receive()
        if socket.paused_until:
            self._throttle.extend(socket.paused_until)
        self._in_flight.popleft().set_result(response)
        if self._in_flight and self._throttle.until > time.monotonic() + LONGEST_WAIT:
            raise throttled(self._connection, self._throttle.until)

    def _fail(self, error: Exception) -> None:
        # With nothing in flight it was connecting that failed, as it would for all that wait.
        if not self._in_flight:
            while self._waiting:
                self._waiting.popleft().set_exception(error)
        broken = isinstance(error, OSError) and not isinstance(error, TimeoutError)
        while self._in_flight:
            pending = self._in_flight.pop()
            if broken and not (pending.write or pending.retried):
                pending.retried = True
                self._waiting.appendleft(pending)
            else:
                pending.set_exception(error)


def queue_for(connection: Connection, address: Address, purpose: str = "") -> RequestQueue:
    """A broker serves a socket's requests in turn, so slow kinds have a `purpose` of their own."""
    return pool.shared(
        connection, ("queue", address, purpose), lambda: RequestQueue(connection, address, purpose)
    )


def lease_socket(
    connection: Connection, address: Address, purpose: str = ""
) -> AbstractContextManager["BrokerSocket"]:
    # kafka-python is slow to import.
    from clusters.kafka.client.broker_socket import BrokerSocket

    return pool.lease(connection, (address, purpose), lambda: BrokerSocket(connection, address))


def wait_out_quotas(futures: Iterable[Future[Any]]) -> bool:
    """Wait for the requests that a quota delays. Says whether any of them ended."""
    delayed = [
        one
        for one in futures
        if isinstance(one, PendingRequest) and one.throttled and not one.done()
    ]
    return bool(wait(delayed, LONGEST_WAIT + REQUEST_TIMEOUT).done)


def first_answered(futures: Iterable[Future[Any]], seconds: float) -> Future[Any] | None:
    """The first to get a broker's answer, be it a refusal. None if all fail, or time runs out."""
    waiting, deadline = set(futures), time.monotonic() + seconds
    while waiting:
        done, waiting = wait(waiting, deadline - time.monotonic(), FIRST_COMPLETED)
        if not done and not wait_out_quotas(waiting):
            break
        for future in done:
            if not isinstance(future.exception(), OSError | SocketFailure):
                return future
    return None
