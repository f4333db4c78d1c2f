"""Every write in the catalogue, present and future, against every guard."""

import json
from contextlib import contextmanager

import pytest
from confluent_kafka.admin import NewPartitions
from django.db import connection

from audit.models import AuditRecord
from endpoints.catalogue import all_tools
from tests.support.agent import CallFailed, ItemFailed
from tests.support.groups import commit
from tests.support.readback import partition_count
from tests.support.rows import add_cluster, add_endpoint, calls_on, unique
from tests.support.waiting import wait_until
from tests.support.writes import WRITE_TOOLS, Scene

CROSS_CLUSTER = [name for name in WRITE_TOOLS if all_tools()[name].destination]


@pytest.fixture(scope="module")
def untouched(topics):
    scene = Scene(topics)
    scene.before = scene.state()
    return scene


@pytest.fixture(scope="module")
def elsewhere(database, kafka):
    """The same brokers under another name, which is all that policy goes by."""
    return lambda **fields: add_endpoint(add_cluster(kafka.brokers), **fields)


def refuse_all(agent, scene, tools, reason, **more):
    for tool in tools:
        with pytest.raises((CallFailed, ItemFailed), match=reason):
            agent.one(tool, confirm=True, **scene.item(tool), **more)
    assert scene.state() == scene.before
    return [(record.action, record.outcome) for record in calls_on(agent.endpoint).reverse()]


def denied(tools):
    return [(tool, "denied") for tool in tools]


def test_no_write_gets_through_a_read_only_endpoint(connect, untouched):
    agent = connect(read_only=True)

    assert refuse_all(agent, untouched, WRITE_TOOLS, "read-only") == denied(WRITE_TOOLS)
    assert [tool for tool in WRITE_TOOLS if tool in agent.tools()] == CROSS_CLUSTER


def test_no_write_gets_through_when_switched_off(connect, untouched):
    agent = connect(off=WRITE_TOOLS)

    assert refuse_all(agent, untouched, WRITE_TOOLS, "switched off") == denied(WRITE_TOOLS)
    assert not agent.tools().keys() & WRITE_TOOLS


@pytest.mark.parametrize(
    ("fields", "in_token", "reason"),
    [
        ({}, False, "Unknown cluster"),
        ({"read_only": True}, True, "no writable endpoint"),
        ({"off": CROSS_CLUSTER}, True, "no writable endpoint"),
    ],
)
def test_no_write_reaches_a_cluster_without_rights_there(
    connect, elsewhere, untouched, fields, in_token, reason
):
    there = elsewhere(**fields)
    agent = connect(also=[there] if in_token else [])

    outcomes = refuse_all(
        agent, untouched, CROSS_CLUSTER, reason, destination_cluster=there.cluster.name
    )

    assert outcomes == denied(CROSS_CLUSTER)


@contextmanager
def audit_table_refusing(endpoint):
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON audit_auditrecord "
            f"WHEN NEW.endpoint = '{endpoint.name}' BEGIN SELECT RAISE(ABORT, 'disk full'); END"
        )
        try:
            yield
        finally:
            cursor.execute("DROP TRIGGER refuse")


@pytest.mark.parametrize("approval", [False, True])
def test_no_write_gets_through_a_failing_audit_table(connect, server, untouched, approval):
    agent = connect(approval=approval)

    with audit_table_refusing(agent.endpoint):
        assert refuse_all(agent, untouched, WRITE_TOOLS, "audit log|database") == []

    lines = [json.loads(line) for line in server.log.splitlines() if agent.endpoint.name in line]
    assert [line["tool"] for line in lines if "not_stored" in line] == WRITE_TOOLS


def test_previews_and_requests_for_approval_change_nothing(connect, untouched):
    plain, guarded = connect(), connect(approval=True)

    for tool in WRITE_TOOLS:
        items = [untouched.item(tool)]
        preview = plain.call(tool, items=items, confirm="false")
        waiting = guarded.call(tool, items=json.dumps(items), confirm=True)
        assert (preview["succeeded"], preview["applied"]) == (1, 0)
        assert "confirm=true" in preview["results"][0]["result"]["note"]
        assert (waiting["applied"], waiting["approval"]["state"]) == (0, "pending")

    assert untouched.state() == untouched.before
    assert {record.outcome for record in calls_on(guarded.endpoint)} == {"pending_approval"}


