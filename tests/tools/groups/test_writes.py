import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition

from tests.support.agent import CallFailed, ItemFailed
from tests.support.groups import (
    commit,
    commits_of,
    drop_records,
    fill,
    group_exists,
    wait_for_assignment,
)
from tests.support.rows import calls_on


@pytest.fixture(scope="module")
def topic(topics):
    return fill(topics, [10, 10])


def test_a_preview_moves_nothing_and_the_confirmed_call_does_what_it_said(agent, topics, topic):
    group = commit(topics, topic, {0: 4, 1: 6})
    item = {"topic": topic, "group": group, "partition": 0, "offset": 5}

    preview = agent.one("commit_offset", **item)
    assert commits_of(topics, group) == {(topic, 0): 4, (topic, 1): 6}
    assert (preview["applied"], preview["skipped_messages"]) == (False, 1)
    assert preview["warnings"] == ["1 message will never be processed by this group."]

    done = agent.one("commit_offset", confirm=True, **item)
    assert commits_of(topics, group) == {(topic, 0): 5, (topic, 1): 6}
    assert done["partitions"] == [preview["partitions"][0] | {"resulting_offset": 5}]
    recorded = json.dumps(calls_on(agent.endpoint).first().details)
    assert '"before": {"0": 4}, "after": {"0": 5}' in recorded


def test_undo_restores_commits_and_their_absence(agent, topics, topic):
    group = commit(topics, topic, {1: 6})

    done = agent.one("commit_offset", confirm=True, topic=topic, group=group, position="earliest")
    assert commits_of(topics, group) == {(topic, 0): 0, (topic, 1): 0}
    assert [partition["resulting_offset"] for partition in done["partitions"]] == [0, 0]
    assert done["replayed_messages"] == 6 and "processed twice" in done["warnings"][0]

    assert agent.call("commit_offset", **done["undo"])["applied"] == 2
    assert commits_of(topics, group) == {(topic, 1): 6}


def metadata_of(kafka, group):
    """Not with confluent-kafka, which adds a byte to the text."""
    with closing(KafkaAdminClient(bootstrap_servers=kafka.brokers)) as admin:
        return {at: one.metadata for at, one in admin.list_group_offsets(group)[group].items()}


def test_undo_restores_the_metadata_that_a_move_clears(agent, kafka, topics, topic):
    group = commit(topics, topic, {0: 0})
    with closing(KafkaAdminClient(bootstrap_servers=kafka.brokers)) as admin:
        staged = {
            TopicPartition(topic, n): OffsetAndMetadata(at, "AgAAAZé=")
            for n, at in enumerate([4, 10])
        }
        admin.alter_group_offsets(group, staged)

    done = agent.one("commit_offset", confirm=True, topic=topic, group=group, position="latest")
    assert metadata_of(kafka, group) == {(topic, 0): "", (topic, 1): "AgAAAZé="}
    assert "metadata of 1 commit" in done["warnings"][1]

    agent.call("commit_offset", **done["undo"])
    assert commits_of(topics, group) == {(topic, 0): 4, (topic, 1): 10}
    assert set(metadata_of(kafka, group).values()) == {"AgAAAZé="}


def test_a_packed_undo_restores_metadata_and_absence_and_only_when_it_is_whole(
    agent, kafka, topics
):
    topic = fill(topics, [3] * 8)
    group = commit(topics, topic, {0: 0})
    staged = {TopicPartition(topic, n): OffsetAndMetadata(n % 3, f"{n}" * 4000) for n in range(7)}
    with closing(KafkaAdminClient(bootstrap_servers=kafka.brokers)) as admin:
        admin.alter_group_offsets(group, staged)
    commits, metadata = commits_of(topics, group), metadata_of(kafka, group)

    done = agent.one("commit_offset", confirm=True, topic=topic, group=group, position="latest")

    [item] = done["undo"]["items"]
    text = item["restore"]
    assert len(json.dumps(done)) < 4000
    for wrong, fault in [
        ({"restore": text[:-8]}, "damaged"),
        ({"restore": text[:30] + text[30:].swapcase()}, "damaged"),
        ({"restore": "é"}, "damaged"),
        ({"group": commit(topics, topic, {0: 0})}, "another group"),
        ({"partition": 0}, "leave partition out"),
    ]:
        with pytest.raises(ItemFailed, match=fault):
            agent.one("commit_offset", confirm=True, **item | wrong)
    agent.call("commit_offset", **done["undo"])
    assert commits_of(topics, group) == commits
    assert metadata.items() <= metadata_of(kafka, group).items()


def test_a_change_of_metadata_alone_is_applied_and_can_be_undone(agent, kafka, topics, topic):
    group = commit(topics, topic, {0: 4})
    item = {"topic": topic, "group": group, "partition": 0, "offset": 4, "confirm": True}

    done = agent.one("commit_offset", metadata="state", **item)
    assert metadata_of(kafka, group) == {(topic, 0): "state"}
    with pytest.raises(ItemFailed, match="OFFSET_METADATA_TOO_LARGE"):
        agent.one("commit_offset", metadata="x" * 5000, **item)

    agent.call("commit_offset", **done["undo"])
    assert metadata_of(kafka, group) == {(topic, 0): ""}


