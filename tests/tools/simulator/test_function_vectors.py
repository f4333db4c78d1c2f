import pytest
from pydantic.alias_generators import to_snake

from clusters.errors import RequestError
from tests.tools.simulator.vectors import each_vector, member_of
from tools.simulator.drawing.draw import DrawOptions, draw
from tools.simulator.drawing.placement import default_replicas, key_partition
from tools.simulator.drawing.snapshot import (
    ClusterState,
    GroupState,
    PartitionState,
    ProducerState,
    TopicState,
)
from tools.simulator.grammar.action_log import write_log
from tools.simulator.grammar.compression import expand
from tools.simulator.links import free_play_link
from tools.simulator.size import TopicSize, write_size


@each_vector("expand")
def test_a_value_that_the_playground_wrote_expands(vector):
    assert expand(vector["input"]) == vector["output"]


@each_vector("link")
def test_parameters_come_in_the_playgrounds_order(vector):
    base = vector["output"].partition("?")[0]
    assert free_play_link(base, [], **vector["input"]).url == vector["output"]


@each_vector("size")
def test_size_carries_retention(vector):
    primary, *extras = (
        TopicSize(**{to_snake(name): value for name, value in topic.items()})
        for topic in vector["input"]["topics"]
    )
    assert write_size([vector["input"]["brokers"]], primary, extras) == vector["output"]


@each_vector("key_partition")
def test_keys_hash_as_in_the_playground(vector):
    key, counts = vector["input"]["key"], vector["input"]["partitionCounts"]
    assert [key_partition(key, count) for count in counts] == vector["output"]


@each_vector("default_placement")
def test_replicas_are_placed_as_in_the_playground(vector):
    given = vector["input"]
    brokers = [f"broker-{number + 1}" for number in range(given["brokers"])]
    assert vector["output"] == [
        default_replicas(brokers, partition, given["replicationFactor"])
        for partition in range(given["partitions"])
    ]


@each_vector("map_snapshot")
def test_a_snapshot_is_drawn_as_by_the_reference(vector):
    given = vector["input"]
    if vector.get("error"):
        with pytest.raises(RequestError, match="clamp"):
            draw(snapshot(given), options(given))
        return
    scene, actions = draw(snapshot(given), options(given))
    plain = write_log(actions)
    entries = [entry.rpartition("@")[0] for entry in plain.split(",")]
    brokers = {str(real): name for real, name in scene.brokers.items()}
    topics = {topic.real.name: topic.size.name for topic in scene.topics}

    def coded(code):
        return [entry for entry in entries if entry.startswith(f"{code}:")]

    observed = {
        "size": lambda _: scene.size,
        "startsWith": lambda start: plain[: len(start)],
        "counts": lambda codes: {code: len(coded(code)) for code in codes},
        "byCode": lambda codes: {code: coded(code) for code in codes},
        "producerIds": lambda _: [entry.split(":")[1] for entry in coded("AP")],
        "brokersShown": lambda _: sorted(brokers),
        "topicsShown": lambda _: sorted(topics),
        "groupsShown": lambda _: sorted(group.real for group in scene.groups),
        "brokerNames": lambda pairs: {real: brokers[real] for real in pairs},
        "topicNames": lambda pairs: {real: topics[real] for real in pairs},
        "warns": lambda _: bool(scene.warnings),
    }
    for aspect, expected in vector["output"].items():
        wanted = sorted(map(str, expected)) if aspect.endswith("Shown") else expected
        assert observed[aspect](expected) == wanted, aspect


def options(given):
    names = {"listedTopics": "requested", "maxRecordsPerPartition": "max_records"}
    return DrawOptions(**{names.get(name, name): v for name, v in given.get("options", {}).items()})


def snapshot(given):
    return ClusterState(
        frozenset(given["brokers"]),
        tuple(
            TopicState(t["name"], tuple(map(partition, t["partitions"]))) for t in given["topics"]
        ),
        tuple(map(group, given.get("groups", []))),
    )


def partition(given):
    producers = [
        ProducerState(p["id"], p["ageMs"], p.get("txnStartOffset", -1) >= 0)
        for p in given.get("producers", [])
    ]
    return PartitionState(**given | {"producers": producers})


def group(given):
    return GroupState(
        given["id"],
        [member_of(m.get("memberId", ""), m.get("clientId", "")) for m in given.get("members", [])],
        {
            topic: {int(number): offset for number, offset in offsets.items()}
            for topic, offsets in given["offsets"].items()
        },
    )
