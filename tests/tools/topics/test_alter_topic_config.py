import time

import pytest

from tests.support.agent import ItemFailed
from tests.support.readback import overrides
from tools.topics.retention import lowered_age_limit, retention_warnings

DAY = 86_400_000


def test_the_preview_changes_nothing_confirm_applies_it_and_undo_restores(agent, topics):
    before = {"retention.ms": "-1", "segment.ms": str(DAY), "flush.ms": "5000"}
    name = topics.create(config=before)
    item = {
        "topic": name,
        "set": {"retention.ms": f" {DAY}", "max.message.bytes": "2000"},
        "delete": ["segment.ms", "segment.ms"],
    }

    preview = agent.one("alter_topic_config", **item)
    assert [(c["key"], c["action"], c["current_source"]) for c in preview["changes"]] == [
        ("max.message.bytes", "set", "DEFAULT_CONFIG"),
        ("retention.ms", "set", "DYNAMIC_TOPIC_CONFIG"),
        ("segment.ms", "delete", "DYNAMIC_TOPIC_CONFIG"),
    ]
    assert not preview["applied"]
    assert overrides(topics, name) == before

    result = agent.one("alter_topic_config", confirm=True, **item)
    assert [(c["resulting"], c["resulting_source"]) for c in result["changes"]] == [
        ("2000", "DYNAMIC_TOPIC_CONFIG"),
        (str(DAY), "DYNAMIC_TOPIC_CONFIG"),
        (str(7 * DAY), "DEFAULT_CONFIG"),
    ]
    after = {"retention.ms": str(DAY), "max.message.bytes": "2000", "flush.ms": "5000"}
    assert overrides(topics, name) == after

    assert agent.call("alter_topic_config", **result["undo"])["applied"] == 1
    assert overrides(topics, name) == before


@pytest.fixture(scope="module")
def aged(topics):
    name = topics.create(2, config={"retention.ms": str(30 * DAY)})
    now = int(time.time() * 1000)
    ages = [(0, 10), (0, 5), (0, 0), (1, 8)]
    topics.produce(
        name, [{"value": b"x", "partition": p, "timestamp": now - d * DAY} for p, d in ages]
    )
    return name


@pytest.mark.parametrize(("days", "count"), [(1, 3), (9, 1), (20, None), (60, None)])
def test_shorter_retention_counts_the_messages_it_would_delete(agent, aged, days, count):
    edit = {"set": {"retention.ms": str(days * DAY)}, "acknowledge_data_loss": True}

    result = agent.one("alter_topic_config", topic=aged, **edit)

    assert result.get("messages_past_retention") == count
    assert [f"up to {count} message" in text for text in result["warnings"]] == [True] * bool(count)


def test_retention_older_than_the_calendar_deletes_nothing(agent, topics):
    name = topics.create(config={"retention.ms": "-1"})

    result = agent.one("alter_topic_config", topic=name, set={"retention.ms": str(2**63 - 1)})

    assert result["warnings"] == []


@pytest.mark.parametrize(
    "edit",
    [
        {"set": {"retention.ms": "1000"}},
        {"set": {"cleanup.policy": "compact, delete"}},
        {"delete": ["segment.ms"]},
    ],
)
def test_asking_for_what_is_already_so_applies_nothing(agent, topics, edit):
    name = topics.create(config={"retention.ms": "1000", "cleanup.policy": "compact,delete"})

    answer = agent.call("alter_topic_config", items=[{"topic": name, **edit}], confirm=True)

    assert (answer["succeeded"], answer["applied"]) == (1, 0)
    assert "undo" not in answer["results"][0]["result"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({}, "Nothing to change"),
        ({"set": {" ": "1"}}, "must not be empty"),
        ({"set": {"flush.ms": "1"}, "delete": ["flush.ms"]}, "both set and delete: flush.ms"),
        ({"set": {"retention": "1"}}, "Unknown topic config name: retention"),
        ({"set": {"retention.ms": "1 day"}}, "Not a number"),
        ({"delete": ["retention"]}, "Unknown topic config in delete: retention"),
        ({"topic": "no-such-topic", "delete": ["flush.ms"]}, "does not exist"),
    ],
)
def test_a_bad_edit_fails_in_the_preview(agent, aged, edit, cause):
    with pytest.raises(ItemFailed, match=cause):
        agent.one("alter_topic_config", **{"topic": aged, **edit})


@pytest.mark.parametrize(
    ("policy", "retention", "edits", "limit"),
    [
        ("delete", "100", {"retention.ms": "50"}, 50),
        ("delete", "-1", {"retention.ms": "0"}, 0),
        ("delete", "100", {"retention.ms": "200"}, None),
        ("delete", "100", {"retention.ms": "-1"}, None),
        ("compact", "100", {"retention.ms": "50"}, None),
        ("compact", "100", {"cleanup.policy": "compact, delete"}, 100),
        ("delete", "100", {"cleanup.policy": "compact", "retention.ms": "50"}, None),
        ("compact", "100", {"cleanup.policy": None, "retention.ms": "50"}, 50),
    ],
)
def test_messages_expire_sooner_only_under_the_delete_policy(policy, retention, edits, limit):
    current = {"cleanup.policy": policy, "retention.ms": retention}

    assert lowered_age_limit(current, edits) == limit


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("retention.bytes", "1024"),
        ("cleanup.policy", "compact"),
        ("retention.ms", None),
        ("retention.bytes", None),
        ("cleanup.policy", None),
    ],
)
def test_each_way_of_losing_messages_warns(key, value):
    current = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}

    [warning] = retention_warnings(current, {key: value})

    assert warning.startswith(key)
