"""Why a connection fails, and what to change. Each title is a heading in troubleshooting.md."""

import re
import socket
import ssl
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from clusters.connection import Connection, Sasl
from clusters.errors import ClusterError, Unreachable

UNKNOWN_HOST = "Unknown host"
REFUSED = "Connection refused"
NO_ROUTE = "Network unreachable"
NOT_REACHED = (UNKNOWN_HOST, REFUSED, NO_ROUTE)
NO_ANSWER = "No answer"

_OPENSSL_EXPIRED, _OPENSSL_WRONG_NAME = (9, 10), (62, 64)


class ConnectStep(Enum):
    """The steps of connecting, in order. The one at which a broker hangs up tells why it did."""

    TCP = auto()
    TLS = auto()
    API_VERSIONS = auto()
    LOGIN = auto()
    METADATA = auto()


class FailureCause(NamedTuple):
    title: str
    detail: str
    advice: str

    def __str__(self) -> str:
        return f"{self.title}: {self.detail}. {self.advice}"


class CannotConnect(Unreachable):
    def __init__(self, cluster: str, cause: FailureCause) -> None:
        super().__init__(cluster, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"Cannot connect to Kafka cluster {self.args[0]!r}. {self.cause}"


class SocketFailure(CannotConnect):
    """One address failed. Another broker's may work."""


class LoginRefused(CannotConnect):
    """One broker's refusal is enough: more attempts could lock the account."""


class Unsupported(ClusterError):
    """The broker is too old for the request, or has it switched off."""


MSK_NOT_INSTALLED = FailureCause(
    "No AWS token", "AWS's signer package is missing", "Install kafkamcp with its msk extra."
)


def no_aws_credentials(reason: str) -> FailureCause:
    return FailureCause(
        "No AWS token",
        f"no usable AWS credentials were found ({reason})",
        "Give the server's process an IAM role, a profile or AWS_ACCESS_KEY_ID.",
    )


def no_token(sasl: Sasl, reason: str) -> FailureCause:
    return FailureCause(
        "No OAuth token",
        f"the token endpoint gave none to client {sasl.client_id!r} ({reason})",
        "Check token_url, client_id, client_secret and scopes.",
    )


def unloadable_settings(fault: str) -> FailureCause:
    return FailureCause("Unusable settings", "a secret or certificate could not be loaded", fault)


def unusable_settings(reason: str) -> FailureCause:
    return FailureCause(
        "Unusable settings",
        f"the Kafka client refused them ({reason})",
        "Check the cluster's TLS and SASL settings.",
    )


def no_answer(addresses: str, seconds: float) -> FailureCause:
    return FailureCause(
        NO_ANSWER,
        f"{addresses} stayed silent for {seconds:g} s",
        "Check that this is a running Kafka broker, and that no firewall drops its traffic.",
    )


def advertised(broker: str, cause: FailureCause) -> FailureCause:
    return FailureCause(
        "Advertised address unreachable",
        f"the cluster answered and sent us on to broker {broker}, but {cause.detail}",
        "Use a listener whose advertised.listeners entry this server can reach, or correct it.",
    )


def no_brokers(address: str) -> FailureCause:
    return FailureCause(
        "Connection failed", f"{address} lists no live broker", "See the broker's log."
    )


def unsupported_mechanism(
    connection: Connection, address: str, offered: Sequence[str]
) -> FailureCause:
    if not offered:
        advice = "Remove the SASL settings, or use the broker's SASL port."
        return FailureCause("SASL not expected", f"{address} does not use SASL", advice)
    tried = ", ".join(entry.wire_name for entry in connection.sasl)
    detail = f"{address} offers {', '.join(offered)}, not {tried}"
    return FailureCause("Unsupported SASL mechanism", detail, "Use a mechanism that it offers.")


def rejected_login(address: str, sasl: Sasl) -> FailureCause:
    if sasl.uses_token:
        detail = f"{address} did not accept the {sasl.wire_name} token"
        advice = "Check the token's expiry, audience, scopes and extensions."
    else:
        detail = f"{address} did not accept the {sasl.wire_name} login of {sasl.user!r}"
        advice = "Check the user name and the password."
    return FailureCause("Credentials rejected", detail, advice)


def of_error(
    connection: Connection, address: str, step: ConnectStep, error: Exception, timeout: float
) -> FailureCause:
    """What an error of the socket means at one step of connecting."""
    match error:
        case TimeoutError():
            return no_answer(address, timeout)
        case socket.gaierror() | UnicodeError() if step is ConnectStep.TCP:
            advice = "Correct the broker's host name, or this server's DNS."
            return FailureCause(UNKNOWN_HOST, f"the name in {address} does not resolve", advice)
        case ConnectionRefusedError():
            advice = "Check the port, and that the broker is running."
            return FailureCause(REFUSED, f"nothing listens at {address}", advice)
        case OSError() if step is ConnectStep.TCP:
            advice = "Check the address, and this server's network or VPN."
            return FailureCause(NO_ROUTE, f"{address} has no route ({error.strerror})", advice)
        case ssl.SSLCertVerificationError():
            return _untrusted_certificate(address, error)
        case ssl.SSLError() if re.search(r"alert (bad cert|cert|unknown ca)", str(error)):
            advice = "Set a client certificate and key from an authority that the broker trusts."
            return FailureCause(
                "Client certificate refused", f"{address} requires mutual TLS", advice
            )
    # Any other alert comes from a listener that does speak TLS.
    if step is ConnectStep.TLS and "alert" not in str(error):
        advice = "Switch TLS off, or use the broker's TLS port."
        return FailureCause("TLS not expected", f"{address} hung up on the TLS handshake", advice)
    if step is ConnectStep.API_VERSIONS and not connection.tls:
        advice = "Switch TLS on, or check that the port is Kafka's."
        return FailureCause("TLS required", f"{address} hung up on a plaintext request", advice)
    if step is ConnectStep.METADATA and not connection.sasl:
        advice = "Add a SASL mechanism and its credentials."
        return FailureCause(
            "SASL required", f"{address} hung up on a request without a login", advice
        )
    # The text of any other error could quote a credential.
    reason = str(error) if isinstance(error, OSError) else type(error).__name__
    return FailureCause(
        "Connection failed", f"{address} reported {reason!r}", "See the broker's log."
    )


def _untrusted_certificate(address: str, error: ssl.SSLCertVerificationError) -> FailureCause:
    advice = "Set the cluster's CA to the authority that signed the broker's certificate."
    if error.verify_code in _OPENSSL_WRONG_NAME:
        advice = "Use a host name that the broker's certificate lists."
    elif error.verify_code in _OPENSSL_EXPIRED:
        advice = "Renew the broker's certificate, or correct this server's clock."
    detail = f"{address} failed verification ({error.verify_message.rstrip('.')})"
    return FailureCause("Untrusted certificate", detail, advice)
