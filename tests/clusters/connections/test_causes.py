"""Each way of failing to connect, against a real broker, under its heading in the docs."""

import re
import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from clusters.connection import Connection, Sasl, Tls
from clusters.kafka.client.causes import CannotConnect
from clusters.kafka.client.probe import probe
from kafkamcp.sandbox.ports import free_port
from tests.support.agent import CallFailed
from tests.support.certificates import Authority
from tests.support.identity_provider import CLIENT_ID, IdentityProvider, unsigned_token
from tests.support.rows import add_cluster, unique

TROUBLESHOOTING = Path(__file__).parents[3] / "docs" / "troubleshooting.md"
# A label this long cannot be put in a DNS query, so none is sent.
UNKNOWN_HOST = f"{'x' * 64}.invalid:9092"
WRONG_LOGIN = Sasl("plain", "admin", "wrong-marker-password")
PATIENCE = 60


def failure(*brokers, tls=None, sasl=(), timeout=PATIENCE):
    with pytest.raises(CannotConnect) as raised:
        probe(Connection(unique("prod"), brokers, tls, sasl), timeout)
    assert f"\n### {raised.value.cause.title}\n" in TROUBLESHOOTING.read_text()
    assert re.match(r"Cannot connect to Kafka cluster 'prod-\w+'\. ", str(raised.value))
    assert "marker" not in str(raised.value)
    return str(raised.value.cause)


@pytest.fixture
def trust(secured):
    return Tls(secured.authority.pem)


def test_an_unknown_host():
    assert failure(UNKNOWN_HOST).startswith(f"Unknown host: the name in {UNKNOWN_HOST} ")


def test_a_refused_port():
    address = f"localhost:{free_port()}"
    assert failure(address).startswith(f"Connection refused: nothing listens at {address}.")


def test_an_ipv6_address_is_named_as_it_was_typed():
    address = f"[::1]:{free_port()}"
    assert f" {address}" in failure(address)


def test_a_port_that_accepts_and_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert failure(address, timeout=0.3).startswith(f"No answer: {address} stayed silent")


def test_a_certificate_from_another_authority(secured):
    cause = failure(secured.address(listener="TLS"), tls=Tls(Authority().pem))
    assert cause.startswith("Untrusted certificate:")
    assert "Set the cluster's CA" in cause


def test_a_certificate_for_another_name(secured, trust):
    cause = failure(secured.address(listener="TLS").replace("127.0.0.1", "localhost"), tls=trust)
    assert cause.startswith("Untrusted certificate:")
    assert "Use a host name that" in cause


def test_a_missing_client_certificate(secured, trust):
    cause = failure(secured.address(listener="MTLS"), tls=trust)
    assert cause.startswith("Client certificate refused:")


def test_a_client_certificate_from_another_authority(secured, trust):
    stranger = replace(Authority().issue("admin"), ca=trust.ca)
    cause = failure(secured.address(listener="MTLS"), tls=stranger)
    assert cause.startswith("Client certificate refused:")


@pytest.mark.parametrize(
    ("listener", "tls", "sasl", "title"),
    [
        ("TLS", False, False, "TLS required"),
        ("SCRAMTLS", False, True, "TLS required"),
        ("PLAINTEXT", True, False, "TLS not expected"),
        ("SASL", False, False, "SASL required"),
        ("SCRAMTLS", True, False, "SASL required"),
        ("PLAINTEXT", False, True, "SASL not expected"),
    ],
)
def test_the_wrong_kind_of_listener(secured, trust, listener, tls, sasl, title):
    settings = {"tls": trust if tls else None, "sasl": (WRONG_LOGIN,) if sasl else ()}
    assert failure(secured.address(listener=listener), **settings).startswith(f"{title}:")


@pytest.mark.parametrize("mechanism", ["plain", "scram-sha-512"])
def test_a_wrong_password(secured, mechanism):
    login = replace(WRONG_LOGIN, mechanism=mechanism)
    cause = failure(secured.address(listener="SASL"), sasl=(login,))
    assert cause.startswith("Credentials rejected:")
    assert f"the {mechanism.upper()} login of 'admin'" in cause


def test_rejected_credentials_cause_no_fallback(secured):
    right = Sasl("scram-sha-256", "admin", secured.password("admin"))
    cause = failure(secured.address(listener="SASL"), sasl=(WRONG_LOGIN, right))
    assert cause.startswith("Credentials rejected:")


def test_an_expired_static_token(secured):
    login = Sasl("oauthbearer", token=unsigned_token(lifetime=-0.5))
    cause = failure(secured.address(listener="SASL"), sasl=(login,))
    assert cause.startswith("Credentials rejected:")
    assert login.token not in cause


def test_an_unsupported_mechanism_names_those_on_offer(secured, trust):
    logins = (WRONG_LOGIN, replace(WRONG_LOGIN, mechanism="scram-sha-256"))
    cause = failure(secured.address(listener="SCRAMTLS"), tls=trust, sasl=logins)
    assert cause.startswith("Unsupported SASL mechanism:")
    assert "offers SCRAM-SHA-512, not PLAIN, SCRAM-SHA-256" in cause


def test_an_advertised_address_that_cannot_be_reached(secured):
    cause = failure(secured.address(listener="HIDDEN"))
    assert cause.startswith("Advertised address unreachable:")
    assert f"broker 1 at {secured.hidden_address}" in cause


def test_a_token_endpoint_that_refuses_the_client(secured):
    with IdentityProvider() as provider:
        login = Sasl(
            "oauthbearer", token_url=provider.url, client_id=CLIENT_ID, client_secret="marker"
        )
        cause = failure(secured.address(listener="SASL"), sasl=(login,))
    assert cause.startswith("No OAuth token:")
    assert "HTTP 401 invalid_client" in cause


def test_msk_without_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    login = Sasl("aws-msk-iam", region="eu-west-1")
    assert "with its msk extra" in failure(f"127.0.0.1:{free_port()}", sasl=(login,))


def test_dead_seeds_do_not_matter_while_one_answers(kafka):
    seeds = (UNKNOWN_HOST, f"127.0.0.1:{free_port()}", kafka.brokers)
    assert probe(Connection(unique("prod"), seeds), PATIENCE).brokers == 1


def test_the_seed_that_answered_explains_the_failure(secured):
    seeds = (UNKNOWN_HOST, f"127.0.0.1:{free_port()}", secured.address(listener="TLS"))
    assert failure(*seeds).startswith("TLS required:")


def test_a_tool_error_gives_the_same_cause(secured, connect):
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user="admin", password="wrong")
    with pytest.raises(CallFailed, match=f"'{cluster.name}'. Credentials rejected: "):
        connect(cluster).call("list_topics")


def test_a_secret_that_cannot_be_loaded_fails_only_its_own_cluster(secured, connect, agent):
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user="admin", password="{env:NEVER_SET}")
    broken = connect(cluster, also=[agent.endpoint])
    with pytest.raises(CallFailed, match=r"Unusable settings: .* NEVER_SET is unset"):
        broken.call("list_topics")
    connected = {row["name"]: row["connected"] for row in broken.call("list_clusters")["clusters"]}
    assert connected == {cluster.name: False, agent.endpoint.cluster.name: True}
