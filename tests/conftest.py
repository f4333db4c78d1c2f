"""The tests and the server under test share one throwaway data directory, and so one database."""

import os
from contextlib import ExitStack

import django
import pytest

from kafkamcp.temporary_data import use_temporary_data

DATA_DIR = use_temporary_data("tests")
os.environ |= {
    "DJANGO_SETTINGS_MODULE": "kafkamcp.settings",
    "KAFKA_MCP_ALLOWED_HOSTS": "testserver",
}
django.setup()

from endpoints.models import Endpoint  # noqa: E402
from kafkamcp.startup import prepare  # noqa: E402
from tests.support.agent import Agent  # noqa: E402
from tests.support.rows import add_cluster, add_endpoint, add_token  # noqa: E402
from tests.support.server import Server  # noqa: E402
from tests.support.topics import Topics  # noqa: E402

pytest_plugins = ["tests.support.sandboxes"]


@pytest.fixture(scope="session")
def database():
    prepare()


@pytest.fixture(autouse=True)
def no_open_endpoint_outlives_its_test(request):
    """Every caller may use one, so it would change what later tests can reach."""
    yield
    if "database" in request.fixturenames:
        Endpoint.objects.filter(auth=Endpoint.Auth.NONE).delete()


@pytest.fixture(scope="session")
def server(database):
    with Server(DATA_DIR, LOG_LEVEL="debug") as server:
        yield server


@pytest.fixture(scope="session")
def topics(kafka):
    return Topics(kafka.brokers)


@pytest.fixture(scope="session")
def cluster(database, kafka):
    return add_cluster(kafka.brokers, kafka.schema_registry)


@pytest.fixture(scope="module")
def connect(server, cluster):
    """Makes an agent with an endpoint and a token of its own, as `.endpoint` and `.token`.

    Keywords go to `add_endpoint`. `also` holds more endpoints for the token.
    """
    with ExitStack() as agents:

        def connect(cluster=cluster, *, also=(), user=None, mode="auto", **endpoint_fields):
            endpoint = add_endpoint(cluster, **endpoint_fields)
            token = add_token(endpoint, *also, user=user)
            agent = Agent.over_http(server.url + endpoint.path, token.secret, mode)
            agent.endpoint, agent.token = endpoint, token
            return agents.enter_context(agent)

        yield connect


@pytest.fixture(scope="module")
def agent(connect):
    """On a writable endpoint of the default cluster."""
    return connect()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (server := getattr(item, "funcargs", {}).get("server")):
        lines = [line for line in server.log.splitlines() if '"level": "DEBUG"' not in line]
        report.sections.append(("Server log", "\n".join(lines[-15:]).replace("\\n", "\n")))
    return report