def test_a_repeated_target_fails_the_whole_call(agent, untouched):
    for tool in set(WRITE_TOOLS) - {"produce_message"}:
        with pytest.raises(CallFailed, match="Items 0 and 1 are duplicates"):
            agent.call(tool, items=[untouched.item(tool)] * 2, confirm=True)

    assert untouched.state() == untouched.before


@pytest.mark.parametrize("tool", WRITE_TOOLS)
def test_an_allowed_write_happens_and_is_audited_without_content(connect, server, topics, tool):
    agent, scene = connect(), Scene(topics)
    before = scene.state()

    answer = agent.call(tool, items=[scene.item(tool)], confirm=True)

    assert answer["applied"] == 1, answer
    wait_until(lambda: scene.state() != before)
    record = calls_on(agent.endpoint).get()
    assert (record.outcome, record.writes, record.confirm) == ("ok", True, True)
    assert record.details["applied"] == record.item_count == 1
    assert scene.content not in str(calls_on(agent.endpoint).values().get()) + server.log


def test_no_script_or_content_reaches_the_audit_log_by_way_of_an_error(connect, server, untouched):
    agent, topic, script_text = connect(), untouched.topic, unique("script").replace("-", "")
    calls = [
        ("search_messages", {"topic": topic, "script": "throw new Error(value)"}),
        ("search_messages", {"topic": topic, "script": f"return {script_text} {script_text}"}),
        ("list_topics", {"script": f"return {script_text} {script_text}"}),
        ("produce_message", {"items": [{"topic": topic, "headers": {script_text: [script_text]}}]}),
    ]

    for tool, arguments in calls:
        with pytest.raises(CallFailed):
            agent.call(tool, **arguments)

    kept = str(list(calls_on(agent.endpoint).values())) + server.log
    assert calls_on(agent.endpoint).count() == len(calls)
    assert untouched.content not in kept
    assert script_text not in kept


def test_the_strictest_endpoint_of_another_cluster_applies_and_is_named(connect, elsewhere, topics):
    lax = elsewhere()
    strict = add_endpoint(lax.cluster, approval=True)
    agent, topic = connect(read_only=True, also=[lax, strict]), topics.create()
    item = {"topic": topic, "value": "v", "destination_cluster": lax.cluster.name}

    answer = agent.call("produce_message", items=[item], confirm=True)

    assert (answer["approval"]["state"], topics.read(topic)) == ("pending", [])
    record = calls_on(agent.endpoint).get()
    assert record.details["via_endpoints"] == {lax.cluster.name: strict.name}
    assert record.targets == f"{topic} ->{lax.cluster.name}/{topic}"


def test_an_item_that_is_already_so_is_audited_as_unchanged(connect, topics):
    agent, scene = connect(), Scene(topics)
    topics.admin.create_partitions([NewPartitions(scene.other, 2)])[scene.other].result(60)
    wait_until(lambda: partition_count(topics, scene.other) == 2)
    other_group = commit(topics, scene.topic, {0: 3})
    agent.one(
        "alter_topic_config", True, **scene.item("alter_topic_config") | {"topic": scene.other}
    )
    already = {
        "commit_offset": {"group": other_group},
        "alter_topic_config": {"topic": scene.other},
        "add_partitions": {"topic": scene.other},
    }

    for tool, fields in already.items():
        agent.call(tool, items=[scene.item(tool) | fields, scene.item(tool)], confirm=True)
        record = calls_on(agent.endpoint).first()
        same, changed = record.details["items"]
        assert (record.outcome, record.details["applied"]) == ("ok", 1)
        assert same == {"target": same["target"], "unchanged": True}
        assert "unchanged" not in changed


def test_every_target_of_a_long_batch_can_be_found_in_the_audit_log(agent):
    groups = [unique("group") for _ in range(100)]

    agent.call("delete_consumer_group", items=[{"group": group} for group in groups])

    record = AuditRecord.objects.get(subjects__kind="group", subjects__name=groups[-1])
    assert (record.outcome, record.item_count) == ("failed", 100)
    assert record.targets.endswith("and 90 more")
