"""A long list is cut and says so, while totals and the audit record cover all of it."""

import json
from types import SimpleNamespace

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewTopic

from tests.support.groups import commit, commits_of, fill, wait_for_assignment
from tests.support.rows import calls_on, unique
from tests.support.serializers import Serializers, record_schema
from tests.support.waiting import wait_until

PARTITIONS, GROUPS, TOPICS = 210, 110, 12


def warned(result, text):
    return any(text in warning for warning in result["warnings"])


@pytest.fixture(scope="module")
def wide(topics):
    """Its last partition is the one most behind."""
    topic = fill(topics, [1] * (PARTITIONS - 1) + [5])
    yield SimpleNamespace(topic=topic, commits=dict.fromkeys(range(PARTITIONS), 0))
    topics.admin.delete_topics([topic])[topic].result(60)


@pytest.fixture(scope="module")
def popular(topics):
    """Its last group is the one most behind."""
    topic, prefix = fill(topics, [5]), unique("group")
    groups = [f"{prefix}-{number:03}" for number in range(GROUPS)]
    for group in groups:
        commit(topics, topic, {0: 0 if group == groups[-1] else 3}, group)
    yield SimpleNamespace(topic=topic, last=groups[-1])
    for deletion in topics.admin.delete_consumer_groups(groups).values():
        deletion.result(60)


def test_the_lag_of_a_wide_topic_shows_its_worst_partitions(agent, topics, wide):
    group = commit(topics, wide.topic, wide.commits)

    result = agent.one("consumer_lag", topic=wide.topic, group=group, skip_consume_rate=True)

    shown = result["groups"][0]["partitions"]
    assert (len(shown), shown[-1]["lag"], result["total_lag"]) == (200, 5, PARTITIONS + 4)
    assert warned(result, "describe_consumer_group has the rest")


def test_a_described_group_lists_the_owners_of_the_partitions_shown(agent, topics, workload):
    topic = fill(topics, [1, 1, 5])
    group = commit(topics, topic, dict.fromkeys(range(3), 0))
    quick = {"heartbeat.interval.ms": 300}
    for client in "abc":
        workload.reader(group, topic, client_id=client, fails_on=lambda _: True, settings=quick)
    wait_for_assignment(topics, group, 3, members=3)

    result = agent.one("describe_consumer_group", group=group, max_partitions=1)

    [member], [partition] = result["members"], result["partitions"]
    assert member["assignments"] == [{"topic": topic, "partitions": [2]}]
    assert (partition["member_id"], result["total_lag"]) == (member["member_id"], 7)
    assert warned(result, "members shows 1 of 3")


def test_a_deleted_groups_offsets_are_all_in_the_audit_record(agent, topics, wide):
    group = commit(topics, wide.topic, wide.commits)

    result = agent.one("delete_consumer_group", confirm=True, group=group)

    assert (len(result["offsets"]), result["total_lag"]) == (100, PARTITIONS + 4)
    assert warned(result, f"offsets shows 100 of {PARTITIONS}")
    [item] = calls_on(agent.endpoint).first().details["items"]
    assert len(item["offsets"]["before"]) == PARTITIONS


def test_a_wide_move_is_previewed_in_part_and_can_be_undone_in_full(agent, topics, wide):
    group = commit(topics, wide.topic, wide.commits)
    move = {"topic": wide.topic, "group": group, "position": "latest"}

    preview = agent.one("commit_offset", **move)
    moved = agent.one("commit_offset", confirm=True, **move)

    assert (len(preview["partitions"]), preview["skipped_messages"]) == (100, PARTITIONS + 4)
    assert warned(preview, f"shows 100 of {PARTITIONS}")
    assert "undo" not in preview and "undo is long" in preview["note"]
    assert len(json.dumps(moved["undo"])) < 500
    [item] = calls_on(agent.endpoint).first().details["items"]
    assert item["offsets"]["after"][str(PARTITIONS - 1)] == 5
    assert agent.call("commit_offset", **moved["undo"])["applied"] == 1
    assert {at[1]: offset for at, offset in commits_of(topics, group).items()} == wide.commits


