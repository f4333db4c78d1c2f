"""Lag gauges, under the names and scales of Klag so that its dashboards work."""

import time
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs
from prometheus_client.core import GaugeMetricFamily, Metric

from clusters.lag import stats
from clusters.lag.observations import ObservedGroup, ObservedTopic
from clusters.lag.positions import known_lags, total_backlog
from clusters.scoped.lag import ScopedLag
from endpoints.metrics.cluster_view import ClusterView

_HELP = {
    "klag_consumer_lag": "Log end offset minus committed offset.",
    "klag_consumer_committed_offset": "The next offset that the group will read.",
    "klag_consumer_lag_sum": "Lag summed over a topic's partitions.",
    "klag_consumer_lag_max": "The greatest lag of a topic's partitions.",
    "klag_consumer_lag_min": "The least lag of a topic's partitions.",
    "klag_partition_log_end_offset": "The high watermark.",
    "klag_partition_log_start_offset": "The first offset that the log holds.",
    "klag_topic_partitions": "The number of partitions.",
    "klag_consumer_lag_velocity": "Change of lag a second, times 100.",
    "klag_consumer_lag_time_to_close_seconds": "Time until a falling lag is gone.",
    "klag_consumer_commit_staleness_seconds": "How long a lagging partition's commit has stood.",
    "klag_consumer_lag_ms": "The age of the next unread record.",
    "klag_consumer_lag_retention_percent": "The percent of the log that is unread, times 100.",
    "klag_consumer_group_state": "Cycles in a row in which the state changed.",
    "klag_hot_partition_lag": "The lag of a partition that is far behind the others.",
    "klag_hot_partition": "Messages a second, times 100, of a partition far busier than others.",
    "klag_partition_under_replicated": "Replicas that are out of sync.",
    "kafkamcp_consumer_backlog": "What a topic's partitions with no commit hold.",
    "kafkamcp_lag_collector_up": "1 if the latest cycle is recent and succeeded.",
    "kafkamcp_lag_snapshot_age_seconds": "Time since the last cycle that succeeded.",
    "kafkamcp_lag_cycle_seconds": "How long the latest cycle took.",
    "kafkamcp_lag_unread_groups": "Groups that the latest cycle could not read in full.",
}
_UNOWNED = ("", "", "")

Labels = dict[str, str]
# A value of None is unknown, and makes no series.
Sample = tuple[str, Labels, float | None]


def lag_metrics(views: Iterable[ClusterView]) -> Iterator[Metric]:
    families = {name: GaugeMetricFamily(name, text) for name, text in _HELP.items()}
    for view in views:
        for name, labels, value in _cluster(view.lags, {"cluster": view.cluster.name}):
            if value is not None:
                families[name].add_sample(name, labels, value)
    yield from families.values()


def _cluster(lags: Sequence[ScopedLag], labels: Labels) -> Iterator[Sample]:
    statuses = [lag.collector_status() for lag in lags]
    status = statuses[0]
    yield "kafkamcp_lag_collector_up", labels, int(status.fresh)
    if status.age_ms is None:
        return
    yield "kafkamcp_lag_snapshot_age_seconds", labels, status.age_ms / 1000
    yield "kafkamcp_lag_cycle_seconds", labels, status.duration.total_seconds()
    unread = {summary.name for each in statuses for summary in each.summaries if summary.error}
    yield "kafkamcp_lag_unread_groups", labels, len(unread)
    expired = time.time() - status.lifetime.total_seconds()
    groups = [group for group in _union(lags) if group.observed_at >= expired]
    # Each group carries its own copy of a topic's figures. The longest window is used.
    topics: dict[str, ObservedTopic] = {}
    for group in groups:
        yield from _group(group, labels | {"consumer_group": group.name})
        for topic in group.topics:
            if topic.name not in topics or len(topic.times) > len(topics[topic.name].times):
                topics[topic.name] = topic
    for name, topic in topics.items():
        yield from _topic(topic, labels | {"topic": name})


def _union(lags: Sequence[ScopedLag]) -> Iterable[ObservedGroup]:
    """A group's lag on a topic is shown only if one scope allows both."""
    groups: dict[str, ObservedGroup] = {}
    for lag in lags:
        for name, group in lag.stored().items():
            if (earlier := groups.setdefault(name, group)) is not group:
                topics = {topic.name: topic for topic in (*earlier.topics, *group.topics)}
                groups[name] = structs.replace(group, topics=list(topics.values()))
    return groups.values()


def _group(group: ObservedGroup, labels: Labels) -> Iterator[Sample]:
    yield "klag_consumer_group_state", labels | {"state": group.state}, group.change_streak
    for topic in group.topics:
        yield from _group_on_topic(topic, labels | {"topic": topic.name}, group.observed_at)


def _group_on_topic(topic: ObservedTopic, labels: Labels, now: float) -> Iterator[Sample]:
    yield "kafkamcp_consumer_backlog", labels, total_backlog(topic.partitions) or None
    if not (lags := known_lags(topic.partitions)):
        return
    # A sum that drops with an offline partition would end an alert just when it matters.
    unread = any(partition.error and not partition.orphaned for partition in topic.partitions)
    yield "klag_consumer_lag_sum", labels, None if unread else sum(lags)
    yield "klag_consumer_lag_max", labels, max(lags)
    yield "klag_consumer_lag_min", labels, min(lags)
    yield "klag_consumer_lag_velocity", labels, _scaled(topic.velocity, 100)
    yield "klag_consumer_lag_time_to_close_seconds", labels, topic.time_to_close
    yield "klag_consumer_commit_staleness_seconds", labels, topic.staleness(now)
    yield "klag_consumer_lag_retention_percent", labels, _scaled(topic.retention_percent, 100)
    if worst := topic.time_lag(now):
        yield "klag_consumer_lag_ms", labels, _scaled(worst[0], 1000)
    for number, outlier in topic.hot_by_lag.items():
        yield "klag_hot_partition_lag", labels | {"partition": str(number)}, outlier.value
    for partition in topic.partitions:
        own = labels | {"partition": str(partition.partition)}
        owner = partition.owner
        member = (owner.host, owner.member_id, owner.client_id) if owner else _UNOWNED
        owned = own | dict(zip(("member_host", "consumer_id", "client_id"), member, strict=True))
        yield "klag_consumer_lag", owned, partition.lag
        yield "klag_consumer_committed_offset", owned, partition.committed
        yield "klag_consumer_lag_ms", owned, _scaled(partition.time_lag(now), 1000)
        yield "klag_consumer_lag_retention_percent", own, _scaled(partition.retention_percent, 100)


def _topic(topic: ObservedTopic, labels: Labels) -> Iterator[Sample]:
    existing = [partition for partition in topic.partitions if not partition.orphaned]
    yield "klag_topic_partitions", labels, len(existing) if topic.id and existing else None
    for number, outlier in stats.outliers(topic.produce_rates).items():
        yield "klag_hot_partition", labels | {"partition": str(number)}, _scaled(outlier.value, 100)
    for partition in existing:
        own = labels | {"partition": str(partition.partition)}
        yield "klag_partition_log_end_offset", own, partition.end
        yield "klag_partition_log_start_offset", own, partition.start
        yield "klag_partition_under_replicated", own, len(partition.missing_replicas) or None


def _scaled(value: float | None, factor: int) -> int | None:
    return None if value is None else round(value * factor)
