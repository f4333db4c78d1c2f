import pytest
from django.test.utils import setup_test_environment, teardown_test_environment

from kafkamcp.sandbox.ports import free_port
from tests.support.rows import add_cluster


@pytest.fixture(autouse=True)
def contexts_on_responses(database):
    setup_test_environment()
    yield
    teardown_test_environment()


@pytest.fixture(scope="module")
def dead_cluster(database):
    return add_cluster(f"127.0.0.1:{free_port()}")
