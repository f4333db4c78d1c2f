"""What is wrong with a topic's partitions, from its metadata alone."""

from collections.abc import Collection, Sequence
from typing import Literal

from clusters.errors import ClusterError
from clusters.kafka.topics import Partition, Topic
from clusters.results import Output

Issue = Literal["offline", "error", "under_replicated", "under_min_isr"]

_WORST_FIRST: tuple[Issue, ...] = ("offline", "error", "under_min_isr", "under_replicated")
_NO_LEADER = "LEADER_NOT_AVAILABLE"


class Problem(Output):
    topic: str
    partition: int
    issues: list[Issue]
    leader: int
    replicas: list[int]
    isr: list[int]
    offline_replicas: list[int] = []
    min_insync_replicas: int | None = None
    error: str = ""


def topic_problems(
    name: str, topic: Topic | ClusterError, min_isr: int | None, live: Collection[int]
) -> list[Problem]:
    if isinstance(topic, ClusterError):
        return [
            Problem(
                topic=name,
                partition=-1,
                issues=["error"],
                leader=-1,
                replicas=[],
                isr=[],
                error=str(topic),
            )
        ]
    return [
        Problem(
            topic=name,
            partition=partition.number,
            issues=issues,
            leader=-1 if partition.leader is None else partition.leader,
            replicas=sorted(partition.replicas),
            isr=list(partition.isr),
            offline_replicas=list(partition.down),
            min_insync_replicas=min_isr,
            error=partition.error,
        )
        for partition in (reported.among(live) for reported in topic.partitions)
        if (issues := partition_issues(partition, min_isr))
    ]


def partition_issues(partition: Partition, min_isr: int | None) -> list[Issue]:
    found: dict[Issue, bool] = {
        "offline": partition.offline or partition.error == _NO_LEADER,
        "error": partition.error not in ("", _NO_LEADER),
        "under_replicated": len(partition.in_sync) < len(partition.replicas),
        "under_min_isr": min_isr is not None and len(partition.in_sync) < min_isr,
    }
    return [issue for issue, present in found.items() if present]


def worst(problems: Sequence[Problem], limit: int) -> list[Problem]:
    """The most severe, in name order, so that slow partitions cannot displace an offline one."""
    by_severity = sorted(problems, key=lambda problem: min(map(_WORST_FIRST.index, problem.issues)))
    return sorted(by_severity[:limit], key=lambda problem: (problem.topic, problem.partition))
