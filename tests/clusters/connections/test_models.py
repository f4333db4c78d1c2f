"""The validation that the admin and the config file share."""

import json
import re
import textwrap
from dataclasses import replace
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from django.core.exceptions import ValidationError

from clusters.connection import Tls
from clusters.models import Cluster, SaslEntry, SchemaRegistry, TopicFormat
from tests.support.certificates import Authority
from tests.support.rows import add_cluster, unique

CLIENT = Authority().issue("client")
CREDENTIALS = {"token_url": "https://login.test/token", "client_id": "a", "client_secret": "marker"}
ORDER = 'syntax = "proto3"; package shop; message Order { int64 id = 1; }'


@pytest.fixture
def row(database):
    return add_cluster("kafka:9092")


def refusal(instance):
    with pytest.raises(ValidationError) as raised:
        instance.full_clean()
    [(field, [message])] = raised.value.message_dict.items()
    assert "marker" not in message
    return f"{field}: {message}"


def tls_cluster(tls):
    files = {"tls_ca": tls.ca, "tls_certificate": tls.certificate, "tls_key": tls.key}
    return Cluster(name=unique("tls"), brokers="kafka", tls_enabled=True, **files)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"name": "a/b"}, "name: A name cannot"),
        ({"name": "a b"}, "name: A name cannot"),
        ({"brokers": " , "}, "brokers: Name at least one"),
        ({"brokers": "kafka:99999"}, "brokers: 'kafka:99999' is not HOST:PORT"),
        ({"brokers": "SSL://kafka:9093"}, "brokers: 'SSL://kafka:9093' is not HOST:PORT"),
        ({"brokers": "a:1,user:marker@b:2"}, "brokers: Broker 2 is not HOST:PORT"),
        ({"tls_ca": CLIENT.ca}, "tls_enabled: Switch TLS on"),
        ({"lag_interval": timedelta(0)}, "lag_interval: "),
        ({"lag_include": "orders-*"}, "lag_include: Expected a list"),
    ],
)
def test_a_bad_cluster_is_refused(database, fields, expected):
    assert refusal(Cluster(**{"name": unique("c"), "brokers": "k"} | fields)).startswith(expected)


def test_brokers_may_be_typed_in_any_list_form_and_without_a_port(database):
    cluster = add_cluster("a:1, b\r\n[::1]:3 [::2],")
    cluster.full_clean()
    assert cluster.connection().brokers == ("a:1", "b:9092", "[::1]:3", "[::2]:9092")


def with_passphrase(key):
    return (
        serialization.load_pem_private_key(key.encode(), None)
        .private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"passphrase"),
        )
        .decode()
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"key": ""}, "tls_key: Mutual TLS needs both"),
        ({"certificate": ""}, "tls_certificate: Mutual TLS needs both"),
        ({"ca": "/etc/ca.pem"}, "tls_ca: Expected a PEM certificate"),
        ({"ca": "{file:/no/such.pem}"}, "tls_ca: Cannot read /no/such.pem"),
        ({"ca": CLIENT.ca[:60] + CLIENT.ca[80:]}, "tls_ca: The CA certificate is damaged"),
        ({"certificate": CLIENT.certificate + CLIENT.key}, "tls_certificate: This field is stored"),
        ({"key": Authority().issue("other").key}, "tls_key: The client certificate and key"),
        ({"key": with_passphrase(CLIENT.key)}, "tls_key: The key has a passphrase"),
        ({"ca": CLIENT.ca + CLIENT.certificate[:200]}, "tls_ca: One of the certificates lacks"),
    ],
    ids=range(9),
)
def test_bad_tls_files_are_refused(database, changes, expected):
    assert refusal(tls_cluster(replace(CLIENT, **changes))).startswith(expected)


@pytest.mark.parametrize(
    "mangle",
    [
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: pem.replace("\n", " "),
        lambda pem: json.dumps(pem),
        lambda pem: textwrap.indent(pem, "    "),
        lambda pem: f"\ufeffBag Attributes\n    friendlyName: Zürich\n{pem}\n\n",
    ],
)
def test_pem_may_be_pasted_in_any_layout(database, mangle):
    cluster = tls_cluster(Tls(*map(mangle, (CLIENT.ca, CLIENT.certificate, CLIENT.key))))
    cluster.full_clean()
    assert cluster.tls() == CLIENT


def test_one_file_may_hold_both_certificate_and_key(database, tmp_path):
    (tmp_path / "both.pem").write_text(CLIENT.key + CLIENT.certificate)
    both = f"{{file:{tmp_path}/both.pem}}"
    assert tls_cluster(Tls(CLIENT.ca, both, both)).tls() == CLIENT


