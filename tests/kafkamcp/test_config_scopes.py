"""Scopes and allow-list masks in the config file."""

import json

import pytest
import yaml
from django.db import transaction

from audit.models import AuditRecord
from endpoints.models import Endpoint
from kafkamcp.config.errors import ConfigError
from kafkamcp.config.exporting import export_yaml
from kafkamcp.config.loading import import_rows, load
from kafkamcp.config.reading import read_config
from kafkamcp.sandbox.ports import free_port
from tests.support.server import run

SCOPE = {"topics": {"read": ["rates", "fx"], "write": ["pay.*"]}, "groups": {"deny": ["*"]}}
TYPED = "scope: {topics: {read: 'rates, fx', write: [' pay.* '], deny: }, groups: {deny: '*'}}"


@pytest.fixture
def file_with(database, tmp_path):
    def file_with(options):
        path = tmp_path / "kafka-mcp.yaml"
        path.write_text(
            "\ufeffclusters: {teams: {brokers: 'kafka:9092'}}\r\n"
            f"endpoints:\r\n  pay:\r\n    cluster: teams\r\n    {options}\r\n"
        )
        return path, read_config(path)

    with transaction.atomic():
        yield file_with
        transaction.set_rollback(True)


def test_a_scope_and_its_masks_survive_import_and_export(file_with):
    import_rows(*file_with(f"{TYPED}\r\n    masking: [{{topic: a, keep: 'id, at', tags: PII}}]"))
    exported = yaml.safe_load(export_yaml())["endpoints"]["pay"]
    assert exported["scope"] == Endpoint.objects.get(name="pay").scope == SCOPE
    assert (exported["masking"][0]["keep"], exported["masking"][0]["tags"]) == (
        ["id", "at"],
        ["PII"],
    )


def test_an_override_and_a_removal_are_loaded_and_audited(file_with, monkeypatch):
    load(*file_with(TYPED))
    with monkeypatch.context() as patch:
        patch.setenv("KAFKA_MCP_ENDPOINTS_PAY_SCOPE_TOPICS_DENY", "pay.cards, pay.pins")
        load(*file_with(TYPED))
        (change,) = AuditRecord.objects.first().details["changes"]
        assert change["before"] == SCOPE
        assert change["after"]["topics"]["deny"] == ["pay.cards", "pay.pins"]
        patch.setenv("KAFKA_MCP_ENDPOINTS_PAY_SCOPE_TOPICS_DENY", "pay cards")
        with pytest.raises(ConfigError, match="overridden by KAFKA_MCP_ENDPOINTS_PAY_SCOPE_TOPICS"):
            load(*file_with(TYPED))
    load(*file_with(""))
    assert Endpoint.objects.get(name="pay").scope is None


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("scope:", "pay.scope: is empty"),
        ("scope: {}", "pay.scope: is empty"),
        ("scope: {topics: {read: a}, groups: }", "scope.groups: is empty"),
        ("scope: {topics: {read: []}}", "scope.topics: It is empty"),
        ("scope: {topics: {deny: a}}", "pay.scope: The scope is empty"),
        ("scope: {topics: [a]}", "scope.topics: must be a block of keys"),
        ("scope: {topics: {reed: a}}", "scope.topics.reed: unknown key; .* read"),
        ("scope: {topics: {read: ['a[']}}", "scope.topics.read: 'a.' has a bracket"),
        ("scope: {topics: {read: [*.dlq]}}", r"line 5: .* begins with \* in quotes"),
        ("masking: [{topic: a, key: true, keep: []}]", r"masking\[0\].keep: is empty"),
    ],
)
def test_a_mistake_names_its_key_and_loads_nothing(file_with, options, error):
    with pytest.raises(ConfigError, match=error):
        load(*file_with(options))
    assert not Endpoint.objects.filter(name="pay").exists()


def test_check_tries_scopes_and_masks_on_the_clusters_that_it_can_reach(kafka, topics, tmp_path):
    topic = topics.create()
    topics.produce(topic, [b'{"cardNumber": "4111-1111", "note": "hello"}'])
    policy = {
        "scope": {"topics": {"write": [topic, "no-such.*"]}},
        "masking": [{"topic": topic, "fields": ["card_number", "iban"]}],
    }
    clusters = {"up": {"brokers": kafka.brokers}, "down": {"brokers": f"127.0.0.1:{free_port()}"}}
    endpoints = {name: {"cluster": name, **policy} for name in clusters}
    path = tmp_path / "kafka-mcp.json"
    path.write_text(json.dumps({"clusters": clusters, "endpoints": endpoints}))

    down, _, up = run(tmp_path, "config", "check", str(path)).stdout.partition("  up: ")

    assert "is valid" in down
    assert "not tried on the cluster" in down
    assert f"read and write: 1 ({topic})" in up
    assert "topics.write: no-such.* matches no topic" in up
    assert "hello" in up
    assert "4111" not in up
    (unmatched,) = (line for line in up.partition("mask on")[2].splitlines() if "warning" in line)
    assert "iban" in unmatched
