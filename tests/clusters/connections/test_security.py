"""Every kind of login, through each kind of client, against a broker that demands it."""

import base64
import json
import time
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from clusters.connection import Connection, Sasl, Tls
from clusters.errors import ClusterError
from clusters.kafka.client.pool import pool
from clusters.kafka.client.probe import probe
from clusters.kafka.client.tokens import token_source
from clusters.kafka.fetch.reading import read_range
from clusters.kafka.groups import list_groups
from clusters.kafka.topics import list_topics
from tests.support.agent import Agent, CallFailed
from tests.support.certificates import Authority
from tests.support.identity_provider import (
    CLIENT_ID,
    CLIENT_SECRET,
    IdentityProvider,
    unsigned_token,
)
from tests.support.rows import add_cluster, unique
from tests.support.server import environment
from tests.support.topics import Topics
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def topic(secured):
    return Topics(secured.brokers).create()


def client_credentials(provider):
    return {"token_url": provider.url, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}


def oauth_connection(secured, provider):
    login = Sasl("oauthbearer", **client_credentials(provider))
    return Connection(unique("oauth"), (secured.address(listener="SASL"),), sasl=(login,))


def set_scram_password(secured, user, password):
    info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
    change = UserScramCredentialUpsertion(user, info, password.encode())
    secured.admin.alter_user_scram_credentials([change])[user].result()


def assert_every_client_works(agent, topic):
    """A producer, a reader, a scan process, and the admin client."""
    text = unique("text")
    written = agent.one("produce_message", confirm=True, topic=topic, value=text)
    read = agent.one("get_message", topic=topic, partition=0, offset=written["written_offset"])
    assert read["message"]["value"] == text
    found = agent.call("search_messages", topic=topic, script=f"return value === '{text}'")
    assert (len(found["matches"]), found["complete"]) == (1, True)
    assert agent.one("describe_topic", topic=topic)["partition_count"] == 1


def test_tls_with_a_private_authority(secured, connect, topic):
    address = secured.address(listener="TLS")
    cluster = add_cluster(address, tls_enabled=True, tls_ca=secured.authority.pem)
    assert_every_client_works(connect(cluster), topic)


def test_mutual_tls_from_a_config_file_over_stdio(secured, topic, tmp_path):
    tls = secured.authority.issue("admin")
    for name, pem in {"ca": tls.ca, "cert": tls.certificate, "key": tls.key}.items():
        (tmp_path / f"{name}.pem").write_text(pem)
    files = {f"{name}_file": str(tmp_path / f"{name}.pem") for name in ("ca", "cert", "key")}
    security = {"tls": {"enabled": True, **files}}
    cluster = {"brokers": secured.address(listener="MTLS"), "security": security}
    config = tmp_path / "kafka-mcp.json"
    config.write_text(json.dumps({"clusters": {"prod": cluster}}))
    with Agent.over_stdio(environment(tmp_path / "data", CONFIG_FILE=config)) as agent:
        assert_every_client_works(agent, topic)


def test_plain_with_rights_to_the_topic_and_to_no_group(secured, connect, topic):
    user = secured.new_user()
    secured.allow(user, "ALL", "TOPIC", topic)
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user=user, password=secured.password(user))
    assert_every_client_works(connect(cluster), topic)


def test_scram_with_characters_that_need_escaping(secured, connect, topic):
    login = {"user": "ops=a,b", "password": "pä,ss=wörd "}
    set_scram_password(secured, **login)
    secured.allow(login["user"], "ALL", "TOPIC", topic)
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="scram-sha-256", **login)
    assert_every_client_works(connect(cluster), topic)


def test_the_first_supported_mechanism_of_the_list_is_used(secured, connect, topic):
    address = secured.address(listener="SCRAMTLS")
    cluster = add_cluster(address, tls_enabled=True, tls_ca=secured.authority.pem)
    login = {"user": "admin", "password": secured.password("admin")}
    cluster.sasl_entries.create(position=2, mechanism="scram-sha-512", **login)
    cluster.sasl_entries.create(position=1, mechanism="plain", user="nobody", password="wrong")
    assert_every_client_works(connect(cluster), topic)


