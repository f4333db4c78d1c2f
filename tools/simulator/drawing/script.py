"""The actions that turn an empty playground into a scene."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clusters.errors import RequestError
from clusters.wording import listed
from tools.simulator.drawing.placement import default_replicas, find_keys
from tools.simulator.drawing.scene import Scene, ShownTopic
from tools.simulator.grammar.log import MAX_ACTIONS
from tools.simulator.grammar.parts import Action
from tools.simulator.size import PRIMARY

START_MS, STEP_MS = 500, 250
# Time for the last records to arrive before their producer is removed.
DELIVERY_MS = 2000
BUILT_IN_PRODUCER, BUILT_IN_GROUP = "p1", "c1"


@dataclass
class Script:
    actions: list[Action] = field(default_factory=list)

    def add(self, kind: str, *, after_ms: int = STEP_MS, **fields: Any) -> None:
        self.need_room(1)
        at = self.actions[-1]["at"] + after_ms if self.actions else START_MS
        self.actions.append({"kind": kind, "at": at, **fields})

    def need_room(self, actions: int) -> None:
        if len(self.actions) + actions > MAX_ACTIONS:
            raise RequestError(
                f"The drawing needs more than the {MAX_ACTIONS} actions that a link can hold. "
                "Lower maxRecordsPerPartition, or choose fewer topics."
            )


def write_script(scene: Scene, max_records: int, producers: Mapping[int, str]) -> list[Action]:
    """Adds to the scene's warnings wherever the playground can only approximate."""
    script = Script()
    _remove_built_in_clients(script, scene)
    for topic in scene.topics:
        _place_replicas(script, scene, topic)
    _break_brokers(script, scene)
    _fill_topics(script, scene, max_records)
    _add_groups(script, scene)
    for producer, topic_name in producers.items():
        script.add("add_producer", producerId=f"pid-{producer}", topic=topic_name)
    return script.actions


def _remove_built_in_clients(script: Script, scene: Scene) -> None:
    script.add("remove_producer", producerId=BUILT_IN_PRODUCER)
    if any(group.name == BUILT_IN_GROUP for group in scene.groups):
        scene.warnings.append(
            f"The playground has its own group {BUILT_IN_GROUP} and keeps it in place of yours: "
            f"it reads {PRIMARY} and has an extra member {BUILT_IN_GROUP}."
        )
    else:
        script.add("remove_group", groupId=BUILT_IN_GROUP)


def _place_replicas(script: Script, scene: Scene, topic: ShownTopic) -> None:
    name, factor = topic.size.name, topic.size.replication_factor
    hidden: set[int] = set()
    for partition in topic.real.partitions:
        hidden |= set(partition.replicas) - scene.brokers.keys()
        replicas = [
            scene.brokers[id_] for id_ in dict.fromkeys(partition.replicas) if id_ not in hidden
        ]
        default = default_replicas(scene.brokers.values(), partition.id, factor)
        if replicas and set(replicas) != set(default):
            script.add("reassign_partition", topic=name, partition=partition.id, replicas=replicas)
    if hidden:
        scene.warnings.append(
            f"Topic {topic.real.name} has replicas on brokers not shown: {listed(sorted(hidden))}."
        )


def _break_brokers(script: Script, scene: Scene) -> None:
    for real, name in scene.brokers.items():
        if real not in scene.online:
            script.add("kill_broker", brokerId=name)
    behind = {
        broker
        for topic in scene.topics
        for partition in topic.real.partitions
        for broker in set(partition.replicas) - set(partition.isr)
    }
    for real, name in scene.brokers.items():
        if real in behind and real in scene.online:
            script.add("set_replica_speed", brokerId=name, slow=True)
            scene.warnings.append(
                f"Broker {real} ({name}) is out of sync for at least one partition. "
                "The playground can only slow all of its replication."
            )


def _fill_topics(script: Script, scene: Scene, max_records: int) -> None:
    filled = 0
    for topic in scene.topics:
        wanted = _records_wanted(scene, topic, max_records)
        if not wanted:
            continue
        script.need_room(sum(wanted.values()))
        filled += 1
        producer, name = f"kp{filled}", topic.size.name
        script.add("add_producer", producerId=producer, topic=name)
        for key in find_keys(wanted, topic.size.partitions):
            script.add("produce", producerId=producer, topic=name, key=key)
        script.add("remove_producer", after_ms=DELIVERY_MS, producerId=producer)


def _records_wanted(scene: Scene, topic: ShownTopic, max_records: int) -> dict[int, int]:
    writable = scene.online & scene.brokers.keys()
    held = [partition for partition in topic.real.partitions if partition.records]
    wanted = {p.id: min(p.records, max_records) for p in held if writable & set(p.replicas)}
    if stranded := [partition.id for partition in held if partition.id not in wanted]:
        scene.warnings.append(
            f"Topic {topic.real.name} has records that are not drawn, because no live broker "
            f"shown holds their partitions: {listed(stranded)}."
        )
    return wanted


def _add_groups(script: Script, scene: Scene) -> None:
    for group in scene.groups:
        script.add("add_group", groupId=group.name, topics=group.topics)
        if group.lag:
            path = f"group.{group.name}.consumer.autoOffsetReset"
            script.add("config_change", path=path, value="earliest")
            scene.warnings.append(
                f"Group {group.real} has a lag of {group.lag}. A link cannot carry real offsets, "
                "so the group is shown reading from the start."
            )
        for member in group.members:
            script.add("add_consumer", groupId=group.name, memberId=member)
