"""A config file's `read_only` and `tools` on a cluster, and endpoints made in the admin."""

import json

import pytest
import yaml

from clusters.models import Cluster
from endpoints.models import Endpoint
from kafkamcp.config.exporting import export_yaml
from kafkamcp.config.loading import import_rows, load
from kafkamcp.config.reading import read_config
from tests.support.agent import CallFailed
from tests.support.page_clients import page_client
from tests.support.rows import unique

LIMITS = {"read_only": True, "tools": {"get_message": False}}


@pytest.fixture
def from_file(tmp_path, database, kafka):
    path, name = tmp_path / "kafka-mcp.json", unique("cluster")

    def from_file(how=load, **options):
        block = {"brokers": kafka.brokers, "lag": {"enabled": False}, **options}
        path.write_text(json.dumps({"clusters": {name: block}}))
        how(path, read_config(path))
        return Cluster.objects.get(name=name)

    return from_file


def test_they_bind_an_existing_endpoint_for_as_long_as_the_file_has_them(from_file, connect):
    agent = connect(from_file())
    whole = agent.tools().keys()

    from_file(**LIMITS)

    assert agent.call("server_config")["read_only"] is True
    assert "get_message" not in agent.tools()
    with pytest.raises(CallFailed, match="read-only"):
        agent.call("create_topic", items=[{"topic": unique("topic")}], confirm=True)
    from_file()
    assert agent.tools().keys() == whole


def test_the_admin_refuses_an_endpoint_that_goes_against_them(from_file):
    cluster, operator, name = from_file(**LIMITS), page_client("Operators"), unique("endpoint")
    form = {"name": name, "cluster": cluster.pk, "auth": "token", "tools": ["get_message"]}
    form |= {"masking_rules-TOTAL_FORMS": 0, "masking_rules-INITIAL_FORMS": 0}

    page = operator.post("/admin/endpoints/endpoint/add/", form).text

    assert f"kafka-mcp.json makes the cluster {cluster} read-only" in page
    assert "kafka-mcp.json switches get_message off" in page
    operator.post("/admin/endpoints/endpoint/add/", form | {"read_only": "on", "tools": []})
    assert Endpoint.objects.get(name=name).read_only


def test_export_and_import_turn_them_into_the_endpoints_own_settings(from_file, connect):
    agent = connect(from_file(**LIMITS))

    exported = yaml.safe_load(export_yaml())["endpoints"][agent.endpoint.name]
    from_file(import_rows, **LIMITS)

    assert LIMITS.items() <= exported.items()
    assert {"get_message", "delete_topic"}.isdisjoint(agent.tools())
    Endpoint.objects.filter(pk=agent.endpoint.pk).update(read_only=False)
    assert "delete_topic" in agent.tools()
