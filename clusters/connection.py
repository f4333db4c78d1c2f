"""How to reach a cluster: plain values that key client pools and cross to scan processes."""

import ssl
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from clusters.principals import certificate_subject, token_subject

PLAIN = "plain"
SCRAM_SHA_256 = "scram-sha-256"
SCRAM_SHA_512 = "scram-sha-512"
OAUTHBEARER = "oauthbearer"
AWS_MSK_IAM = "aws-msk-iam"

# Who this process last logged in as, by the connection's hash so that no old secret is kept.
_logins: dict[int, str] = {}


@dataclass(frozen=True)
class Tls:
    """PEM text. The CA is trusted in addition to the system's roots."""

    ca: str = ""
    certificate: str = ""
    key: str = field(default="", repr=False)

    def context(self) -> ssl.SSLContext:
        """The same settings for clients written in Python. Raises `ssl.SSLError` on bad PEM."""
        context = ssl.create_default_context()
        # librdkafka accepts a private CA that lacks the extensions that strict mode asks for.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.ca:
            context.load_verify_locations(cadata=self.ca)
        if self.certificate:
            # The ssl module reads a key only from a file.
            with tempfile.TemporaryDirectory() as private:
                chain = Path(private, "client.pem")
                chain.write_text(f"{self.certificate}\n{self.key}")
                context.load_cert_chain(chain, password="")
        return context


@dataclass(frozen=True)
class Sasl:
    mechanism: str
    user: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    token_url: str = ""
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    scopes: tuple[str, ...] = ()
    extensions: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    timeout: float = 10.0
    region: str = ""

    @property
    def uses_token(self) -> bool:
        return self.mechanism in (OAUTHBEARER, AWS_MSK_IAM)

    @property
    def principal(self) -> str:
        return token_subject(self.token) if self.uses_token else self.user

    @property
    def wire_name(self) -> str:
        """The mechanism as a broker spells it."""
        return (OAUTHBEARER if self.uses_token else self.mechanism).upper()


@dataclass(frozen=True)
class Connection:
    name: str
    brokers: tuple[str, ...]
    tls: Tls | None = None
    sasl: tuple[Sasl, ...] = ()
    # Why the settings could not be loaded, such as an unset variable. No client is made then.
    fault: str = ""

    @property
    def principal(self) -> str:
        """The Kafka principal that this server logs in as, or "" if that is not known."""
        if self.fault:
            return ""
        if self.sasl:
            # Only a login shows which entry the brokers take, and whom a fetched token names.
            names = {sasl.principal for sasl in self.sasl}
            return _logins.get(hash(self), names.pop() if len(names) == 1 else "")
        if self.tls and self.tls.certificate:
            return certificate_subject(self.tls.certificate)
        return "anonymous"

    @property
    def principal_text(self) -> str:
        """The principal as the subject of a sentence."""
        return "this server's principal" + (f" ({self.principal})" if self.principal else "")

    def note_login(self, principal: str) -> None:
        _logins[hash(self)] = principal

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl else transport
