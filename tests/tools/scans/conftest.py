import json

import pytest


@pytest.fixture(scope="session")
def numbers(topics):
    """A topic of 60,000 records in three partitions. Each value is its own number."""
    topic = topics.create(3)
    topics.produce(topic, ({"value": str(n), "partition": n % 3} for n in range(60_000)))
    return topic


@pytest.fixture(scope="session")
def many_numbers(topics):
    """The same with 240,000, which makes a job of nine ranges."""
    topic = topics.create(3)
    records = ({"value": str(n), "partition": n % 3} for n in range(240_000))
    topics.produce(topic, records, **{"queue.buffering.max.messages": 240_000})
    return topic


@pytest.fixture(scope="module")
def config_file(kafka, tmp_path_factory):
    """One cluster, whose endpoint is /mcp/main."""
    file = tmp_path_factory.mktemp("config") / "kafka-mcp.json"
    cluster = {"brokers": kafka.brokers, "lag": {"enabled": False}}
    file.write_text(json.dumps({"clusters": {"main": cluster}}))
    return file
