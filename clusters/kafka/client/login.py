"""SASL: which entry to log in with, and the exchange with the broker."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from kafka.net.sasl import get_sasl_mechanism
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from clusters.connection import PLAIN, Connection, Sasl
from clusters.kafka.client import causes
from clusters.kafka.client.addresses import Address
from clusters.kafka.client.causes import CannotConnect, FailureCause, LoginRefused
from clusters.kafka.client.pool import pool
from clusters.kafka.client.tokens import token_source
from clusters.principals import token_subject

# For so long after a refusal no broker is sent the credentials: attempts could lock the account.
REFUSAL_SECONDS = 2.0

# Its debug lines hold parts of SASL exchanges.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


class Login:
    """What all of a connection's sockets share about logging in."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # The first of the entries whose mechanism the brokers offer, as far as is known.
        self.entry = next(iter(connection.sasl), None)
        self._accepted = False
        self._first_login = threading.Lock()
        self._refusal: FailureCause | None = None
        self._refused_until = 0.0

    def choose_entry(self) -> Sasl | None:
        """Raises `CannotConnect` if connecting would be of no use."""
        if fault := self._connection.fault:
            raise CannotConnect(self._connection.name, causes.unloadable_settings(fault))
        self._check_refusal()
        if (entry := self.entry) and entry.uses_token:
            token_source(self._connection, entry).current()
        return entry

    def log_in(self, address: Address, sasl: Sasl, exchange: Callable[[Any], Any]) -> float | None:
        """The seconds that the session lasts, 0 for no limit, or None to try `entry` instead."""
        offer = exchange(SaslHandshakeRequest(mechanism=sasl.wire_name, version=1))
        if offer.error_code:
            usable = [one for one in self._connection.sasl if one.wire_name in offer.mechanisms]
            if not usable or sasl in usable:
                cause = causes.unsupported_mechanism(
                    self._connection, str(address), offer.mechanisms
                )
                raise LoginRefused(self._connection.name, cause)
            self.entry = usable[0]
            return None
        # Until the credentials are known to be good, one socket at a time tries them.
        with nullcontext() if self._accepted else self._first_login:
            self._check_refusal()
            return self._authenticate(address, sasl, exchange)

    def _authenticate(self, address: Address, sasl: Sasl, exchange: Callable[[Any], Any]) -> float:
        token = token_source(self._connection, sasl).current().value if sasl.uses_token else ""
        mechanism = _mechanism(sasl, token)
        while not mechanism.is_done():
            step = SaslAuthenticateRequest(auth_bytes=mechanism.auth_bytes(), max_version=1)
            if (reply := exchange(step)).error_code:
                break
            try:
                mechanism.receive(reply.auth_bytes)
            except ValueError:  # Under SCRAM, the broker did not prove that it knows the password.
                break
        self._accepted = mechanism.is_authenticated()
        if not self._accepted:
            self._refusal = causes.rejected_login(str(address), sasl)
            self._refused_until = time.monotonic() + REFUSAL_SECONDS
            raise LoginRefused(self._connection.name, self._refusal)
        self._connection.note_login(token_subject(token) if sasl.uses_token else sasl.user)
        return float(reply.session_lifetime_ms / 1000)

    def _check_refusal(self) -> None:
        if self._refusal and time.monotonic() < self._refused_until:
            raise LoginRefused(self._connection.name, self._refusal)


def login_for(connection: Connection) -> Login:
    return pool.shared(connection, "login", lambda: Login(connection))


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, token: str, extensions: dict[str, str]) -> None:
        self._token, self._extensions = token, extensions

    def token(self) -> str:
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions


def _mechanism(sasl: Sasl, token: str) -> Any:
    mechanism_class = get_sasl_mechanism(sasl.wire_name)
    if sasl.uses_token:
        provider = _TokenProvider(token, dict(sasl.extensions))
        return mechanism_class(sasl_oauth_token_provider=provider)
    # kafka-python leaves out the escaping that SCRAM asks for (RFC 5802, section 5.1).
    escaped = sasl.user.replace("=", "=3D").replace(",", "=2C")
    return mechanism_class(
        sasl_mechanism=sasl.wire_name,
        sasl_plain_username=sasl.user if sasl.mechanism == PLAIN else escaped,
        sasl_plain_password=sasl.password,
    )
