"""A logged-in socket to one broker, for fetches.

kafka-python's own connections read four kilobytes at a time on a shared thread, and copy a response
six times. That is fine for every other request, and would double the cost of a scan.
"""

import socket
import time
from contextlib import ExitStack
from struct import Struct
from typing import Any, NamedTuple

from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from clusters.connection import Connection, Sasl
from clusters.errors import ClusterError, Denied
from clusters.kafka.client import causes
from clusters.kafka.client.clients import REQUEST_TIMEOUT
from clusters.kafka.client.kafka_python import login_settings
from clusters.kafka.client.librdkafka import CLIENT_ID
from clusters.kafka.client.pool import pool
from clusters.kafka.client.probe import accepted_sasl
from clusters.kafka.client.throttling import LONGEST_WAIT, throttle_of, throttled
from clusters.kafka.fetch.compression import MAX_BATCH_BYTES

# Shorter than the time after which a broker or a load balancer drops an idle connection.
LIFETIME = 240.0
# Of a login that the broker lets last only so long.
_USABLE_SHARE = 0.8
# A response's size and the number of its request. The versions used here have no more header.
_HEADER = Struct(">ii")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def exchange(connection: Connection, address: Address, request: Any) -> Any:
    """The response to a fetch. Raises `OSError` if the broker cannot be reached, and `Throttled`
    for as long as it asks for a pause: past a quota it sends no records.
    """
    throttle = throttle_of(connection, address)
    if throttle.active:
        raise throttled(connection, throttle.until)
    with pool.lease(connection, address, lambda: _Link(connection, address)) as link:
        reply = link.exchange(request)
    pause, now = reply.throttle_time_ms / 1000, time.monotonic()
    if pause:
        # A batch that is too large for the quota earns a pause that a smaller one need not keep.
        throttle.extend(now + min(pause, LONGEST_WAIT))
        if not reply.responses:
            raise throttled(connection, now + pause)
    return reply


class _Link:
    def __init__(self, connection: Connection, address: Address) -> None:
        self._connection, self._address = connection, address
        self._resources = ExitStack()
        self._usable_until = 0.0

    def exchange(self, request: Any) -> Any:
        if time.monotonic() >= self._usable_until:
            self._open()
        reply = self._exchange(request)
        if reply.throttle_time_ms > 1000 * LONGEST_WAIT:
            self._usable_until = 0.0
        return reply

    def close(self) -> None:
        self._resources.close()

    def _open(self) -> None:
        self.close()
        keep, began = self._resources.enter_context, time.monotonic()
        self._socket = keep(socket.create_connection(self._address, REQUEST_TIMEOUT))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls := self._connection.tls:
            context = pool.shared(self._connection, "TLS context", tls.context)
            self._socket = keep(
                context.wrap_socket(self._socket, server_hostname=self._address.host)
            )
        self._incoming = keep(self._socket.makefile("rb"))
        sasl = accepted_sasl(self._connection)
        session = self._log_in(sasl) if sasl else 0
        self._usable_until = began + min(LIFETIME, session * _USABLE_SHARE or LIFETIME)

    def _log_in(self, sasl: Sasl) -> float:
        """How many seconds the login lasts, or 0 if there is no limit."""
        settings = login_settings(self._connection, sasl)
        mechanism = get_sasl_mechanism(sasl.wire_name)(**settings)
        reply = self._exchange(SaslHandshakeRequest(mechanism=sasl.wire_name, version=1))
        while not (reply.error_code or mechanism.is_done()):
            step = SaslAuthenticateRequest(auth_bytes=mechanism.auth_bytes(), version=1)
            if not (reply := self._exchange(step)).error_code:
                mechanism.receive(reply.auth_bytes)
        if reply.error_code or not mechanism.is_authenticated():
            # Not `Unreachable`, which a reader tries again: more attempts could lock the account.
            cause = causes.rejected_login(str(self._address), sasl)
            raise Denied(str(causes.CannotConnect(self._connection.name, cause)))
        return float(reply.session_lifetime_ms / 1000)

    def _exchange(self, request: Any) -> Any:
        request.with_header(correlation_id=0, client_id=CLIENT_ID)
        self._socket.sendall(request.encode(framed=True, header=True))
        size, _ = _HEADER.unpack(self._read(_HEADER.size))
        if not 4 <= size <= MAX_BATCH_BYTES:
            raise ClusterError(
                f"The broker at {self._address} sent a batch of records that is over the limit of "
                f"{MAX_BATCH_BYTES >> 20} MiB."
            )
        return request.header.get_response_class().decode(self._read(size - 4))

    def _read(self, size: int) -> bytes:
        if len(data := self._incoming.read(size)) < size:
            raise ConnectionResetError("the broker hung up")
        return data
