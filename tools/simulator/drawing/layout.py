"""The part of a snapshot that fits the playground, under the names that it has there."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from clusters.errors import RequestError
from clusters.wording import listed
from tools.simulator.drawing.names import extra_topic_names, id_names
from tools.simulator.drawing.ranking import group_candidate, keep_best, topic_candidates
from tools.simulator.drawing.snapshot import ClusterState, GroupState, TopicState
from tools.simulator.size import CLEANUP_CODES, MAX_EXTRA_TOPICS, PRIMARY, TopicSize, write_size
from tools.simulator.topologies import SINGLE_DC
from tools.topics.retention import policies

MAX_GROUPS = 4
MAX_MEMBERS = 4
PLACEHOLDER = TopicSize(PRIMARY, partitions=1, replication_factor=1)


@dataclass(frozen=True)
class ShownTopic:
    # With only the partitions that are shown, in order.
    real: TopicState
    size: TopicSize


@dataclass(frozen=True)
class ShownGroup:
    real: str
    name: str
    topics: list[str]
    members: list[str]
    lag: int


@dataclass
class PlaygroundLayout:
    online: frozenset[int]
    brokers: dict[int, str] = field(default_factory=dict)
    topics: list[ShownTopic] = field(default_factory=list)
    groups: list[ShownGroup] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Cuts that change the picture so much that they need `clamp`.
    over_limits: list[str] = field(default_factory=list)

    @property
    def size(self) -> str:
        sizes = {topic.size.name: topic.size for topic in self.topics}
        primary = sizes.pop(PRIMARY, PLACEHOLDER)
        return write_size([len(self.brokers)], primary, list(sizes.values()))


def fit_layout(
    snapshot: ClusterState, requested: Collection[str], *, clamp: bool
) -> PlaygroundLayout:
    """`requested` holds the topics that the caller named."""
    if empty := [topic.name for topic in snapshot.topics if not topic.partitions]:
        raise RequestError(f"The cluster reports no partitions for {listed(empty)}.")
    layout = PlaygroundLayout(snapshot.online)
    _add_brokers(layout, snapshot)
    _add_topics(layout, snapshot, requested)
    _add_groups(layout, snapshot)
    if layout.over_limits and not clamp:
        raise RequestError(
            f"The cluster does not fit the playground. {' '.join(layout.over_limits)} "
            "Set clamp=true to draw the part that fits."
        )
    layout.warnings[:0] = layout.over_limits
    return layout


def _add_brokers(layout: PlaygroundLayout, snapshot: ClusterState) -> None:
    # Metadata lists live brokers only. A stopped one still shows as a replica.
    mentioned = {
        broker
        for topic in snapshot.topics
        for partition in topic.partitions
        for broker in (partition.leader, *partition.replicas, *partition.isr)
        if broker is not None
    }
    ids, limit = sorted(snapshot.online | mentioned), SINGLE_DC.max_brokers
    layout.brokers = {real: f"broker-{number}" for number, real in enumerate(ids[:limit], 1)}
    if len(ids) > limit:
        layout.over_limits.append(
            f"Only {limit} of {len(ids)} brokers fit, which leaves out {listed(ids[limit:])}."
        )


def _add_topics(
    layout: PlaygroundLayout, snapshot: ClusterState, requested: Collection[str]
) -> None:
    topics = {topic.name: topic for topic in snapshot.topics}
    if primary := topics.pop(PRIMARY, None):
        _add_topic(layout, primary, PRIMARY)
    else:
        layout.warnings.append(
            f"The playground always has a topic {PRIMARY}. Here it is an empty placeholder."
        )
    candidates = topic_candidates(list(topics.values()), snapshot, requested)
    kept, warnings = keep_best(f"topics besides {PRIMARY}", candidates, MAX_EXTRA_TOPICS)
    too_many_requested = len(set(requested) - {PRIMARY}) > MAX_EXTRA_TOPICS
    (layout.over_limits if too_many_requested else layout.warnings).extend(warnings)
    for real, name in zip(kept, extra_topic_names(kept), strict=True):
        if name != real:
            layout.warnings.append(f"Topic {real} is shown as {name}.")
        _add_topic(layout, topics[real], name)


def _add_topic(layout: PlaygroundLayout, topic: TopicState, name: str) -> None:
    count = max(partition.id for partition in topic.partitions) + 1
    if count > (limit := SINGLE_DC.max_partitions):
        layout.over_limits.append(
            f"Only the first {limit} of {topic.name}'s {count} partitions fit."
        )
    factor = max(1, *(len(partition.replicas) for partition in topic.partitions))
    if factor > len(layout.brokers):
        layout.warnings.append(
            f"Topic {topic.name} has replication factor {factor}, "
            f"lowered to the {len(layout.brokers)} brokers shown."
        )
        factor = len(layout.brokers)
    size = _configured(TopicSize(name, min(count, limit), factor), topic.configs)
    shown = sorted((p for p in topic.partitions if p.id < limit), key=lambda p: p.id)
    layout.topics.append(ShownTopic(replace(topic, partitions=tuple(shown)), size))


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


def _add_groups(layout: PlaygroundLayout, snapshot: ClusterState) -> None:
    names = dict(sorted((topic.real.name, topic.size.name) for topic in layout.topics))
    groups = {group.id: group for group in snapshot.groups if names.keys() & group.commits}
    if others := sorted(group.id for group in snapshot.groups if group.id not in groups):
        layout.warnings.append(f"Groups with no commit on a topic shown: {listed(others)}.")
    lags = {
        real: sum(group.lag(topic.real) for topic in layout.topics)
        for real, group in groups.items()
    }
    candidates = [group_candidate(group, lags[real]) for real, group in groups.items()]
    kept, warnings = keep_best("groups", candidates, MAX_GROUPS)
    layout.warnings += warnings
    for real, name in zip(kept, id_names(real or "group" for real in kept), strict=True):
        topics = [shown for topic, shown in names.items() if topic in groups[real].commits]
        members = _member_names(layout, groups[real])
        layout.groups.append(ShownGroup(real, name, topics, members, lags[real]))


def _member_names(layout: PlaygroundLayout, group: GroupState) -> list[str]:
    if len(group.members) > MAX_MEMBERS:
        layout.warnings.append(
            f"Group {group.id} has {len(group.members)} members. The first {MAX_MEMBERS} are shown."
        )
    return id_names(
        member.client_id or member.id or f"m{position}"
        for position, member in enumerate(group.members[:MAX_MEMBERS], 1)
    )