def test_a_time_goes_to_the_first_record_at_or_after_it_or_else_the_end(agent, topics):
    topic, noon = topics.create(2), datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    stamps = {0: (-5, 0, 5), 1: (-9, -8)}
    topics.produce(
        topic,
        [
            {"value": b"x", "partition": number, "timestamp": int(noon.timestamp() + step) * 1000}
            for number, steps in stamps.items()
            for step in steps
        ],
    )
    group = commit(topics, topic, {0: 3, 1: 0})

    done = agent.one(
        "commit_offset", confirm=True, topic=topic, group=group, timestamp=noon.isoformat()
    )

    assert commits_of(topics, group) == {(topic, 0): 1, (topic, 1): 2}
    assert ["note" in partition for partition in done["partitions"]] == [False, True]


def test_the_end_is_accepted_and_repeating_it_changes_nothing(agent, topics, topic):
    group = commit(topics, topic, {0: 4})
    items = [{"topic": topic, "group": group, "partition": 0, "offset": 10}]

    assert agent.call("commit_offset", items=items, confirm=True)["applied"] == 1
    again = agent.call("commit_offset", items=items, confirm=True)

    assert (again["applied"], again["succeeded"]) == (0, 1)
    assert "undo" not in again["results"][0]["result"]


def test_records_that_are_already_gone_do_not_count_as_skipped(agent, topics):
    topic = fill(topics, [10])
    group = commit(topics, topic, {0: 2})
    drop_records(topics, topic, 6)

    preview = agent.one("commit_offset", topic=topic, group=group, position="latest")

    assert preview["skipped_messages"] == 4
    assert preview["undo"]["items"][0]["offset"] == 6
    assert "nearest offset" in preview["warnings"][-1]


@pytest.mark.parametrize(
    ("item", "fault"),
    [
        ({}, "exactly one"),
        ({"partition": 0, "offset": 0, "position": "latest"}, "exactly one"),
        ({"offset": 3}, "needs a partition"),
        ({"position": "latest", "metadata": "m"}, "needs an offset"),
        ({"partition": 0, "offset": 0, "metadata": "é" * 20_000}, "32,767 bytes"),
        ({"partition": 0, "offset": 11}, "between 0 and 10"),
        ({"partition": 0, "offset": -1}, "between 0 and 10"),
        ({"partition": 2, "position": "latest"}, "Partition 2 .* does not exist"),
        ({"partition": -1, "position": "latest"}, "Partition -1 .* does not exist"),
        ({"position": "LATEST"}, "lower case"),
        ({"timestamp": "yesterday"}, "RFC 3339"),
        ({"position": "latest", "group": "nobody"}, "'nobody' does not exist"),
        ({"position": "latest", "topic": "no-such-topic"}, "'no-such-topic' does not exist"),
    ],
)
def test_a_bad_move_is_refused_with_its_fault(agent, topics, topic, item, fault):
    group = commit(topics, topic, {0: 4})

    with pytest.raises(ItemFailed, match=fault):
        agent.one("commit_offset", confirm=True, **{"topic": topic, "group": group} | item)

    assert commits_of(topics, group) == {(topic, 0): 4}
    assert not group_exists(topics, "nobody")


@pytest.mark.parametrize("partitions", [(0, 0), (None, None), (None, 1), (1, None)])
def test_overlapping_moves_are_duplicates(agent, topic, partitions):
    items = [
        {"topic": topic, "group": "g", "partition": p, "position": "latest"} for p in partitions
    ]

    with pytest.raises(CallFailed, match="duplicates"):
        agent.call("commit_offset", items=items)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_running_group_is_neither_moved_nor_deleted(
    agent, connect, topics, workload, topic, protocol
):
    group = commit(topics, topic, {0: 4})
    workload.reader(group, topic, fails_on=lambda _: True, settings={"group.protocol": protocol})
    wait_for_assignment(topics, group, 2)
    item = {"topic": topic, "group": group, "position": "latest"}

    for options in ({}, {"confirm": True}, {"confirm": True, "allow_active_members": True}):
        with pytest.raises(ItemFailed, match=r"active members.*Stop.*16 messages") as refusal:
            agent.one("commit_offset", **item, **options)
        assert "allow_active_members" not in str(refusal.value)
    flagged = [item | {"allow_active_members": True}]
    assert "approval" not in connect(approval=True).call(
        "commit_offset", items=flagged, confirm=True
    )
    with pytest.raises(ItemFailed, match="active members"):
        agent.one("delete_consumer_group", group=group)
    assert commits_of(topics, group) == {(topic, 0): 4}


def test_a_group_is_deleted_only_once_confirmed(agent, topics, topic):
    group = commit(topics, topic, {1: 6})

    preview = agent.one("delete_consumer_group", group=group)
    assert commits_of(topics, group) == {(topic, 1): 6}
    assert (preview["would_delete"], preview["deleted"], preview["total_lag"]) == (True, False, 4)
    assert preview["offsets"] == [
        {"topic": topic, "partition": 1, "committed_offset": 6, "end_offset": 10, "lag": 4}
    ]
    assert "auto.offset.reset" in preview["warnings"][0] and "lag of 4" in preview["warnings"][1]

    done = agent.one("delete_consumer_group", confirm=True, group=group)
    assert done["deleted"] and "would_delete" not in done
    assert not group_exists(topics, group)
    assert f'"{topic}:1": 6' in json.dumps(calls_on(agent.endpoint).first().details)
    with pytest.raises(ItemFailed, match="does not exist"):
        agent.one("delete_consumer_group", confirm=True, group=group)
