import pytest


@pytest.fixture(scope="session")
def numbers(topics):
    """A topic of 60,000 records in three partitions. Each value is its own number."""
    topic = topics.create(3)
    topics.produce(topic, ({"value": str(n), "partition": n % 3} for n in range(60_000)))
    return topic
