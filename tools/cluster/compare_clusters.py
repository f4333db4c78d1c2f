from collections.abc import Mapping
from dataclasses import dataclass

from clusters.errors import ClusterError, NotFound
from clusters.kafka.topics import Topic
from clusters.results import Output
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import counted
from tools.arguments import ClusterName, require
from tools.batch import batch_tool
from tools.cluster.selection import TopicSelection
from tools.context import Access, ToolContext


class OtherCluster(TopicSelection):
    cluster: ClusterName


class Shape(Output):
    partitions: int
    replication_factor: int
    configs: dict[str, str] = {}


class LoneTopic(Shape):
    topic: str


class DifferingTopic(Output):
    topic: str
    here: Shape
    there: Shape
    differences: list[str]


class UnreadableTopic(Output):
    topic: str
    error: str


class ClusterSize(Output):
    name: str
    brokers: int
    topics: int


class Comparison(Output):
    here: str
    there: str
    here_cluster: ClusterSize
    there_cluster: ClusterSize
    only_here: list[LoneTopic]
    only_there: list[LoneTopic]
    differing: list[DifferingTopic]
    in_both: int
    unreadable: list[UnreadableTopic] = []
    warnings: list[str] = []
    note: str = ""


Shapes = Mapping[str, Shape | ClusterError]


@dataclass(frozen=True)
class _Side:
    cluster: ScopedCluster
    size: ClusterSize
    shapes: Shapes


@batch_tool(max_items=100)
def compare_clusters(context: ToolContext, item: OtherCluster) -> Comparison:
    """Compare topics, partition counts, replication factors and config overrides with another
    cluster from list_clusters. `only_here` and `only_there` entries are valid create_topic items.
    A new topic can look missing for a few seconds: compare again rather than create it twice.
    """
    other = context.reach(require("cluster", item.cluster))
    here, there = (
        _read(context, context.here, other, item),
        _read(context, other, context.here, item),
    )
    ours, theirs = _with_hidden(here, there), _with_hidden(there, here)
    unreadable = {
        name: UnreadableTopic(topic=name, error=str(shape))
        for name, shape in sorted([*ours.items(), *theirs.items()], key=lambda pair: pair[0])
        if isinstance(shape, ClusterError)
    }
    differing = [
        DifferingTopic(topic=name, here=one, there=another, differences=found)
        for name, one in ours.items()
        if isinstance(one, Shape) and isinstance(another := theirs.get(name), Shape)
        if (found := differences(one, another))
    ]
    only_here, only_there = _only(ours, theirs), _only(theirs, ours)

    warnings = [
        *item.cut_notice("only_here", len(only_here)),
        *item.cut_notice("only_there", len(only_there)),
        *item.cut_notice("differing", len(differing)),
        *item.cut_notice("unreadable", len(unreadable)),
    ]
    if unreadable:
        warnings.append(
            f"{counted(len(unreadable), 'topic')} could not be compared: see unreadable."
        )
    if here.cluster.scope.limited or there.cluster.scope.limited:
        warnings.append("Only the topics in both endpoints' scopes are compared and counted.")
    if here.size.brokers != there.size.brokers:
        warnings.append(
            f"Broker counts differ ({here.size.brokers} here, {there.size.brokers} there), so a "
            "replication factor from one cluster may not fit the other."
        )
    return Comparison(
        here=here.size.name,
        there=there.size.name,
        here_cluster=here.size,
        there_cluster=there.size,
        only_here=only_here[: item.limit],
        only_there=only_there[: item.limit],
        differing=differing[: item.limit],
        in_both=len(here.shapes.keys() & there.shapes.keys()),
        unreadable=list(unreadable.values())[: item.limit],
        warnings=warnings,
        note="Only topic-level overrides are compared: broker defaults may differ as well.",
    )


def differences(one: Shape, other: Shape) -> list[str]:
    counts = ("partitions", "replication_factor")
    keys = sorted(one.configs.keys() | other.configs.keys())
    return [name for name in counts if getattr(one, name) != getattr(other, name)] + [
        key for key in keys if one.configs.get(key) != other.configs.get(key)
    ]


def _read(context: ToolContext, access: Access, other: Access, selection: TopicSelection) -> _Side:
    cluster, endpoint = access.cluster, access.endpoint_id
    brokers = context.once(("brokers", endpoint), cluster.brokers.describe).brokers
    topics = selection.among(context.once(("topics", endpoint), cluster.topics.all))
    # A topic that the other endpoint hides would seem to be missing there.
    topics = other.cluster.brokers.comparable(topics)
    names = tuple(topics)
    overrides = context.once((names, endpoint), lambda: cluster.topics.overrides(names))
    size = ClusterSize(name=cluster.name, brokers=len(brokers), topics=len(topics))
    return _Side(cluster, size, {name: _shape(topics[name], overrides[name]) for name in names})


def _shape(
    topic: Topic | ClusterError, configs: dict[str, str] | ClusterError
) -> Shape | ClusterError:
    if isinstance(topic, ClusterError):
        return topic
    if isinstance(configs, ClusterError):
        return configs
    return Shape(
        partitions=len(topic.partitions),
        replication_factor=topic.replication_factor,
        configs=configs,
    )


def _with_hidden(side: _Side, other: _Side) -> Shapes:
    """Kafka leaves a denied topic out of a listing, and says so only when asked by name."""
    unlisted = side.cluster.topics.describe_unlisted(other.shapes.keys() - side.shapes.keys())
    hidden = {
        name: outcome
        for name, outcome in unlisted.items()
        if isinstance(outcome, ClusterError) and not isinstance(outcome, NotFound)
    }
    return {**side.shapes, **hidden}


def _only(shapes: Shapes, others: Shapes) -> list[LoneTopic]:
    return [
        LoneTopic(topic=name, **dict(shape))
        for name, shape in shapes.items()
        if name not in others and isinstance(shape, Shape)
    ]
