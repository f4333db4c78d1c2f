"""One fresh attempt to connect, which tells why it fails."""

import re
import socket
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from clusters.connection import Connection, Sasl
from clusters.kafka.client import causes, librdkafka
from clusters.kafka.client.causes import CannotConnect, Cause
from clusters.kafka.client.pool import dispose

STEP_SECONDS = 0.01
# Asking about no topic would list them all. This one need not exist, and is not created.
ANY_TOPIC = "kafkamcp-connection-test"
SOCKET_SECONDS = 2.0

# As in "[thrd:main]: ssl://kafka-1:9093/bootstrap: Connect to ... failed".
_LOG_LINE = re.compile(
    r"\[thrd:.*?\]: (?:\w+://)?\[?(\S+?)\]?:(\d+)/(bootstrap|\d+): (.*)", re.DOTALL
)


@dataclass
class Handshake:
    """Follows the client's debug log, the only place where it tells each broker's fate.

    A broker maps to True once it is logged in to, to a `Cause` if that failed, else to None.
    """

    connection: Connection
    sasl: Sasl | None
    seeds: dict[str, Cause | bool | None] = field(default_factory=dict)
    brokers: dict[str, Cause | bool | None] = field(default_factory=dict)
    _lines: deque[tuple[str, str]] = field(default_factory=deque)

    def run(self, timeout: float, *, every_broker: bool) -> None:
        """Return once a broker that the cluster advertises works. Else raise `CannotConnect`."""
        clients = [self._client(every_broker)]
        deadline = time.monotonic() + timeout
        try:
            while not self._settled(every_broker) and time.monotonic() < deadline:
                # While no broker is up, each such request has the client try one more of them.
                with suppress(KafkaException):
                    clients[0].list_topics(ANY_TOPIC, timeout=STEP_SECONDS)
                clients[0].poll(STEP_SECONDS)
                while self._lines:
                    self._note(*self._lines.popleft())
        finally:
            dispose(clients)
        if True not in self.brokers.values():
            raise CannotConnect(self.connection.name, self._verdict(timeout))

    @property
    def working_address(self) -> str:
        return next(name.split()[-1] for name, fate in self.brokers.items() if fate is True)

    def problems(self, timeout: float) -> list[Cause]:
        return [
            causes.advertised(name, fate or causes.no_answer(name.split()[-1], timeout))
            for name, fate in self.brokers.items()
            if fate is not True
        ]

    def log(self, level: int, template: str, facility: str, client: str, message: str) -> None:
        self._lines.append((facility, message))

    def _client(self, every_broker: bool) -> AdminClient:
        own = {"logger": self, "debug": "broker", "log_level": 7}
        own["enable.sparse.connections"] = not every_broker
        return librdkafka.make_client(self.connection, self.sasl, own)

    def _note(self, facility: str, message: str) -> None:
        if not (line := _LOG_LINE.fullmatch(message)):
            return
        host, port, node, text = line.groups()
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        seed = node == "bootstrap"
        fates, name = (self.seeds, address) if seed else (self.brokers, f"{node} at {address}")
        fates.setdefault(name, None)
        if text.endswith("-> UP") and not seed:
            fates[name] = True
        elif facility == "FAIL" and "_DESTROY" not in text and fates[name] is None:
            fates[name] = self._explain(address, text)

    def _explain(self, address: str, text: str) -> Cause | None:
        if "Failed to resolve" in text:
            return causes.unknown_host(address)
        if "state CONNECT)" not in text and "certificate verify failed" not in text:
            return causes.of_client_report(self.connection, self.sasl, address, text)
        # Python tries all of a name's addresses, and says what is wrong with a certificate.
        host, _, port = address.rpartition(":")
        host = host.strip("[]")
        try:
            with socket.create_connection((host, int(port)), SOCKET_SECONDS) as plain:
                if self.connection.tls:
                    self.connection.tls.context().wrap_socket(plain, server_hostname=host).close()
        except OSError as error:
            return causes.of_socket_error(address, error)
        return None

    def _settled(self, every_broker: bool) -> bool:
        if not self.brokers:
            return bool(self.seeds) and (all(self.seeds.values()) or bool(self._refused_login()))
        fates = self.brokers.values()
        return all(fates) or (True in fates and not every_broker)

    def _refused_login(self) -> Cause | None:
        """One broker's word on this is enough, and more attempts could lock the account."""
        titles = (causes.REJECTED_CREDENTIALS, causes.UNSUPPORTED_MECHANISM)
        return next((cause for cause in self._seed_failures() if cause.title in titles), None)

    def _seed_failures(self) -> list[Cause]:
        return [fate for fate in self.seeds.values() if isinstance(fate, Cause)]

    def _verdict(self, timeout: float) -> Cause:
        if self.brokers:
            return self.problems(timeout)[0]
        # A seed that was reached says more about the settings than one that is down.
        failures = sorted(self._seed_failures(), key=lambda cause: cause.title in causes.NOT_THERE)
        silence = causes.no_answer(", ".join(self.connection.brokers), timeout)
        return self._refused_login() or next(iter(failures), silence)
