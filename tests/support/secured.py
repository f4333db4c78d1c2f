"""One broker with every kind of listener, and an authorizer that denies by default."""

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from clusters.connection import PLAIN, Connection, Sasl
from kafkamcp.sandbox import Sandbox
from kafkamcp.sandbox.ports import HOST, free_port
from tests.support.certificates import Authority
from tests.support.waiting import wait_until

SUPERUSER = "admin"
USERS = (SUPERUSER, *(f"user{number}" for number in range(1, 101)))
LISTENERS = {
    "TLS": "SSL",
    "MTLS": "SSL",
    "SASL": "SASL_PLAINTEXT",  # PLAIN, both SCRAMs, and OAUTHBEARER with unsigned JWTs
    "SCRAMTLS": "SASL_SSL",  # SCRAM-SHA-512 alone
    "HIDDEN": "PLAINTEXT",  # advertises a port where nothing listens
}
LOGIN = "org.apache.kafka.common.security"


class Secured(Sandbox):
    """`brokers` is the plaintext listener, where everyone is a superuser."""

    def __init__(self):
        self.authority = Authority()
        self.hidden_address = f"{HOST}:{free_port()}"
        self._unused_users = iter(USERS[1:])
        super().__init__(
            listeners=LISTENERS,
            advertised={"HIDDEN": self.hidden_address},
            broker_config=self._security(),
        )

    def __enter__(self):
        super().__enter__()
        self.admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            credential = UserScramCredentialUpsertion(
                SUPERUSER, ScramCredentialInfo(mechanism, 4096), self.password(SUPERUSER).encode()
            )
            self.admin.alter_user_scram_credentials([credential])[SUPERUSER].result()
        return self

    @staticmethod
    def password(user):
        return f"{user}-marker-password"

    def new_user(self):
        """A PLAIN user whom no test has had, and who may do nothing yet."""
        return next(self._unused_users)

    def connection(self, user=SUPERUSER, name="secured"):
        sasl = Sasl(PLAIN, user, self.password(user))
        return Connection(name, (self.address(listener="SASL"),), sasl=(sasl,))

    def cluster_config(self, user=SUPERUSER):
        """The same connection, as a config file's `clusters.<name>`."""
        plain = {"enabled": True, "user": user, "pass": self.password(user)}
        return {"brokers": self.address(listener="SASL"), "security": {"sasl": [{"plain": plain}]}}

    def allow(self, user, operation, resource, name, pattern="LITERAL", permission="ALLOW"):
        """Add an ACL, such as ("user1", "READ", "TOPIC", "orders"), and wait until it holds."""
        acl = (resource, name, pattern, f"User:{user}", "*", operation, permission)
        for created in self.admin.create_acls([AclBinding(*acl)]).values():
            created.result()
        wait_until(lambda: self.admin.describe_acls(AclBindingFilter(*acl)).result())

    def deny(self, user, operation, resource, name, pattern="LITERAL"):
        self.allow(user, operation, resource, name, pattern, "DENY")

    def _security(self):
        server = self.authority.issue(HOST)
        passwords = " ".join(f'user_{user}="{self.password(user)}"' for user in USERS)
        scram = f"{LOGIN}.scram.ScramLoginModule required;"
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{SUPERUSER}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": server.key,
            "ssl.keystore.certificate.chain": server.certificate,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.certificates": server.ca,
            "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]*).*$/$1/",
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            # With this set, a session ends when its token does.
            "listener.name.sasl.oauthbearer.connections.max.reauth.ms": "3600000",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f"{LOGIN}.plain.PlainLoginModule required {passwords};"
            ),
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.sasl.oauthbearer.sasl.jaas.config": (
                f"{LOGIN}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            "listener.name.scramtls.sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.scramtls.scram-sha-512.sasl.jaas.config": scram,
        }
