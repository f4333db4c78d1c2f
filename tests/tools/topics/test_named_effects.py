"""Whose state a topic holds, which groups a write touches, and what the audit log keeps of it."""

import pytest

from audit.models import AuditRecord
from tests.support.agent import ItemFailed
from tests.support.groups import commit, commits_of, fill, wait_for_assignment
from tests.support.rows import calls_on, unique
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def connect_offsets(topics):
    """Nothing in its name gives it away."""
    name = topics.create(config={"cleanup.policy": "compact,delete"})
    topics.produce(name, [{"key": b'["pg",{"server":"shop"}]', "value": b'{"lsn":7}'}])
    return name


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("delete_topic", {}),
        ("delete_records", {"partition": 0, "before_offset": 1}),
        ("add_partitions", {"partitions": 2}),
        ("alter_topic_config", {"set": {"cleanup.policy": "delete"}}),
        ("commit_offset", {"position": "latest"}),
    ],
)
def test_every_write_names_a_topic_of_connect(agent, topics, connect_offsets, tool, fields):
    group = {"group": commit(topics, connect_offsets, {0: 0})} if tool == "commit_offset" else {}

    preview = agent.one(tool, topic=connect_offsets, **fields, **group)

    assert "Kafka Connect's source offsets" in " ".join(preview["warnings"])


@pytest.mark.parametrize(("policy", "named"), [("compact", True), ("delete", False)])
def test_an_empty_topic_of_connect_is_known_by_its_setup(agent, topics, policy, named):
    name = topics.create(config={"cleanup.policy": policy}, name=f"{unique('etl')}-offsets")

    assert ("Connect" in str(agent.one("delete_topic", topic=name).get("warnings"))) == named


def test_a_new_topic_with_another_systems_name_says_so(agent):
    preview = agent.one("create_topic", topic=f"{unique('app')}-totals-changelog")

    assert "Kafka Streams" in preview["warnings"][-1]
    with pytest.raises(ItemFailed, match="is internal"):
        agent.one("create_topic", topic="__share_group_state")


def test_a_group_that_reads_without_a_commit_is_named(agent, topics, workload):
    name, group = fill(topics, [3]), unique("group")
    stopped = commit(topics, name, {0: 3})
    workload.reader(group, name, fails_on=lambda _: True)
    wait_for_assignment(topics, group, 1)

    grown = agent.one("add_partitions", topic=name, partitions=2)["warnings"]
    cut = agent.one("delete_records", topic=name, partition=0, before_offset=2)["warnings"]
    deleted = agent.one("delete_topic", topic=name)["warnings"]

    assert f"These groups will rebalance: {group}." in grown and stopped in str(grown)
    assert group in str(cut) and group in str(deleted)


def test_the_audit_log_keeps_the_offsets_that_go_with_a_topic(agent, topics):
    name = fill(topics, [5, 5])
    group = commit(topics, name, {0: 2, 1: 4})

    agent.one("delete_topic", confirm=True, topic=name, acknowledge_data_loss=True)

    wait_until(lambda: not commits_of(topics, group))
    record = calls_on(agent.endpoint).first()
    assert record.details["items"][0]["offsets"]["before"] == {group: {"0": 2, "1": 4}}
    assert record in about(group)


def test_a_groups_deletion_is_found_under_its_topics(agent, topics):
    name = fill(topics, [5])

    agent.one("delete_consumer_group", confirm=True, group=commit(topics, name, {0: 2}))

    assert calls_on(agent.endpoint).first() in about(name)


def about(name):
    return AuditRecord.objects.filter(subjects__name=name)