def test_oauth_client_credentials_with_scopes_and_extensions(secured, connect, topic):
    cluster = add_cluster(secured.address(listener="SASL"))
    with IdentityProvider() as provider:
        options = {"scopes": ["kafka", "read"], "extensions": {"logicalCluster": "lkc-1"}}
        cluster.sasl_entries.create(
            mechanism="oauthbearer", **client_credentials(provider), **options
        )
        assert_every_client_works(connect(cluster), topic)
    assert provider.grants[0] == {"grant_type": "client_credentials", "scope": "kafka read"}


def test_a_static_token_is_the_principal_on_the_first_call(secured, connect, topic):
    user = secured.new_user()
    secured.allow(user, "DESCRIBE", "TOPIC", topic)
    Topics(secured.brokers).create()
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="oauthbearer", token=unsigned_token(user))
    assert [row["topic"] for row in connect(cluster).call("list_topics")["topics"]] == [topic]


def test_clients_outlive_their_token_and_an_outage_of_its_endpoint(secured, topic):
    def requests_and_fetches_work():
        held = read_range(connection, topic, 0, range(1))[1]
        return held.start == 0 and not list_groups(connection).errors

    with IdentityProvider(lifetime=4) as provider:
        connection = oauth_connection(secured, provider)
        assert requests_and_fetches_work()
        first = token_source(connection, connection.sasl[0]).current()
        provider.available = False
        wait_until(lambda: provider.refusals)
        provider.available, provider.lifetime = True, 3600
        wait_until(lambda: time.time() > first.expires + 0.2)
        assert requests_and_fetches_work()
        assert token_source(connection, connection.sasl[0]).current() != first


def test_a_login_that_was_refused_for_a_while_works_again(secured):
    def works():
        with suppress(ClusterError):
            return not list_groups(connection).errors

    user = secured.new_user()
    login = Sasl("scram-sha-256", user, "first")
    connection = Connection(user, (secured.address(listener="SASL"),), sasl=(login,))
    set_scram_password(secured, user, "first")
    wait_until(works)
    set_scram_password(secured, user, "second")
    # A session outlives its password, so drop it.
    wait_until(lambda: pool.close() or not works())
    set_scram_password(secured, user, "first")
    wait_until(works)


@pytest.mark.parametrize("basic_auth", [True, False])
def test_a_token_is_fetched_once_wherever_the_provider_wants_the_secret(secured, basic_auth):
    with IdentityProvider(basic_auth=basic_auth) as provider:
        connection = oauth_connection(secured, provider)
        tokens = {token_source(connection, connection.sasl[0]).current() for _ in range(3)}
    assert len(tokens) == len(provider.grants) == 1


def test_the_private_authority_adds_to_the_systems_roots(secured, tmp_path, monkeypatch):
    roots = tmp_path / "roots.pem"
    roots.write_text(secured.authority.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(roots))
    connection = Connection("roots", (secured.address(listener="TLS"),), Tls(Authority().pem))
    assert probe(connection, 60).brokers == 1
    assert list_topics(connection) is not None


def test_an_msk_token_is_signed_by_aws_own_package(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUPKEYID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    login = Sasl("aws-msk-iam", region="eu-west-1")
    token = token_source(Connection(unique("msk"), ()), login).current()
    signed = parse_qs(urlsplit(base64.urlsafe_b64decode(token.value + "==").decode()).query)
    assert signed["Action"] == ["kafka-cluster:Connect"]
    assert "/eu-west-1/kafka-cluster/" in signed["X-Amz-Credential"][0]
    assert token.expires == pytest.approx(time.time() + 900, abs=120)
    assert login.wire_name == "OAUTHBEARER"


def test_an_edit_applies_to_the_next_call(secured, connect):
    cluster = add_cluster(secured.address(listener="SASL"))
    login = cluster.sasl_entries.create(
        mechanism="plain", user="admin", password=secured.password("admin")
    )
    agent = connect(cluster)
    assert "topics" in agent.call("list_topics")
    login.password = "wrong"
    login.save()
    with pytest.raises(CallFailed, match="Credentials rejected"):
        agent.call("list_topics")
