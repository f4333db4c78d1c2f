"""How to reach a cluster: plain values that key client pools and cross to scan processes."""

import ssl
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

PLAIN = "plain"
SCRAM_SHA_256 = "scram-sha-256"
SCRAM_SHA_512 = "scram-sha-512"
OAUTHBEARER = "oauthbearer"
AWS_MSK_IAM = "aws-msk-iam"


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
        return (self.sasl[0].user if self.sasl else "") or "anonymous"

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl else transport
