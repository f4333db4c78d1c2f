"""How requests share sockets and logins."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.protocol.broker_version_data import BrokerVersionData

from clusters.connection import Connection, Sasl
from clusters.kafka.client.addresses import known_brokers
from clusters.kafka.client.broker_socket import BrokerSocket
from clusters.kafka.client.causes import CannotConnect, Unsupported
from clusters.kafka.client.login import Login
from clusters.kafka.client.request_queue import lease_socket, queue_for
from clusters.kafka.client.requests import metadata, protocol
from clusters.kafka.commits import committed_offsets
from clusters.kafka.offsets import topic_ranges
from tests.support.rows import unique


@pytest.fixture
def connection(kafka):
    return Connection(unique("sockets"), (kafka.brokers,))


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


def test_a_hundred_callers_share_the_first_socket(connection, topics, monkeypatch):
    monkeypatch.setattr("clusters.kafka.client.probe.RESULT_SECONDS", 600)
    topic, opened = topics.create(), calls_of(monkeypatch, BrokerSocket, "open")
    with ThreadPoolExecutor(100) as threads:
        ranges = list(threads.map(topic_ranges, [connection] * 100, [topic] * 100))
    assert {found[0].end for found in ranges} == {0}
    assert len(opened) == 1


def test_a_write_is_not_sent_on_a_socket_that_closed_while_idle(connection):
    metadata(connection, [])
    address = known_brokers(connection).preferred
    with lease_socket(connection, address, "idle") as idle:
        idle.open()
        idle._socket.shutdown(socket.SHUT_RDWR)
    request = protocol().MetadataRequest(topics=[])
    assert queue_for(connection, address, "idle").send(request, write=True).result(60).brokers


def test_a_request_that_cannot_be_encoded_fails_alone(connection):
    metadata(connection, [])
    queue, request = queue_for(connection, known_brokers(connection).preferred), protocol()
    bad = queue.send(request.DescribeGroupsRequest(groups=["\ud800"]))
    good = queue.send(request.MetadataRequest(topics=[]))
    assert bad.exception(60)
    assert good.result(60).brokers


def test_callers_with_a_wrong_password_make_one_attempt(secured, monkeypatch):
    monkeypatch.setattr("clusters.kafka.client.login.REFUSAL_SECONDS", 600)
    attempts, address = (
        calls_of(monkeypatch, Login, "_authenticate"),
        secured.address(listener="SASL"),
    )
    seeds = (address, address.replace("127.0.0.1", "localhost"))
    connection = Connection(unique("wrong"), seeds, sasl=(Sasl("plain", "admin", "wrong"),))
    with ThreadPoolExecutor(20) as threads:
        errors = [threads.submit(metadata, connection, []) for _ in range(20)]
    assert all(isinstance(error.exception(), CannotConnect) for error in errors)
    assert len(attempts) == 1


def test_a_write_reported_as_not_sent_is_never_sent(connection, monkeypatch):
    metadata(connection, [])
    queue, resume = queue_for(connection, known_brokers(connection).preferred), threading.Event()
    encode, sent = BrokerSocket.encode, calls_of(monkeypatch, BrokerSocket, "send")
    monkeypatch.setattr(BrokerSocket, "encode", lambda *args: resume.wait(60) and encode(*args))
    write = queue.send(protocol().ListGroupsRequest(), write=True)
    # The caller's wait ends while the queue's thread is held up just before sending.
    monkeypatch.setattr(write._left_queue, "wait", lambda _: False)
    assert not write.wait_until_sent()
    resume.set()
    assert metadata(connection, []).brokers
    assert "ListGroupsRequest" not in [request.name for _, request, _ in sent]


def limit_version(monkeypatch, request_class, newest):
    """As on a broker that a rolling upgrade has not reached, after one that it has."""
    monkeypatch.setattr(
        "clusters.kafka.client.broker_socket.BrokerVersionData",
        lambda api_versions: BrokerVersionData(
            api_versions=api_versions | {request_class.API_KEY: (0, newest)}
        ),
    )


def test_a_request_takes_the_version_of_each_broker_that_it_is_sent_to(connection, monkeypatch):
    metadata(connection, [])
    address, request = known_brokers(connection).preferred, protocol().MetadataRequest(topics=[])
    assert queue_for(connection, address).send(request).result(60).API_VERSION > 5
    limit_version(monkeypatch, protocol().MetadataRequest, 5)
    assert queue_for(connection, address, "older").send(request).result(60).API_VERSION == 5


@pytest.mark.parametrize(
    ("name", "newest"), [("FindCoordinatorRequest", 3), ("OffsetFetchRequest", 7)]
)
def test_a_broker_too_old_for_a_batch_does_not_make_its_groups_missing(
    connection, monkeypatch, name, newest
):
    limit_version(monkeypatch, getattr(protocol(), name), newest)
    outcomes = committed_offsets(connection, [unique("a"), unique("b")])
    assert [type(outcome) for outcome in outcomes.values()] == [Unsupported] * 2