def test_the_items_of_a_batch_share_the_room_for_their_lists(agent, topics, wide):
    groups = [commit(topics, wide.topic, wide.commits) for _ in range(20)]
    moves = [{"topic": wide.topic, "group": group, "position": "latest"} for group in groups]

    moved = agent.call("commit_offset", items=moves, confirm=True)
    deleted = agent.call("delete_consumer_group", items=[{"group": group} for group in groups])

    assert (moved["applied"], deleted["succeeded"]) == (20, 20)
    assert max(len(json.dumps(answer)) for answer in (moved, deleted)) < 100_000


def test_open_transactions_shows_the_partitions_most_held_back(agent, topics, workload):
    topic = topics.create(2)
    workload.hang(unique("writer"), topic, [{"value": "x", "partition": n} for n in (0, 1, 1)])

    result = agent.one("open_transactions", topic=topic, max_partitions=1)

    assert [held["partition"] for held in result["partitions"]] == [1]
    assert warned(result, "shows 1 of 2")


def test_of_a_topics_many_groups_those_most_behind_are_shown(agent, popular):
    lag = agent.one("consumer_lag", topic=popular.topic, skip_consume_rate=True)
    cut = agent.one("delete_records", topic=popular.topic, partition=0, before_offset=4)

    assert (len(lag["groups"]), lag["groups"][-1]["group"]) == (50, popular.last)
    assert lag["total_lag"] == 2 * (GROUPS - 1) + 5
    assert (len(cut["affected_groups"]), cut["affected_groups"][0]["group"]) == (100, popular.last)
    assert warned(lag, f"shows 50 of {GROUPS}") and warned(cut, f"shows 100 of {GROUPS}")
    assert len(cut["warnings"]) < 15


@pytest.mark.parametrize(
    ("tool", "arguments"), [("delete_topic", {}), ("add_partitions", {"partitions": 2})]
)
def test_a_change_to_a_topic_names_only_its_first_groups(agent, popular, tool, arguments):
    preview = agent.one(tool, topic=popular.topic, **arguments)

    assert len(preview["consumer_groups"]) == 100
    assert warned(preview, f"consumer_groups shows 100 of {GROUPS}")


def test_a_group_on_many_topics_is_found_by_any_and_shown_by_its_worst(agent, topics):
    group = unique("mirror")
    names = [f"{group}-{number:02}" for number in range(TOPICS)]
    for created in topics.admin.create_topics([NewTopic(name, 1) for name in names]).values():
        created.result(60)
    topics.produce(names[-1], ["x"])
    request = [ConsumerGroupTopicPartitions(group, [TopicPartition(n, 0, 0) for n in names])]
    wait_until(lambda: not topics.admin.alter_consumer_group_offsets(request)[group].exception(60))

    listing = agent.call("list_consumer_groups", topic=names[-1])
    figures = agent.call("get_consumer_group_lag", group=group, max_topics=1)

    assert listing["groups"][0]["topics"] == names[:10]
    assert warned(listing, f"first 10 topics are shown for {group}")
    assert [entry["topic"] for entry in figures["retentionRisk"]] == names[-1:]
    assert warned(figures, f"1 most behind of {TOPICS} topics")


def test_a_huge_schema_is_cut_until_it_is_asked_for(agent, kafka):
    subject, confluent = unique("huge"), Serializers(kafka.schema_registry)
    schema = record_schema(**{f"field_{number}": "string" for number in range(2000)})
    confluent.register(subject, record_schema())
    confluent.register(subject, schema)

    short = agent.one("get_schema", subject=subject, limit=1)
    needed = int(short["warnings"][0].rstrip(".").split()[-1])
    whole = agent.one("get_schema", subject=subject, max_bytes=needed)

    assert (len(short["schema"]), short["truncated"], short["versions"]) == (32_768, True, [2])
    assert warned(short, "shows 1 of 2")
    assert json.loads(whole["schema"]) == schema
    assert not whole.keys() & {"truncated", "warnings"}
