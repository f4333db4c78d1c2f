"""Agents retry. The same record from the same caller is written once, and the answer says so."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db.models import F

from endpoints.approvals.decisions import approve, reject
from endpoints.models import Approval, SentRecord
from endpoints.repeats import LONGEST_SEND, WINDOW
from tests.support.agent import ItemFailed
from tests.support.rows import add_cluster, add_user, calls_on
from tests.support.topics import Topics
from tests.support.writes import WRITE_TOOLS, Scene


@pytest.fixture(scope="module")
def guarded(connect):
    return connect(approval=True)


@pytest.fixture(scope="module")
def approver(database):
    return add_user("Approvers")


def values(topics, topic):
    return [record.value().decode() for record in topics.read(topic)]


def batch(topic, count):
    return [{"topic": topic, "value": str(number)} for number in range(count)]


@pytest.mark.parametrize("tool", ["produce_message", "copy_message"])
def test_a_repeat_gives_the_first_address_and_again_writes_another(agent, topics, tool):
    scene = Scene(topics)
    item = scene.item(tool)
    first = agent.one(tool, True, **item)

    preview, repeat = agent.one(tool, **item), agent.one(tool, True, **item)

    for answer in (preview, repeat):
        assert not answer["applied"]
        assert "Not written again" in answer["note"]
        address = (answer["repeat_of"]["partition"], answer["repeat_of"]["offset"])
        assert address == (first["written_partition"], first["written_offset"])
    assert len(topics.read(scene.other)) == 1
    assert calls_on(agent.endpoint).first().details["items"][0]["unchanged"]
    assert agent.one(tool, True, **item, again=True)["written_offset"] == 1


def test_a_retried_batch_writes_only_the_rest(agent, topics):
    topic = topics.create()
    agent.call("produce_message", items=batch(topic, 3), confirm=True)

    answer = agent.call("produce_message", items=batch(topic, 10), confirm=True)

    assert (answer["applied"], answer["failed"]) == (7, 0)
    assert values(topics, topic) == list("0123456789")


def test_a_retry_that_overtakes_the_first_call_keeps_the_order(agent, topics):
    topic = topics.create()

    with ThreadPoolExecutor() as threads:
        calls = [
            threads.submit(agent.call, "produce_message", items=batch(topic, 10), confirm=True)
            for _ in range(3)
        ]

    assert sum(call.result()["applied"] for call in calls) == 10
    assert values(topics, topic) == list("0123456789")


def test_equal_items_of_one_call_are_each_written_once(agent, topics):
    topic = topics.create()

    applied = [
        agent.call("produce_message", items=batch(topic, 1) * 2, confirm=True)["applied"]
        for _ in range(2)
    ]

    assert (applied, values(topics, topic)) == ([2, 0], ["0", "0"])


def test_another_caller_and_a_later_call_write_it_again(agent, connect, topics):
    [item] = batch(topics.create(), 1)
    before = list(SentRecord.objects.values_list("pk", flat=True))
    agent.one("produce_message", True, **item)
    SentRecord.objects.exclude(pk__in=before).update(sent_at=F("sent_at") - WINDOW)

    assert agent.one("produce_message", True, **item)["applied"]
    assert connect().one("produce_message", True, **item)["applied"]


def test_a_record_whose_server_died_while_sending_it_is_in_doubt(agent, topics):
    [item] = batch(topics.create(), 1)
    before = list(SentRecord.objects.values_list("pk", flat=True))
    agent.one("produce_message", True, **item)
    SentRecord.objects.exclude(pk__in=before).update(
        state="sending", partition=None, offset=None, sent_at=F("sent_at") - LONGEST_SEND
    )

    repeat = agent.one("produce_message", True, **item)

    assert "Kafka has not confirmed it" in repeat["note"]
    assert (repeat["applied"], "offset" in repeat["repeat_of"]) == (False, False)


def test_a_record_that_kafka_refused_can_be_sent_again(connect, secured):
    user = secured.new_user()
    [login] = (connection := secured.connection(user)).sasl
    cluster = add_cluster(",".join(connection.brokers))
    cluster.sasl_entries.create(mechanism=login.mechanism, user=user, password=login.password)
    agent, [item] = connect(cluster), batch(Topics(secured.brokers).create(), 1)
    secured.allow(user, "DESCRIBE", "TOPIC", item["topic"])

    for _ in range(2):
        with pytest.raises(ItemFailed, match="WRITE"):
            agent.one("produce_message", True, **item)


def test_a_write_sent_twice_for_approval_waits_once(guarded, topics):
    scene = Scene(topics)

    for tool in WRITE_TOOLS:
        first, second = (guarded.call(tool, items=[scene.item(tool)], confirm=True) for _ in "12")
        assert first["approval"] == second["approval"]
        assert first["approval"]["id"] in second["results"][0]["result"]["note"]


def test_a_longer_batch_asks_only_for_what_does_not_wait_yet(guarded, approver, topics):
    topic = topics.create()
    first, second = (
        guarded.call("produce_message", items=batch(topic, count), confirm=True) for count in (1, 2)
    )
    assert second["results"][0]["result"]["repeat_of"]["approval"] == first["approval"]

    for asked in (second, first):
        approve(approval := Approval.objects.get(pk=asked["approval"]["id"]), approver)
        assert (approval.state, approval.error) == ("applied", "")

    assert values(topics, topic) == ["1", "0"]
    third = guarded.call("produce_message", items=batch(topic, 2), confirm=True)
    assert "approval" not in third
    assert [entry["result"]["repeat_of"]["offset"] for entry in third["results"]] == [1, 0]


def test_a_rejected_write_can_be_asked_for_again(guarded, approver, topics):
    items = batch(topics.create(), 1)
    first = guarded.call("produce_message", items=items, confirm=True)["approval"]["id"]
    reject(Approval.objects.get(pk=first), approver, "Not yet.")

    assert guarded.call("produce_message", items=items, confirm=True)["approval"]["id"] != first
