import pytest

from kafkamcp.sandbox.staging import Stage


@pytest.fixture(scope="module")
def stage(kafka):
    with Stage(kafka.brokers) as stage:
        yield stage
