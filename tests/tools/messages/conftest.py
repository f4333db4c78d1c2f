import pytest

from kafkamcp.sandbox import Registry
from tests.support.rows import add_cluster, add_endpoint
from tests.support.serializers import Serializers
from tests.support.topics import Topics


@pytest.fixture(scope="module")
def confluent(kafka):
    return Serializers(kafka.schema_registry)


@pytest.fixture
def far_registry():
    with Registry() as registry:
        yield registry


@pytest.fixture
def far(database, kafka, far_registry):
    """A writable endpoint of another cluster, which has a registry of its own."""
    return add_endpoint(add_cluster(kafka.brokers, far_registry.url))


@pytest.fixture
def secured_as(connect, secured):
    """An agent whose Kafka user has no permission yet, that user, and a superuser's client."""
    user = secured.new_user()
    connection = secured.connection(user)
    [login] = connection.sasl
    cluster = add_cluster(",".join(connection.brokers))
    cluster.sasl_entries.create(mechanism=login.mechanism, user=user, password=login.password)
    return connect(cluster), user, Topics(secured.brokers)
