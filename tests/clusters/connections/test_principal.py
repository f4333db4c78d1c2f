"""Errors, audit records and headers name the principal that Kafka sees, or none."""

import pytest
from confluent_kafka import KafkaError

from audit.models import AuditRecord
from clusters.connection import Connection, Sasl, Tls
from clusters.kafka.client.responses import RequiredPermission, explain
from tests.support.agent import CallFailed
from tests.support.identity_provider import (
    CLIENT_ID,
    CLIENT_SECRET,
    IdentityProvider,
    unsigned_token,
)
from tests.support.rows import add_cluster
from tests.support.topics import Topics
from tests.support.waiting import wait_until


def written_by(secured, agent):
    """The principal in a new record's header, and in its audit record."""
    topics = Topics(secured.brokers)
    topic = topics.create()
    agent.call("list_topics")
    agent.one("produce_message", confirm=True, topic=topic, value="x")
    [record] = topics.read(topic)
    rows = AuditRecord.objects.filter(endpoint=agent.endpoint.name, action="produce_message")
    header = dict(record.headers())["kafka-mcp-produced-by-principal"]
    return {header.decode(), wait_until(rows.first).principal}


def test_a_certificate_is_named_by_its_subject(secured, connect):
    tls = secured.authority.issue("admin")
    pems = {"tls_ca": tls.ca, "tls_certificate": tls.certificate, "tls_key": tls.key}
    cluster = add_cluster(secured.address(listener="MTLS"), tls_enabled=True, **pems)
    [name] = written_by(secured, agent := connect(cluster))
    assert name.startswith("CN=admin,OU=")
    config = agent.call("server_config")
    assert (config["authentication"], config["principal"]) == ("mtls", name)


def test_a_fetched_token_is_named_by_its_subject(secured, connect):
    cluster = add_cluster(secured.address(listener="SASL"))
    with IdentityProvider() as provider:
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        cluster.sasl_entries.create(mechanism="oauthbearer", token_url=provider.url, **client)
        assert written_by(secured, connect(cluster)) == {"admin"}


def test_of_several_entries_the_accepted_one_is_named(secured, connect):
    address = secured.address(listener="SCRAMTLS")
    cluster = add_cluster(address, tls_enabled=True, tls_ca=secured.authority.pem)
    login = {"user": "admin", "password": secured.password("admin")}
    cluster.sasl_entries.create(position=1, mechanism="plain", user="nobody", password="wrong")
    cluster.sasl_entries.create(position=2, mechanism="scram-sha-512", **login)
    assert written_by(secured, connect(cluster)) == {"admin"}


def test_a_refusal_names_the_subject_of_a_static_token(secured, connect):
    user, cluster = secured.new_user(), add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="oauthbearer", token=unsigned_token(user))
    with pytest.raises(CallFailed, match=rf"principal \({user}\) lacks DESCRIBE"):
        connect(cluster).call("list_acls")


@pytest.mark.parametrize(
    "settings",
    [
        {"sasl": (Sasl("aws-msk-iam", region="eu-west-1"),)},
        {"sasl": (Sasl("oauthbearer", token="opaque"),)},
        {"sasl": (Sasl("oauthbearer", token="a.W10.c"),)},
        {"sasl": (Sasl("oauthbearer", token=unsigned_token(subject="a\0b")),)},
        {"sasl": (Sasl("plain", "one"), Sasl("scram-sha-512", "another"))},
        {"tls": Tls(certificate="damaged")},
        {"fault": "A variable is not set."},
    ],
)
def test_a_principal_that_is_not_known_has_no_name(settings):
    connection = Connection("prod", ("kafka:9092",), **settings)
    refused = KafkaError(KafkaError.CLUSTER_AUTHORIZATION_FAILED)
    assert connection.principal == ""
    assert "this server's principal lacks" in str(
        explain(connection, refused, RequiredPermission("ALTER"))
    )


def test_a_client_without_credentials_is_anonymous():
    assert Connection("prod", ("kafka:9092",), Tls()).principal == "anonymous"
