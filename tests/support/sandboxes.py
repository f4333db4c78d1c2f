"""Fixtures for real Kafka clusters. Each starts when a test first asks for it."""

import json
import os
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AdminClient

from kafkamcp.sandbox import Sandbox
from tests.support.secured import Secured
from tests.support.tiered import tiered_sandbox
from tests.support.waiting import wait_until


@pytest.fixture(scope="session")
def kafka():
    """One broker and a registry, shared by all tests: use only `brokers` and `schema_registry`.

    KAFKA_MCP_TEST_SANDBOX, set to the line that `kafka-mcp sandbox` prints, saves starting them.
    """
    if running := os.environ.get("KAFKA_MCP_TEST_SANDBOX"):
        yield SimpleNamespace(**json.loads(running))
        return
    with Sandbox(registry=True) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def three_broker_sandbox():
    with Sandbox(brokers=3, heap_mb=512) as sandbox:
        yield sandbox


@pytest.fixture
def three_brokers(three_broker_sandbox):
    """Brokers 1, 2 and 3, all serving. A test may stop or freeze any, and leave them so."""
    sandbox = three_broker_sandbox
    sandbox.restore()
    for broker_id in sandbox.broker_ids:
        _wait_until_it_sees_three(sandbox.address(broker_id))
    return sandbox


@pytest.fixture(scope="session")
def secured():
    with Secured() as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def tiered():
    with tiered_sandbox() as sandbox:
        yield sandbox


def _wait_until_it_sees_three(address):
    admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
    wait_until(lambda: len(admin.describe_cluster().result().nodes) == 3)
