"""A logged-in socket to one broker. Every request to Kafka goes over one of these."""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from kafka.errors import IncompatibleBrokerVersion
from kafka.protocol.broker_version_data import BrokerVersionData
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.client import causes
from clusters.kafka.client.addresses import Address, addresses_in, known_brokers
from clusters.kafka.client.causes import CannotConnect, ConnectStep, SocketFailure
from clusters.kafka.client.login import login_for
from clusters.kafka.client.pool import pool
from clusters.kafka.client.settings import (
    CLIENT_ID,
    CONNECT_TIMEOUT,
    MAX_BATCH_BYTES,
    REQUEST_TIMEOUT,
)
from clusters.kafka.client.throttling import LONGEST_WAIT

# Shorter than the time after which a broker or a load balancer drops an idle connection.
LIFETIME = 240.0
# Of a SASL session that the broker limits. A new socket logs in again before the session ends.
_USABLE_SHARE = 0.8
# A TLS alert or an HTTP status line, read as the size of a response, is far larger.
_MAX_API_VERSIONS_BYTES = 2**20
_SIZE_BYTES = _CORRELATION_ID_BYTES = 4


class BrokerSocket:
    """For one thread at a time. After an `OSError` it must be closed."""

    def __init__(self, connection: Connection, address: Address) -> None:
        self._connection, self._address = connection, address
        self._resources = ExitStack()
        self._usable_until = 0.0
        self._in_flight: deque[Any] = deque()
        # A broker reads nothing from the socket of a client that is over a quota until then.
        self.paused_until = 0.0

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._usable_until

    def ensure_open(self) -> None:
        """Call it with no request in flight. Raises `CannotConnect`."""
        # An idle socket is readable only if the broker has closed it.
        if self.expired or self._readable.poll(0):
            self.open()

    def open(self, timeout: float = CONNECT_TIMEOUT) -> None:
        """Connect and log in. Raises `CannotConnect`."""
        login, began = login_for(self._connection), time.monotonic()
        session: float | None = None
        # A broker hangs up on a mechanism that it lacks, so another entry takes another socket.
        while session is None:
            sasl = login.choose_entry()
            self._connect(timeout)
            with self._explaining(ConnectStep.LOGIN, timeout):
                session = login.log_in(self._address, sasl, self.exchange) if sasl else 0
        self._timeout = REQUEST_TIMEOUT
        self._usable_until = began + min(LIFETIME, session * _USABLE_SHARE or LIFETIME)

    def list_brokers(self, timeout: float) -> dict[int, Address]:
        """The first request after `open`, which shows a listener that wanted a login."""
        with self._explaining(ConnectStep.METADATA, timeout):
            self.send(request := MetadataRequest(topics=[]), self.encode(request))
            return addresses_in(self.receive(timeout))

    def exchange(self, request: Any) -> Any:
        self.send(request, self.encode(request))
        return self.receive()

    def encode(self, request: Any) -> bytes:
        """Raises `Unsupported` if the broker is too old for the request."""
        if request.API_VERSION is None:
            try:
                request.API_VERSION = self._versions.api_version(request)
            except IncompatibleBrokerVersion:
                raise causes.Unsupported(
                    f"The broker at {self._address} does not support {request.name}."
                ) from None
        # Responses come in the order of their requests, so the ids need not differ.
        request.with_header(correlation_id=0, client_id=CLIENT_ID)
        return bytes(request.encode(framed=True, header=True))

    def send(self, request: Any, frame: bytes) -> None:
        self._in_flight.append(request)
        self._socket.sendall(frame)

    def receive(self, timeout: float | None = None, limit: int = MAX_BATCH_BYTES) -> Any:
        """The response to the oldest request in flight."""
        pause = max(0.0, self.paused_until - time.monotonic())
        self._socket.settimeout((timeout or self._timeout) + pause)
        size = int.from_bytes(self._read(_SIZE_BYTES))
        if not _CORRELATION_ID_BYTES <= size <= limit:
            raise _OversizedResponse(
                f"The broker at {self._address} sent a batch of records that is over the limit of "
                f"{limit >> 20} MiB."
            )
        data, request = self._read(size), self._in_flight.popleft()
        response_class = request.header.get_response_class()
        if request.flexible_version_q(request.API_VERSION):
            response = response_class.decode(data, header=True)
        else:
            # Decoding the header would copy the whole of a fetch.
            response = response_class.decode(memoryview(data)[_CORRELATION_ID_BYTES:])
        if pause := getattr(response, "throttle_time_ms", 0) / 1000:
            self.paused_until = time.monotonic() + pause
            if pause > LONGEST_WAIT:
                self._usable_until = 0.0
        return response

    def close(self) -> None:
        self._usable_until = self.paused_until = 0.0
        self._in_flight.clear()
        self._resources.close()

    def _connect(self, timeout: float) -> None:
        self.close()
        keep, self._timeout = self._resources.enter_context, timeout
        context = self._tls_context()
        with self._explaining(ConnectStep.TCP, timeout):
            self._socket = keep(socket.create_connection(self._address, timeout))
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if context:
            with self._explaining(ConnectStep.TLS, timeout):
                host = self._address.host
                self._socket = keep(context.wrap_socket(self._socket, server_hostname=host))
        self._incoming = keep(self._socket.makefile("rb"))
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        with self._explaining(ConnectStep.API_VERSIONS, timeout):
            # Under TLS 1.3 a refused certificate shows only now, in an alert that must be read.
            with suppress(OSError):
                self.send(request := ApiVersionsRequest(version=1), self.encode(request))
            rows = self.receive(limit=_MAX_API_VERSIONS_BYTES).api_keys
        versions = {row.api_key: (row.min_version, row.max_version) for row in rows}
        self._versions = BrokerVersionData(api_versions=versions)
        known_brokers(self._connection).api_versions = versions

    def _tls_context(self) -> ssl.SSLContext | None:
        tls = self._connection.tls
        try:
            return pool.shared(self._connection, "TLS context", tls.context) if tls else None
        except (ssl.SSLError, TypeError, ValueError) as error:
            cause = causes.unusable_settings(str(error))
            raise CannotConnect(self._connection.name, cause) from None

    @contextmanager
    def _explaining(self, step: ConnectStep, timeout: float) -> Iterator[None]:
        try:
            yield
        # A host name that is not legal in DNS gives the `UnicodeError`.
        except (OSError, UnicodeError, _OversizedResponse) as error:
            cause = causes.of_error(self._connection, str(self._address), step, error, timeout)
            raise SocketFailure(self._connection.name, cause) from None

    def _read(self, size: int) -> bytes:
        if len(data := self._incoming.read(size)) < size:
            raise ConnectionResetError("the broker hung up")
        return data


class _OversizedResponse(ClusterError):
    pass
