import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from clusters.connection import Connection
from clusters.kafka.client import pool
from clusters.kafka.client.addresses import Address
from clusters.kafka.client.causes import CannotConnect
from clusters.kafka.client.probe import probe
from clusters.kafka.client.request_queue import lease_socket, queue_for
from clusters.kafka.fetch.reading import read_range
from clusters.kafka.topics import list_topics
from kafkamcp.sandbox.ports import free_port
from tests.support.rows import unique
from tests.support.waiting import wait_until


@pytest.fixture
def connection(kafka):
    return Connection(unique("pooled"), (kafka.brokers,))


def lease(connection, kind="link"):
    return pool.pool.lease(connection, kind, object)


def test_threads_that_ask_at_once_share_one_request_queue(connection):
    address = Address.parse(connection.brokers[0])
    with ThreadPoolExecutor(8) as threads:
        clients = list(threads.map(queue_for, [connection] * 32, [address] * 32))
    assert len({id(client) for client in clients}) == 1


def test_a_leased_client_is_reused_unless_its_block_failed(connection):
    with lease(connection) as first, lease(connection) as second:
        assert first is not second
    with pytest.raises(KeyError), lease(connection) as again:
        raise KeyError
    with lease(connection) as last:
        assert again is first
        assert last is second


def test_only_a_few_clients_are_kept_after_a_burst(connection):
    def burst():
        with ExitStack() as leases:
            return [leases.enter_context(lease(connection)) for _ in range(12)]

    first, second = burst(), burst()
    assert len(set(map(id, first)) & set(map(id, second))) == pool.MAX_SPARE_CLIENTS


def test_the_clients_of_an_edited_cluster_are_closed(connection, monkeypatch):
    monkeypatch.setattr(pool, "RETIRE_SECONDS", 0)
    with lease_socket(connection, Address.parse(connection.brokers[0])) as old_socket:
        old_socket.open()
    with lease(connection) as old_link:
        pass
    list_topics(replace(connection, brokers=(*connection.brokers, f"127.0.0.1:{free_port()}")))
    wait_until(lambda: old_socket.expired)
    with lease(connection) as link:
        assert link is not old_link


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_makes_its_own_clients(connection, topics):
    topic = topics.create()
    topics.produce(topic, ["v"])

    def use_kafka():
        assert topic in list_topics(connection)
        assert read_range(connection, topic, 0, range(1))[0][0].value == b"v"

    use_kafka()
    child = multiprocessing.get_context("fork").Process(target=use_kafka, daemon=True)
    child.start()
    child.join(90)
    assert child.exitcode == 0
    use_kafka()


def test_a_failure_prints_nothing_where_stdio_speaks(capfd):
    with pytest.raises(CannotConnect):
        probe(Connection(unique("dead"), (f"127.0.0.1:{free_port()}",)))
    assert capfd.readouterr().out == ""