@pytest.mark.parametrize(
    ("mechanism", "fields", "expected"),
    [
        ("gssapi", {}, "mechanism: "),
        ("plain", {"user": "a"}, "password: PLAIN needs this"),
        ("scram-sha-256", {"password": "marker"}, "user: SCRAM-SHA-256 needs this"),
        ("plain", {"user": "a", "password": "b", "token": "marker"}, "token: PLAIN does not use"),
        ("plain", {"user": "a", "password": "{env:NEVER_SET}"}, "password: The environment"),
        ("plain", {"user": "a", "password": "{file:/no/such}"}, "password: Cannot read /no/such"),
        (
            "plain",
            {"user": "a", "password": " marker"},
            "password: Clients built on librdkafka cannot",
        ),
        ("oauthbearer", {"token": "Bearer marker"}, "token: A token is one word"),
        ("oauthbearer", {}, "token: Give either"),
        ("oauthbearer", {"token": "marker", **CREDENTIALS}, "token: Give either"),
        ("oauthbearer", CREDENTIALS | {"client_id": ""}, "client_id: Client credentials need"),
        ("oauthbearer", CREDENTIALS | {"token_url": "/token"}, "token_url: Expected an absolute"),
        ("oauthbearer", CREDENTIALS | {"token_url": "https://a:marker@b"}, "token_url: A URL is"),
        ("oauthbearer", CREDENTIALS | {"timeout": timedelta(seconds=-1)}, "timeout: "),
        ("oauthbearer", CREDENTIALS | {"extensions": {"auth": "x"}}, "extensions: 'auth' cannot"),
        ("oauthbearer", CREDENTIALS | {"extensions": {"a": "\x01"}}, "extensions: The value of"),
        ("aws-msk-iam", {"region": "eu-west-1"}, "mechanism: AWS-MSK-IAM needs TLS"),
    ],
)
def test_a_bad_login_is_refused(row, mechanism, fields, expected):
    assert refusal(SaslEntry(cluster=row, mechanism=mechanism, **fields)).startswith(expected)


def test_a_mechanism_cannot_be_listed_twice(row):
    login = {"mechanism": "plain", "user": "a", "password": "b"}
    row.sasl_entries.create(**login)
    assert "listed twice" in refusal(SaslEntry(cluster=row, **login))


def test_references_are_read_when_connecting(row, monkeypatch, tmp_path):
    monkeypatch.setenv("KAFKA_PASSWORD", "as is ")
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbftrimmed\r\n")
    row.sasl_entries.create(mechanism="plain", user="a", password="{env:KAFKA_PASSWORD}")
    row.sasl_entries.create(
        mechanism="scram-sha-256", user="a", password=f"{{file:{tmp_path}/password}}"
    )
    row.sasl_entries.create(mechanism="scram-sha-512", user="a", password="x{env:KAFKA_PASSWORD}")
    passwords = [login.password for login in row.connection().sasl]
    assert passwords == ["as is ", "trimmed", "x{env:KAFKA_PASSWORD}"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"urls": ""}, "urls: "),
        ({"urls": "http://a:8081, registry:8081"}, "urls: Expected an absolute URL"),
        ({"urls": "https://user:marker@registry"}, "urls: A URL is stored"),
        ({"bearer_token": "marker\nmarker"}, "bearer_token: A token is one word"),
        ({"user": "a"}, "password: Basic authentication needs"),
        ({"password": "marker"}, "user: Basic authentication needs"),
        ({"user": "a", "password": "b", "bearer_token": "marker"}, "bearer_token: Give a user or"),
        ({"tls_certificate": CLIENT.certificate}, "tls_key: Mutual TLS needs both"),
    ],
)
def test_a_bad_registry_is_refused(row, fields, expected):
    registry = SchemaRegistry(cluster=row, **{"urls": "http://registry"} | fields)
    assert refusal(registry).startswith(expected)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"topic": "orders[", "format": "json"}, "is not a topic name or glob"),
        ({"format": "avro"}, "takes exactly one schema"),
        ({"format": "avro", "sources": {"a": '{"type": "nothing"}'}}, "nothing"),
        ({"format": "protobuf", "sources": {"a.proto": ORDER}}, "needs a message type"),
        ({"format": "protobuf", "sources": {"a.proto": ORDER}, "message_type": "Cart"}, "Cart"),
    ],
)
def test_a_bad_topic_format_is_refused(row, fields, expected):
    assert re.search(expected, refusal(TopicFormat(cluster=row, **{"topic": "orders"} | fields)))


def test_the_revision_follows_every_part(row):
    def revision():
        return Cluster.objects.get(pk=row.pk).revision

    revisions = [revision()]
    for change in (
        lambda: row.save(update_fields=["brokers"]),
        lambda: row.sasl_entries.create(mechanism="plain", user="a", password="b"),
        lambda: row.sasl_entries.all().delete(),
        lambda: SchemaRegistry.objects.create(cluster=row, urls="http://registry"),
        lambda: row.registry.delete(),
        lambda: row.topic_formats.create(topic="orders", format="int64"),
        lambda: row.topic_formats.all().delete(),
    ):
        change()
        revisions.append(revision())
    assert len(set(revisions)) == len(revisions)
