"""What a change of configuration says that it deletes or refuses, against what Kafka then does."""

import time

import pytest

from tests.support.agent import ItemFailed
from tests.support.groups import commit
from tests.support.readback import overrides, start_offset
from tests.support.rows import calls_on, unique
from tests.support.waiting import wait_until
from tools.topics.config_risks import KAFKA_DEFAULTS, config_warnings, replica_warnings

DAY = 86_400_000


def days_ago(days):
    return int(time.time() * 1000) - days * DAY


def apply_acknowledged(agent, topics, name, **edit):
    """Checks that it is refused without the acknowledgement, and gives the first warning."""
    before = overrides(topics, name)
    with pytest.raises(ItemFailed, match="acknowledge_data_loss"):
        agent.one("alter_topic_config", confirm=True, topic=name, **edit)
    assert overrides(topics, name) == before
    edit["acknowledge_data_loss"] = True
    return agent.one("alter_topic_config", confirm=True, topic=name, **edit)["warnings"][0]


@pytest.mark.parametrize(
    ("config", "edit"),
    [
        ({"retention.ms": "-1"}, {"set": {"retention.ms": str(DAY)}}),
        ({"retention.ms": "-1"}, {"set": {"retention.ms": " 5\0"}}),
        ({"retention.ms": "-1"}, {"delete": ["retention.ms"]}),
        ({"cleanup.policy": "compact"}, {"delete": ["cleanup.policy"]}),
        ({"cleanup.policy": "compact"}, {"set": {"cleanup.policy": "compact,delete"}}),
    ],
)
def test_old_messages_are_counted_before_they_go(agent, topics, config, edit):
    name = topics.create(config=config)
    old = [{"key": f"k{n}", "value": b"x", "timestamp": days_ago(8)} for n in range(20)]
    topics.produce(name, old)
    behind, done = commit(topics, name, {0: 5}), commit(topics, name, {0: 20})

    warning = apply_acknowledged(agent, topics, name, **edit)

    assert "up to 20 messages" in warning and behind in warning and done not in warning
    wait_until(lambda: start_offset(topics, name) == 20)


def test_a_dropped_override_shows_the_brokers_value_beforehand(agent, topics):
    config = {"retention.ms": "9", "segment.ms": "9", "max.message.bytes": "2000000"}
    name = topics.create(config=config | {"remote.log.delete.on.disable": "true"})
    item = {"topic": name, "delete": [*config, "remote.log.delete.on.disable"]}

    preview = agent.one("alter_topic_config", **item)
    result = agent.one("alter_topic_config", confirm=True, **item)

    inherited = [change["inherited"] for change in preview["changes"]]
    assert inherited == [change["resulting"] for change in result["changes"]]
    assert "max.message.bytes becomes 1048588" in preview["warnings"][0]
    [facts] = calls_on(agent.endpoint).first().details["items"]
    assert facts["retention.ms"] == {"before": "9", "after": str(7 * DAY)}


def test_a_size_limit_needs_the_acknowledgement_only_below_what_is_stored(agent, topics):
    name = topics.create()
    topics.produce(name, [b"x" * 1000] * 30)

    assert agent.one("alter_topic_config", True, topic=name, set={"retention.bytes": "99000"})
    warning = apply_acknowledged(agent, topics, name, set={"retention.bytes": "0"})

    assert "up to 30 messages" in warning
    wait_until(lambda: start_offset(topics, name) == 30)


def test_compaction_deletes_older_values_and_messages_without_a_key(agent, topics):
    name = topics.create(config={"segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    hour_ago = days_ago(0) - 3_600_000
    for step, key in enumerate(["a", None, "a", "b"]):
        topics.produce(name, [{"key": key, "value": b"x", "timestamp": hour_ago + 1000 * step}])

    warning = apply_acknowledged(agent, topics, name, set={"cleanup.policy": "compact"})

    assert "of the 4 messages stored, those that have no key" in warning
    wait_until(lambda: [record.offset() for record in topics.read(name)] == [2, 3])


def test_a_shorter_wait_for_compaction_needs_the_acknowledgement(agent, topics):
    name = topics.create(config={"cleanup.policy": "compact", "min.compaction.lag.ms": str(DAY)})
    topics.produce(name, [{"key": "a", "value": b"x"}] * 2)

    assert "Compaction" in apply_acknowledged(agent, topics, name, delete=["min.compaction.lag.ms"])


@pytest.mark.parametrize(
    ("key", "value", "record"),
    [
        ("max.message.bytes", "500", {"value": b"x" * 600}),
        ("cleanup.policy", "compact", {"value": b"x"}),
        ("message.timestamp.before.max.ms", "1000", {"value": b"x", "timestamp": days_ago(1)}),
    ],
)
def test_a_setting_that_refuses_messages_warns_on_both_tools(agent, topics, key, value, record):
    old, new = topics.create(), unique("new")

    altered = agent.one("alter_topic_config", topic=old, set={key: value})
    created = agent.one("create_topic", confirm=True, topic=new, configs={key: value})

    [warning] = altered["warnings"]
    assert key in warning and "refuses" in warning and warning in created["warnings"]
    with pytest.raises(AssertionError, match="Broker"):
        topics.produce(new, [record])


def test_a_new_topic_states_its_retention_and_the_brokers_counts(agent):
    configs = {"retention.ms": "60000", "min.insync.replicas": "2"}

    warnings = " ".join(agent.one("create_topic", topic=unique("new"), configs=configs)["warnings"])

    for fact in ("age of 1 minute", "(num.partitions), which is 1", "above the replication factor"):
        assert fact in warnings


def test_a_new_topic_with_kafkas_defaults_warns_of_no_risk(agent):
    preview = agent.one("create_topic", topic=unique("new"), partitions=1, replication_factor=1)

    assert preview["warnings"] == ["A topic's partition count can grow later, but never shrink."]


@pytest.mark.parametrize(
    ("key", "risky", "harmless"),
    [
        ("max.decompressed.message.bytes", "100", "2147483639"),
        ("message.timestamp.after.max.ms", "5", "7200000"),
        ("message.timestamp.type", "LogAppendTime", "CreateTime"),
        ("compression.type", "gzip", "producer"),
        ("unclean.leader.election.enable", "TRUE", "false"),
        ("remote.log.delete.on.disable", "true", "false"),
        ("remote.log.copy.disable", "true", "false"),
        ("delete.retention.ms", "5", "99999999999"),
        ("delete.retention.ms", None, "99999999999"),
    ],
)
def test_only_the_risky_direction_warns(key, risky, harmless):
    current = KAFKA_DEFAULTS | {"cleanup.policy": "compact"}

    [warning] = config_warnings(current, {key: risky})

    assert warning.startswith(key)
    assert config_warnings(current, {key: harmless}) == []


@pytest.mark.parametrize(
    ("minimum", "in_sync", "risk"),
    [("4", 3, "above the replication"), ("3", 3, "equals"), ("2", 1, "in sync"), ("2", 3, None)],
)
def test_a_minimum_of_replicas_is_judged_against_those_there_are(minimum, in_sync, risk):
    assert [risk in text for text in replica_warnings(minimum, 3, in_sync)] == [True] * bool(risk)
