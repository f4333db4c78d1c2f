"""The actions that turn an empty playground into a layout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clusters.errors import RequestError
from clusters.wording import listed
from tools.simulator.drawing.layout import PlaygroundLayout, ShownTopic
from tools.simulator.drawing.placement import default_replicas, find_keys
from tools.simulator.grammar.action_log import MAX_ACTIONS
from tools.simulator.grammar.payload_parts import Action
from tools.simulator.size import PRIMARY

START_MS, STEP_MS = 500, 250
# Time for the last records to arrive before their producer is removed.
DELIVERY_MS = 2000
BUILT_IN_PRODUCER, BUILT_IN_GROUP = "p1", "c1"


@dataclass
class ActionList:
    actions: list[Action] = field(default_factory=list)

    def add(self, kind: str, *, after_ms: int = STEP_MS, **fields: Any) -> None:
        self.check_room(1)
        at = self.actions[-1]["at"] + after_ms if self.actions else START_MS
        self.actions.append({"kind": kind, "at": at, **fields})

    def check_room(self, actions: int) -> None:
        if len(self.actions) + actions > MAX_ACTIONS:
            raise RequestError(
                f"The drawing needs more than the {MAX_ACTIONS} actions that a link can hold. "
                "Lower maxRecordsPerPartition, or choose fewer topics."
            )


def actions_for(
    layout: PlaygroundLayout, max_records: int, producers: Mapping[int, str]
) -> list[Action]:
    """Adds to the layout's warnings wherever the playground can only approximate."""
    log = ActionList()
    _remove_built_in_clients(log, layout)
    for topic in layout.topics:
        _place_replicas(log, layout, topic)
    _add_broker_faults(log, layout)
    _fill_topics(log, layout, max_records)
    _add_groups(log, layout)
    for producer, topic_name in producers.items():
        log.add("add_producer", producerId=f"pid-{producer}", topic=topic_name)
    return log.actions


def _remove_built_in_clients(log: ActionList, layout: PlaygroundLayout) -> None:
    log.add("remove_producer", producerId=BUILT_IN_PRODUCER)
    if any(group.name == BUILT_IN_GROUP for group in layout.groups):
        layout.warnings.append(
            f"The playground has its own group {BUILT_IN_GROUP} and keeps it in place of yours: "
            f"it reads {PRIMARY} and has an extra member {BUILT_IN_GROUP}."
        )
    else:
        log.add("remove_group", groupId=BUILT_IN_GROUP)


def _place_replicas(log: ActionList, layout: PlaygroundLayout, topic: ShownTopic) -> None:
    name, factor = topic.size.name, topic.size.replication_factor
    hidden: set[int] = set()
    for partition in topic.real.partitions:
        hidden |= set(partition.replicas) - layout.brokers.keys()
        replicas = [
            layout.brokers[id_] for id_ in dict.fromkeys(partition.replicas) if id_ not in hidden
        ]
        default = default_replicas(layout.brokers.values(), partition.id, factor)
        if replicas and set(replicas) != set(default):
            log.add("reassign_partition", topic=name, partition=partition.id, replicas=replicas)
    if hidden:
        layout.warnings.append(
            f"Topic {topic.real.name} has replicas on brokers not shown: {listed(sorted(hidden))}."
        )


def _add_broker_faults(log: ActionList, layout: PlaygroundLayout) -> None:
    for real, name in layout.brokers.items():
        if real not in layout.online:
            log.add("kill_broker", brokerId=name)
    behind = {
        broker
        for topic in layout.topics
        for partition in topic.real.partitions
        for broker in set(partition.replicas) - set(partition.isr)
    }
    for real, name in layout.brokers.items():
        if real in behind and real in layout.online:
            log.add("set_replica_speed", brokerId=name, slow=True)
            layout.warnings.append(
                f"Broker {real} ({name}) is out of sync for at least one partition. "
                "The playground can only slow all of its replication."
            )


def _fill_topics(log: ActionList, layout: PlaygroundLayout, max_records: int) -> None:
    filled = 0
    for topic in layout.topics:
        wanted = _records_wanted(layout, topic, max_records)
        if not wanted:
            continue
        log.check_room(sum(wanted.values()))
        filled += 1
        producer, name = f"kp{filled}", topic.size.name
        log.add("add_producer", producerId=producer, topic=name)
        for key in find_keys(wanted, topic.size.partitions):
            log.add("produce", producerId=producer, topic=name, key=key)
        log.add("remove_producer", after_ms=DELIVERY_MS, producerId=producer)


def _records_wanted(
    layout: PlaygroundLayout, topic: ShownTopic, max_records: int
) -> dict[int, int]:
    writable = layout.online & layout.brokers.keys()
    held = [partition for partition in topic.real.partitions if partition.records]
    wanted = {p.id: min(p.records, max_records) for p in held if writable & set(p.replicas)}
    if unavailable := [partition.id for partition in held if partition.id not in wanted]:
        layout.warnings.append(
            f"Topic {topic.real.name} has records that are not drawn, because no live broker "
            f"shown holds their partitions: {listed(unavailable)}."
        )
    return wanted


def _add_groups(log: ActionList, layout: PlaygroundLayout) -> None:
    for group in layout.groups:
        log.add("add_group", groupId=group.name, topics=group.topics)
        if group.lag:
            path = f"group.{group.name}.consumer.autoOffsetReset"
            log.add("config_change", path=path, value="earliest")
            layout.warnings.append(
                f"Group {group.real} has a lag of {group.lag}. A link cannot carry real offsets, "
                "so the group is shown reading from the start."
            )
        for member in group.members:
            log.add("add_consumer", groupId=group.name, memberId=member)
