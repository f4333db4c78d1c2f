"""Why a connection fails, and what to change. Each title is a heading in troubleshooting.md."""

import re
import ssl
from typing import NamedTuple

from clusters.connection import Connection, Sasl
from clusters.errors import Unreachable

UNKNOWN_HOST = "Unknown host"
REFUSED = "Connection refused"
NO_ROUTE = "Network unreachable"
NOT_THERE = (UNKNOWN_HOST, REFUSED, NO_ROUTE)
UNSUPPORTED_MECHANISM = "Unsupported SASL mechanism"
REJECTED_CREDENTIALS = "Credentials rejected"

_OPENSSL_EXPIRED, _OPENSSL_WRONG_NAME = (9, 10), (62, 64)


class Cause(NamedTuple):
    title: str
    detail: str
    advice: str

    def __str__(self) -> str:
        return f"{self.title}: {self.detail}. {self.advice}"


class CannotConnect(Unreachable):
    def __init__(self, cluster: str, cause: Cause) -> None:
        super().__init__(cluster, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"Cannot connect to Kafka cluster {self.args[0]!r}. {self.cause}"


MSK_NOT_INSTALLED = Cause(
    "No AWS token", "AWS's signer package is missing", "Install kafkamcp with its msk extra."
)


def no_aws_credentials(reason: str) -> Cause:
    return Cause(
        "No AWS token",
        f"no usable AWS credentials were found ({reason})",
        "Give the server's process an IAM role, a profile or AWS_ACCESS_KEY_ID.",
    )


def no_token(sasl: Sasl, reason: str) -> Cause:
    return Cause(
        "No OAuth token",
        f"the token endpoint gave none to client {sasl.client_id!r} ({reason})",
        "Check token_url, client_id, client_secret and scopes.",
    )


def unloadable_settings(fault: str) -> Cause:
    return Cause("Unusable settings", "a secret or certificate could not be loaded", fault)


def unusable_settings(reason: str) -> Cause:
    return Cause(
        "Unusable settings",
        f"the Kafka client refused them ({reason})",
        "Check the cluster's TLS and SASL settings.",
    )


def no_answer(addresses: str, seconds: float) -> Cause:
    return Cause(
        "No answer",
        f"{addresses} stayed silent for {seconds:g} s",
        "Check that this is a running Kafka broker, and that no firewall drops its traffic.",
    )


def advertised(broker: str, cause: Cause) -> Cause:
    return Cause(
        "Advertised address unreachable",
        f"the cluster answered and sent us on to broker {broker}, but {cause.detail}",
        "Use a listener whose advertised.listeners entry this server can reach, or correct it.",
    )


def of_socket_error(address: str, error: OSError) -> Cause | None:
    """What an attempt at TCP and TLS shows, if that is enough to tell."""
    match error:
        case ssl.SSLCertVerificationError(verify_code=code):
            advice = "Set the cluster's CA to the authority that signed the broker's certificate."
            if code in _OPENSSL_WRONG_NAME:
                advice = "Use a host name that the broker's certificate lists."
            elif code in _OPENSSL_EXPIRED:
                advice = "Renew the broker's certificate, or correct this server's clock."
            detail = f"{address} failed verification ({error.verify_message.rstrip('.')})"
            return Cause("Untrusted certificate", detail, advice)
        case ssl.SSLError() | ConnectionResetError() | TimeoutError():
            return None
        case ConnectionRefusedError():
            advice = "Check the port, and that the broker is running."
            return Cause(REFUSED, f"nothing listens at {address}", advice)
    advice = "Check the address, and this server's network or VPN."
    return Cause(NO_ROUTE, f"{address} has no route ({error.strerror})", advice)


def unknown_host(address: str) -> Cause:
    advice = "Correct the broker's host name, or this server's DNS."
    return Cause(UNKNOWN_HOST, f"the name in {address} does not resolve", advice)


def rejected_login(address: str, sasl: Sasl) -> Cause:
    if sasl.uses_token:
        detail = f"{address} did not accept the {sasl.wire_name} token"
        advice = "Check the token's expiry, audience, scopes and extensions."
    else:
        detail = f"{address} did not accept the {sasl.wire_name} login of {sasl.user!r}"
        advice = "Check the user name and the password."
    return Cause(REJECTED_CREDENTIALS, detail, advice)


def of_client_report(connection: Connection, sasl: Sasl | None, address: str, text: str) -> Cause:
    """What librdkafka's account of a failed connection means."""
    if offer := re.search(r"supported mechanisms: ([\w,-]*)", text):
        if not offer[1]:
            advice = "Remove the SASL settings, or use the broker's SASL port."
            return Cause("SASL not expected", f"{address} does not use SASL", advice)
        tried = ", ".join(entry.wire_name for entry in connection.sasl)
        detail = f"{address} offers {offer[1].replace(',', ', ')}, not {tried}"
        return Cause(UNSUPPORTED_MECHANISM, detail, "Use a mechanism that it offers.")
    if sasl and "SASL authentication error" in text and "_AUTHENTICATION" in text:
        return rejected_login(address, sasl)
    if re.search(r"alert (bad cert|cert|unknown ca)", text):
        advice = "Set a client certificate and key from an authority that the broker trusts."
        return Cause("Client certificate refused", f"{address} requires mutual TLS", advice)
    hung_up = re.search(r"Disconnected|reset by peer|Invalid response size|wrong version", text)
    if hung_up and "state SSL_HANDSHAKE" in text:
        advice = "Switch TLS off, or use the broker's TLS port."
        return Cause("TLS not expected", f"{address} hung up on the TLS handshake", advice)
    if hung_up and "state APIVERSION_QUERY" in text and not connection.tls:
        advice = "Switch TLS on, or check that the port is Kafka's."
        return Cause("TLS required", f"{address} hung up on a plaintext request", advice)
    if hung_up and "state UP" in text and not sasl:
        advice = "Add a SASL mechanism and its credentials."
        return Cause("SASL required", f"{address} hung up on a request without a login", advice)
    reason = text.partition(" (after ")[0]
    return Cause("Connection failed", f"{address} reported {reason!r}", "See the broker's log.")
