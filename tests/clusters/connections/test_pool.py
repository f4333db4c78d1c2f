import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from clusters.connection import Connection
from clusters.kafka import pool
from clusters.kafka.clients import lease_consumer, protocol_client
from kafkamcp.sandbox.ports import free_port
from tests.support.rows import unique
from tests.support.waiting import wait_until


@pytest.fixture
def connection(kafka):
    return Connection(unique("pooled"), (kafka.brokers,))


def test_threads_that_ask_at_once_share_one_admin_client(connection):
    with ThreadPoolExecutor(8) as threads:
        clients = list(threads.map(protocol_client, [connection] * 32))
    assert len({id(client) for client in clients}) == 1


def test_a_leased_client_is_reused_unless_its_block_failed(connection):
    with lease_consumer(connection, {}) as first, lease_consumer(connection, {}) as second:
        assert first is not second
    with pytest.raises(KeyError), lease_consumer(connection, {}) as again:
        raise KeyError
    with lease_consumer(connection, {}) as last:
        assert again is first
        assert last is second


def test_only_a_few_clients_are_kept_after_a_burst(connection):
    def burst():
        with ExitStack() as leases:
            return [leases.enter_context(lease_consumer(connection, {})) for _ in range(12)]

    first, second = burst(), burst()
    assert len(set(map(id, first)) & set(map(id, second))) == pool.MAX_SPARE_CLIENTS


def test_the_clients_of_an_edited_cluster_are_closed(connection, monkeypatch):
    monkeypatch.setattr(pool, "RETIRE_SECONDS", 0)
    old_admin = protocol_client(connection)
    with lease_consumer(connection, {}) as old_consumer:
        pass
    protocol_client(replace(connection, brokers=(*connection.brokers, f"127.0.0.1:{free_port()}")))
    wait_until(lambda: old_admin._closed)
    with lease_consumer(connection, {}) as consumer:
        assert consumer is not old_consumer


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_makes_its_own_clients(connection):
    def use_kafka():
        protocol_client(connection).list_topics()
        with lease_consumer(connection, {}) as consumer:
            consumer.list_topics(timeout=60)

    use_kafka()
    child = multiprocessing.get_context("fork").Process(target=use_kafka, daemon=True)
    child.start()
    child.join(90)
    assert child.exitcode == 0
    use_kafka()


def test_librdkafka_logs_through_python(caplog, capfd):
    address = f"127.0.0.1:{free_port()}"
    with lease_consumer(Connection(unique("dead"), (address,)), {}) as consumer:
        wait_until(lambda: consumer.poll(0.1) is None and address in caplog.text)
    assert capfd.readouterr().out == ""
