"""Sends a fetch from the caller's thread, on a socket that it shares with no other request."""

import time
from typing import Any

from clusters.connection import Connection
from clusters.errors import Denied
from clusters.kafka.client.addresses import Address
from clusters.kafka.client.causes import LoginRefused
from clusters.kafka.client.request_queue import lease_socket
from clusters.kafka.client.throttling import LONGEST_WAIT, throttle_of, throttled


def send_fetch(connection: Connection, address: Address, request: Any) -> Any:
    """The response. Raises `OSError` or `SocketFailure` if the broker cannot be reached, and
    `Throttled` for as long as it asks for a pause: past a quota it sends no records.
    """
    throttle = throttle_of(connection, (address, "fetch"))
    if throttle.active:
        raise throttled(connection, throttle.until)
    with lease_socket(connection, address, "fetch") as socket:
        try:
            socket.ensure_open()
        except LoginRefused as error:
            # Not `Unreachable`, which a reader tries again: more attempts could lock the account.
            raise Denied(str(error)) from None
        reply = socket.exchange(request)
    pause, now = reply.throttle_time_ms / 1000, time.monotonic()
    if pause:
        # A batch that is too large for the quota earns a pause that a smaller one need not keep.
        throttle.extend(now + min(pause, LONGEST_WAIT))
        if not reply.responses:
            raise throttled(connection, now + pause)
    return reply
