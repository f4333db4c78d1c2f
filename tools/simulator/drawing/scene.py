"""The part of a snapshot that fits the playground, under the names that it has there."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from clusters.errors import RequestError
from clusters.wording import listed
from tools.simulator.drawing.choosing import group_candidate, keep_best, topic_candidates
from tools.simulator.drawing.names import extra_topic_names, id_names
from tools.simulator.drawing.snapshot import Group, Snapshot, Topic
from tools.simulator.size import CLEANUP_CODES, MAX_EXTRA_TOPICS, PRIMARY, TopicSize, write_size
from tools.simulator.topologies import SINGLE_DC
from tools.topics.retention import policies

MAX_GROUPS = 4
MAX_MEMBERS = 4
PLACEHOLDER = TopicSize(PRIMARY, partitions=1, replication_factor=1)


@dataclass(frozen=True)
class ShownTopic:
    # With only the partitions that are shown, in order.
    real: Topic
    size: TopicSize


@dataclass(frozen=True)
class ShownGroup:
    real: str
    name: str
    topics: list[str]
    members: list[str]
    lag: int


@dataclass
class Scene:
    online: frozenset[int]
    brokers: dict[int, str] = field(default_factory=dict)
    topics: list[ShownTopic] = field(default_factory=list)
    groups: list[ShownGroup] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Cuts that change the picture too much to make unasked.
    breaches: list[str] = field(default_factory=list)

    @property
    def size(self) -> str:
        sizes = {topic.size.name: topic.size for topic in self.topics}
        primary = sizes.pop(PRIMARY, PLACEHOLDER)
        return write_size([len(self.brokers)], primary, list(sizes.values()))


def fit(snapshot: Snapshot, requested: Collection[str], *, clamp: bool) -> Scene:
    """`requested` holds the topics that the caller named."""
    if empty := [topic.name for topic in snapshot.topics if not topic.partitions]:
        raise RequestError(f"The cluster reports no partitions for {listed(empty)}.")
    scene = Scene(snapshot.online)
    _add_brokers(scene, snapshot)
    _add_topics(scene, snapshot, requested)
    _add_groups(scene, snapshot)
    if scene.breaches and not clamp:
        raise RequestError(
            f"The cluster does not fit the playground. {' '.join(scene.breaches)} "
            "Set clamp=true to draw the part that fits."
        )
    scene.warnings[:0] = scene.breaches
    return scene


def _add_brokers(scene: Scene, snapshot: Snapshot) -> None:
    # Metadata lists live brokers only. A stopped one still shows as a replica.
    mentioned = {
        broker
        for topic in snapshot.topics
        for partition in topic.partitions
        for broker in (partition.leader, *partition.replicas, *partition.isr)
        if broker is not None
    }
    ids, places = sorted(snapshot.online | mentioned), SINGLE_DC.max_brokers
    scene.brokers = {real: f"broker-{number}" for number, real in enumerate(ids[:places], 1)}
    if len(ids) > places:
        scene.breaches.append(
            f"Only {places} of {len(ids)} brokers fit, which leaves out {listed(ids[places:])}."
        )


def _add_topics(scene: Scene, snapshot: Snapshot, requested: Collection[str]) -> None:
    topics = {topic.name: topic for topic in snapshot.topics}
    if primary := topics.pop(PRIMARY, None):
        _add_topic(scene, primary, PRIMARY)
    else:
        scene.warnings.append(
            f"The playground always has a topic {PRIMARY}. Here it is an empty placeholder."
        )
    candidates = topic_candidates(list(topics.values()), snapshot, requested)
    kept, warnings = keep_best(f"topics besides {PRIMARY}", candidates, MAX_EXTRA_TOPICS)
    too_many_requested = len(set(requested) - {PRIMARY}) > MAX_EXTRA_TOPICS
    (scene.breaches if too_many_requested else scene.warnings).extend(warnings)
    for real, name in zip(kept, extra_topic_names(kept), strict=True):
        if name != real:
            scene.warnings.append(f"Topic {real} is shown as {name}.")
        _add_topic(scene, topics[real], name)


def _add_topic(scene: Scene, topic: Topic, name: str) -> None:
    count = max(partition.id for partition in topic.partitions) + 1
    if count > (places := SINGLE_DC.max_partitions):
        scene.breaches.append(f"Only the first {places} of {topic.name}'s {count} partitions fit.")
    factor = max(1, *(len(partition.replicas) for partition in topic.partitions))
    if factor > len(scene.brokers):
        scene.warnings.append(
            f"Topic {topic.name} has replication factor {factor}, "
            f"lowered to the {len(scene.brokers)} brokers shown."
        )
        factor = len(scene.brokers)
    size = _configured(TopicSize(name, min(count, places), factor), topic.configs)
    shown = sorted((p for p in topic.partitions if p.id < places), key=lambda p: p.id)
    scene.topics.append(ShownTopic(replace(topic, partitions=tuple(shown)), size))


def _configured(size: TopicSize, configs: Mapping[str, str]) -> TopicSize:
    def number(key: str) -> int | None:
        """None for a config that could not be read, and for Kafka's -1, which is no limit."""
        return int(configs[key]) if configs.get(key, "").isdecimal() else None

    policy = ",".join(sorted(policies(configs.get("cleanup.policy", ""))))
    min_isr = number("min.insync.replicas")
    return replace(
        size,
        min_in_sync_replicas=None
        if min_isr is None
        else min(max(min_isr, 1), size.replication_factor),
        cleanup_policy=policy if policy in CLEANUP_CODES else "delete",
        retention_ms=number("retention.ms"),
        retention_bytes=number("retention.bytes"),
    )


def _add_groups(scene: Scene, snapshot: Snapshot) -> None:
    names = dict(sorted((topic.real.name, topic.size.name) for topic in scene.topics))
    groups = {group.id: group for group in snapshot.groups if names.keys() & group.commits}
    if others := sorted(group.id for group in snapshot.groups if group.id not in groups):
        scene.warnings.append(f"Groups with no commit on a topic shown: {listed(others)}.")
    lags = {
        real: sum(group.lag(topic.real) for topic in scene.topics) for real, group in groups.items()
    }
    candidates = [group_candidate(group, lags[real]) for real, group in groups.items()]
    kept, warnings = keep_best("groups", candidates, MAX_GROUPS)
    scene.warnings += warnings
    for real, name in zip(kept, id_names(real or "group" for real in kept), strict=True):
        topics = [shown for topic, shown in names.items() if topic in groups[real].commits]
        members = _member_names(scene, groups[real])
        scene.groups.append(ShownGroup(real, name, topics, members, lags[real]))


def _member_names(scene: Scene, group: Group) -> list[str]:
    if len(group.members) > MAX_MEMBERS:
        scene.warnings.append(
            f"Group {group.id} has {len(group.members)} members. The first {MAX_MEMBERS} are shown."
        )
    return id_names(
        member.client_id or member.member_id or f"m{position}"
        for position, member in enumerate(group.members[:MAX_MEMBERS], 1)
    )
