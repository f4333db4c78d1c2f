"""An approval covers what its approver saw, and no more."""

import time

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from endpoints.approvals.decisions import approve
from endpoints.models import Approval
from tests.support.groups import commit, commits_of, drop_records, fill
from tests.support.readback import overrides, partition_count, start_offset
from tests.support.rows import add_user
from tests.support.waiting import wait_until

DAY = 86_400_000
ACKNOWLEDGED = {"acknowledge_data_loss": True}


@pytest.fixture(scope="module")
def ask(connect):
    """Asks for a write, and returns the function that approves it and gives its status."""
    agent, approver = connect(approval=True), add_user("Approvers")

    def ask(tool, **item):
        approval = agent.call(tool, items=[item], confirm=True)["approval"]["id"]

        def agree():
            approve(Approval.objects.get(pk=approval), approver)
            return agent.call("get_approval", id=approval)

        return agree

    return ask


def test_a_topic_made_anew_is_not_the_one_that_was_approved(ask, topics):
    name = topics.create()
    agree = ask("delete_topic", topic=name)
    topics.admin.delete_topics([name])[name].result(60)
    wait_until(lambda: partition_count(topics, name) is None)
    topics.create(name=name)

    assert "id of topic" in agree()["error"]
    assert partition_count(topics, name) == 1


def now_ms():
    return int(time.time() * 1000)


def alter(topics, name, values):
    entries = [
        ConfigEntry(k, v, incremental_operation=AlterConfigOpType.SET) for k, v in values.items()
    ]
    resource = ConfigResource("topic", name, incremental_configs=entries)
    topics.admin.incremental_alter_configs([resource])[resource].result(60)
    wait_until(lambda: values.items() <= overrides(topics, name).items())


@pytest.mark.parametrize("days_old", [0, 3])
def test_shorter_retention_is_not_applied_to_messages_that_nobody_saw(ask, topics, days_old):
    name = topics.create()
    agree = ask("alter_topic_config", topic=name, set={"retention.ms": "1"}, **ACKNOWLEDGED)
    topics.produce(name, [{"value": b"x", "timestamp": now_ms() - days_old * DAY}])

    assert "more than the approver saw" in agree()["error"]
    assert overrides(topics, name) == {}


def test_messages_that_expire_while_a_request_waits_were_announced(ask, agent, topics):
    name = topics.create()
    topics.produce(name, [b"x"] * 5000)
    edit = {"topic": name, "set": {"retention.ms": "60000"}}
    [warning] = agent.one("alter_topic_config", **edit)["warnings"]
    assert "Within an hour Kafka may delete up to 5,000 messages" in warning
    # Instead of waiting out the minute: these have a few seconds left.
    edit["topic"] = name = topics.create()
    topics.produce(name, [{"value": b"x", "timestamp": now_ms() - 56_000}] * 5000)
    agree = ask("alter_topic_config", **edit)
    assert "5,000 messages" in Approval.objects.latest("created_at").items[0]["summary"]

    wait_until(lambda: agent.one("alter_topic_config", **edit).get("messages_past_retention"))

    assert agree()["state"] == "applied"
    wait_until(lambda: start_offset(topics, name) == 5000)


@pytest.mark.parametrize(
    ("edit", "meanwhile"),
    [
        ({"retention.ms": "7200000"}, {"retention.ms": str(7 * DAY)}),
        ({"retention.ms": "60000"}, {"cleanup.policy": "compact"}),
        ({"retention.ms": "3600000", "flush.ms": "5"}, {"retention.ms": str(7 * DAY)}),
    ],
)
def test_a_change_is_void_once_what_it_changes_from_differs(ask, topics, edit, meanwhile):
    before = {"retention.ms": "3600000"}
    name = topics.create(config=before)
    agree = ask("alter_topic_config", topic=name, set=edit)
    alter(topics, name, meanwhile)

    assert "has changed" in agree()["error"]
    assert overrides(topics, name) == before | meanwhile


def test_steady_traffic_is_announced_and_voids_nothing(ask, agent, topics):
    shorter, smaller, doomed = names = [topics.create() for _ in range(3)]
    for name in names:
        # One every ten seconds until a minute from now, so the rate holds however slow this runs.
        stamps = range(now_ms() - 200_000, now_ms() + 60_000, 10_000)
        topics.produce(name, [{"value": b"x" * 100, "timestamp": at} for at in stamps])
    assert "still being written to" in agent.one("delete_topic", topic=doomed)["warnings"][1]
    requests = [
        ask("alter_topic_config", topic=shorter, set={"retention.ms": "1"}, **ACKNOWLEDGED),
        ask("alter_topic_config", topic=smaller, set={"retention.bytes": "9"}, **ACKNOWLEDGED),
        ask("delete_topic", topic=doomed, **ACKNOWLEDGED),
    ]
    for name in names:
        topics.produce(name, [b"x"] * 10)

    assert [agree()["state"] for agree in requests] == ["applied"] * 3


def test_new_messages_do_not_pass_for_those_that_have_expired(ask, topics):
    name = fill(topics, [5])
    agree = ask("delete_topic", topic=name, **ACKNOWLEDGED)
    drop_records(topics, name, 5)
    topics.produce(name, [b"new"] * 5)

    assert "messages ever written" in agree()["error"]


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("delete_topic", ACKNOWLEDGED),
        ("delete_records", {"partition": 0, "before_offset": 3, **ACKNOWLEDGED}),
        ("add_partitions", {"partitions": 2, "acknowledge_key_ordering": True}),
        ("alter_topic_config", {"set": {"retention.ms": "1"}, **ACKNOWLEDGED}),
    ],
)
def test_a_group_that_comes_does_not_pass_for_one_that_went(ask, topics, tool, fields):
    name = fill(topics, [5])
    old = commit(topics, name, {0: 1})
    agree = ask(tool, topic=name, **fields)
    topics.admin.delete_consumer_groups([old])[old].result(60)
    new = commit(topics, name, {0: 1})

    assert new in agree()["error"]


def test_growth_is_void_once_the_count_that_it_grows_from_differs(ask, agent, topics):
    name = topics.create()
    agree = ask("add_partitions", topic=name, partitions=4)
    agent.one("add_partitions", confirm=True, topic=name, partitions=2)

    assert "partitions: 1 then, 2 now" in agree()["error"]


@pytest.mark.parametrize("tool", ["commit_offset", "delete_consumer_group"])
def test_commits_that_have_moved_void_a_request_though_their_sum_is_the_same(ask, topics, tool):
    name = fill(topics, [5, 5])
    group = commit(topics, name, {0: 1, 1: 3})
    move = {"topic": name, "position": "latest"} if tool == "commit_offset" else {}
    agree = ask(tool, group=group, **move)
    commit(topics, name, {0: 3, 1: 1}, group)

    assert "has changed" in agree()["error"]
    assert commits_of(topics, group) == {(name, 0): 3, (name, 1): 1}


def test_a_relative_time_stays_the_moment_at_which_it_was_asked(ask, topics):
    name = topics.create()
    group = commit(topics, name, {0: 0})
    # One every 100 ms around an hour ago, so that any drift moves the target.
    first = now_ms() - 3_600_000
    topics.produce(name, [{"value": b"x", "timestamp": first + 100 * n} for n in range(900)])
    agree = ask("commit_offset", topic=name, group=group, timestamp="-1h")
    skipped = Approval.objects.latest("created_at").items[0]["loss_counts"]["skipped messages"]

    assert agree()["state"] == "applied"
    assert commits_of(topics, group) == {(name, 0): skipped}
