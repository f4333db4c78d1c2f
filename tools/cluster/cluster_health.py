import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict

from clusters.errors import ClusterError, Denied, Throttled, Unreachable
from clusters.kafka.topics import Topic
from clusters.results import Output
from clusters.scoped.brokers import ScopedBrokers
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import counted, listed
from tools.batch import attempt
from tools.cluster.problems import Problem, topic_problems, worst
from tools.cluster.selection import TopicSelection
from tools.context import ToolContext
from tools.declaration import read_tool

MIN_ISR = "min.insync.replicas"


class BrokerHealth(Output):
    id: int
    host: str
    port: int
    rack: str = ""
    controller: bool
    leaders: int


class Summary(Output):
    topics: int
    partitions: int
    offline: int
    under_replicated: int
    under_min_isr: int
    errored: int


class Health(Output):
    cluster_id: str
    controller: int
    quorum_leader: int | None = None
    healthy: bool
    brokers: list[BrokerHealth]
    summary: Summary
    problems: list[Problem]
    min_isr_unknown: list[str] = []
    warnings: list[str]


@read_tool
def cluster_health(context: ToolContext, selection: TopicSelection) -> Health:
    """Check the brokers and find partitions that are offline (no reads or writes), under_min_isr
    (acks=all fails with NOT_ENOUGH_REPLICAS) or under_replicated (a broker is down or slow).
    Start here when many clients fail at once, with include_internal if all groups do. Under KRaft
    `controller` may be any broker; `quorum_leader` is the real one.
    """
    return check_health(context.here.cluster, selection)


def check_health(cluster: ScopedCluster, selection: TopicSelection) -> Health:
    began = time.monotonic()
    everything = cluster.topics.all()
    topics = selection.among(everything)
    described = cluster.brokers.describe()
    readable = {name: topic for name, topic in topics.items() if isinstance(topic, Topic)}
    min_isr, warnings = _min_isr(cluster, readable)
    live = {broker.id for broker in described.brokers}
    problems = [
        problem
        for name, topic in topics.items()
        for problem in topic_problems(name, topic, min_isr.get(name), live)
    ]
    issues = Counter(issue for problem in problems for issue in problem.issues)
    partitions = [partition for topic in readable.values() for partition in topic.partitions]
    leaders = Counter(partition.leader for partition in partitions)
    unknown = [name for name in readable if name not in min_isr]

    leader = attempt(ScopedBrokers.active_controller, cluster.brokers)
    unchecked = isinstance(leader, Denied | Throttled)
    controller = None if isinstance(leader, Unreachable) and not unchecked else described.controller
    if unchecked:
        warnings.append(f"Whether a controller answers was not checked. {leader}")
    if controller is None:
        warnings.append(
            "No controller answers. Until one does, no leader can be elected and no topic can "
            "change, and what brokers report here may be out of date."
        )
    if down := sorted({id_ for problem in problems for id_ in problem.offline_replicas}):
        warnings.append(f"These brokers hold replicas but are down: {', '.join(map(str, down))}.")
    internal = _offline_internal(topic for name, topic in everything.items() if name not in topics)
    if internal:
        warnings.append(
            f"Internal topics have offline partitions, so some groups or transactions cannot "
            f"work: {listed(internal)}. Set include_internal, without search, to see them."
        )
    if hidden_offline := cluster.brokers.hidden_internal_offline():
        warnings.append(
            "Internal topics outside this endpoint's scope have offline partitions, so some "
            "groups or transactions cannot work."
        )
    if cluster.scope.limited:
        warnings.append("Only the topics in this endpoint's scope were checked and counted.")
    if throttled := cluster.brokers.quota_warning(began):
        warnings.append(f"{throttled} Its calls are slow; the cluster need not be.")
    if selection.search.strip() and not topics:
        warnings.append("No topic matches search, so no partition was checked.")
    warnings += selection.cut_notice("problems (most severe kept)", len(problems))
    warnings += selection.cut_notice("min_isr_unknown", len(unknown))
    return Health(
        cluster_id=described.id,
        controller=-1 if controller is None else controller,
        quorum_leader=leader if isinstance(leader, int) else None,
        healthy=not (problems or internal or hidden_offline) and controller is not None,
        brokers=[
            BrokerHealth(
                **asdict(broker), controller=broker.id == controller, leaders=leaders[broker.id]
            )
            for broker in described.brokers
        ],
        summary=Summary(
            topics=len(topics),
            partitions=len(partitions),
            offline=issues["offline"],
            under_replicated=issues["under_replicated"],
            under_min_isr=issues["under_min_isr"],
            errored=issues["error"],
        ),
        problems=worst(problems, selection.limit),
        min_isr_unknown=unknown[: selection.limit],
        warnings=warnings,
    )


def _offline_internal(topics: Iterable[Topic | ClusterError]) -> list[str]:
    internal = (topic for topic in topics if isinstance(topic, Topic) and topic.internal)
    return [topic.name for topic in internal if any(one.offline for one in topic.partitions)]


def _min_isr(cluster: ScopedCluster, topics: Iterable[str]) -> tuple[dict[str, int], list[str]]:
    """The setting of each topic that reports it, and a warning if some could not be read."""
    found = cluster.topics.config_values(topics, MIN_ISR)
    values = {name: int(value) for name, value in found.items() if value and isinstance(value, str)}
    errors = [error for error in found.values() if isinstance(error, ClusterError)]
    if not errors:
        return values, []
    unchecked = counted(len(errors), "topic")
    return values, [f"under_min_isr was not checked for {unchecked}. {errors[0]}"]
