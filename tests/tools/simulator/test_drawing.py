from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.errors import RequestError
from tests.tools.simulator.vectors import member_of
from tools.simulator.drawing.draw import DrawOptions, draw
from tools.simulator.drawing.names import extra_topic_names, id_names
from tools.simulator.drawing.placement import key_partition
from tools.simulator.drawing.snapshot import (
    ClusterState,
    GroupState,
    PartitionState,
    ProducerState,
    TopicState,
)
from tools.simulator.grammar.action_log import write_log
from tools.simulator.links import free_play_link


def topic(name, partitions=1, configs=None, **fields):
    fields = {"leader": 1, "replicas": (1,), "isr": (1,)} | fields
    return TopicState(
        name, [PartitionState(number, **fields) for number in range(partitions)], configs or {}
    )


def drawn(*topics, groups=(), online=(1,), **options):
    scene, actions = draw(ClusterState(frozenset(online), topics, groups), DrawOptions(**options))
    return scene, write_log(actions)


def test_the_clock_waits_for_records_to_arrive_before_their_producer_goes():
    group = GroupState(
        "billing.v2", [member_of("m-1", "app"), member_of("m-2", "app")], {"orders": {0: 1}}
    )

    _, log = drawn(topic("orders", latest=2), groups=[group])

    assert log.split(",") == [
        "RP:p1@500",
        "RG:c1@750",
        "AP:kp1:orders@1000",
        "P:kp1:orders:a@1250",
        "P:kp1:orders:b@1500",
        "RP:kp1@3500",
        "AG:billing-v2:orders@3750",
        "C:group.billing-v2.consumer.autoOffsetReset:earliest@4000",
        "AC:billing-v2:app@4250",
        "AC:billing-v2:app-2@4500",
    ]


def test_names_are_cut_between_characters_and_kept_apart():
    assert extra_topic_names(["a.b", "a-b", "a:b"]) == ["a-b", "a-b-2", "a-b-3"]
    assert extra_topic_names(["n" * 41, "n" * 42]) == ["n" * 40, "n" * 38 + "-2"]
    assert id_names(["x" + "é" * 30, "a|b c"]) == ["x" + "é" * 19, "a-b c"]


def test_size_carries_the_real_configs_within_the_playgrounds_bounds():
    configs = {
        "cleanup.policy": "delete, compact",
        "min.insync.replicas": "2",
        "retention.ms": "-1",
        "retention.bytes": "4096",
    }
    scene, _ = drawn(topic("orders", configs=configs), topic("x", configs={"cleanup.policy": ""}))
    assert scene.size == "1x1x1x*~1~1~1~d~~~~xxxxxxxxxx~cd~~4096~"


def test_all_breaches_come_in_one_error_and_become_warnings_with_clamp():
    wide = topic("orders", partitions=30, replicas=tuple(range(1, 13)))
    with pytest.raises(RequestError, match=r"10 of 12 brokers.*24 of orders's 30.*clamp=true"):
        drawn(wide)

    scene, _ = drawn(wide, clamp=True)

    assert scene.size == "10x24x10"
    warnings = " ".join(scene.warnings)
    for fact in ("10 of 12 brokers", "30 partitions", "factor 12", "not shown: 11, 12"):
        assert fact in warnings


def test_the_warning_says_why_each_topic_was_kept_and_counts_the_rest():
    topics = [topic(f"t{number:02}") for number in range(20)] + [topic("z", leader=None)]

    scene, _ = drawn(topic("orders"), *topics, requested=["t19"])

    [warning] = scene.warnings
    assert "t19 (listed in topics), z (unhealthy partitions: 1), t00 (first by name)" in warning
    assert warning.endswith("t13 and 5 more.")


def test_groups_are_kept_by_lag_then_members_then_id():
    def group(name, committed, members=0):
        return GroupState(name, [member_of("", "")] * members, {"orders": {0: committed}})

    groups = [group("a", 5), group("b", 5), group("c", 9), group("y", 5, 1), group("z", 0)]

    scene, log = drawn(topic("orders", latest=5), groups=groups)

    assert [shown.real for shown in scene.groups] == ["a", "b", "y", "z"]
    assert "AC:y:m1@" in log


def test_a_real_group_named_like_the_playgrounds_own_is_not_removed():
    scene, log = drawn(topic("orders"), groups=[GroupState("c1", [], {"orders": {0: 0}})])
    assert "RG:" not in log
    assert "own group c1" in scene.warnings[0]


@pytest.mark.parametrize(
    ("age_ms", "shown"), [(900_000, True), (900_001, False), (-5000, True), (None, False)]
)
def test_a_producer_is_active_for_fifteen_minutes(age_ms, shown):
    scene, log = drawn(topic("orders", producers=[ProducerState(7, age_ms, False)]), producers=True)
    assert ("AP:pid-7:orders" in log) == shown
    assert bool(scene.warnings) != shown


def test_producers_that_could_not_be_read_are_not_reported_as_idle():
    scene, _ = drawn(topic("orders", producers_error="It lacks READ."), producers=True)
    [warning] = scene.warnings
    assert "orders. It lacks READ." in warning


def test_too_many_records_are_refused_before_any_key_is_sought():
    with pytest.raises(RequestError, match=r"2000 actions.*maxRecordsPerPartition"):
        drawn(topic("orders", partitions=24, latest=10**12), max_records=10**9)


def test_a_topic_without_partitions_is_an_error():
    with pytest.raises(RequestError, match="no partitions for hollow"):
        drawn(topic("hollow", partitions=0))


brokers = st.integers(0, 12)
replicas = st.lists(brokers, max_size=4)
partitions = st.lists(
    st.builds(
        PartitionState, st.integers(0, 26), st.none() | brokers, replicas, replicas, latest=brokers
    ),
    min_size=1,
    max_size=4,
    unique_by=lambda partition: partition.id,
)
topic_names = st.just("orders") | st.text("a.-", min_size=1, max_size=2)
any_names = st.text(st.characters(codec="utf-8"), max_size=3) | st.text("c1,:@~.|", max_size=3)
groups = st.builds(
    GroupState,
    any_names,
    st.lists(st.builds(member_of, any_names, any_names), max_size=5),
    st.dictionaries(topic_names, st.just({0: 1}), max_size=3),
)
snapshots = st.builds(
    ClusterState,
    st.frozensets(brokers, min_size=1),
    st.lists(
        st.builds(TopicState, topic_names, partitions), max_size=9, unique_by=lambda t: t.name
    ),
    st.lists(groups, max_size=6, unique_by=lambda group: group.id),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(snapshots)
def test_any_snapshot_gives_one_loadable_link_with_records_on_their_own_partitions(snapshot):
    scene, actions = draw(snapshot, DrawOptions(clamp=True))
    reordered = replace(snapshot, topics=snapshot.topics[::-1], groups=snapshot.groups[::-1])

    assert draw(reordered, DrawOptions(clamp=True)) == (scene, actions)
    assert free_play_link("https://playground.test/", actions, size=scene.size).actions == actions
    live = scene.online & scene.brokers.keys()
    for shown in scene.topics:
        keys = [a["key"] for a in actions if "key" in a and a["topic"] == shown.size.name]
        assert [key_partition(key, shown.size.partitions) for key in keys] == [
            partition.id
            for partition in shown.real.partitions
            for _ in range(min(partition.records, 8))
            if live & set(partition.replicas)
        ]
