"""A cluster shape that a caller asks for. The playground would clamp a bad one; we refuse it."""

import re
from dataclasses import replace

from pydantic import Field

from clusters.errors import RequestError
from clusters.wording import about, quoted
from tools.arguments import Integer
from tools.simulator.grammar.value_types import one_of
from tools.simulator.schemas import CamelInput
from tools.simulator.size import (
    CLEANUP_CODES,
    MAX_EXTRA_TOPICS,
    MAX_NAME_LENGTH,
    PRIMARY,
    TopicSize,
    write_size,
)
from tools.simulator.topologies import Topology

DISKLESS_TIMING_MS = (100, 5000)


class TopicShape(CamelInput):
    name: str
    """Use - or _, not dots: most actions cannot name a dotted topic."""
    partitions: Integer
    replication_factor: Integer
    min_in_sync_replicas: Integer | None = None
    cleanup_policy: str = Field("", description=" | ".join(CLEANUP_CODES))
    diskless_enable: bool = False


class DisklessTiming(CamelInput):
    commit_interval_ms: Integer | None = None
    upload_ms: Integer | None = None


class ClusterShape(CamelInput):
    brokers: Integer = 0
    brokers_per_zone: list[Integer] = []
    """Instead of brokers, for active-* (2 zones) and stretched-3."""
    rack_aware: bool = False
    topics: list[TopicShape] = []
    """orders and up to 6 others."""
    diskless_timing: DisklessTiming | None = None


def size_of(topology: Topology, shape: ClusterShape) -> tuple[str, list[str]]:
    """The `size` parameter, empty if it is the topology's default, and notes."""
    if not topology.zones:
        raise RequestError(f"shape cannot be given for {topology.name}, whose layout is fixed.")
    zones = _zones(topology, shape)
    topics = _topics(topology, zones, shape.topics)
    notes = []
    if (primary := topics.pop(PRIMARY, None)) is None:
        primary = topology.primary
        if (most := topology.max_replicas(zones)) < primary.replication_factor:
            primary = replace(primary, replication_factor=most)
            notes.append(f"The replication factor of {PRIMARY} is lowered to {most} to fit.")
    size = write_size(
        zones,
        primary,
        list(topics.values()),
        rack_aware=shape.rack_aware,
        diskless_timing=_timing(topology, shape),
    )
    return "" if size == write_size(topology.zones, topology.primary) else size, notes


def _zones(topology: Topology, shape: ClusterShape) -> list[int]:
    count, zones = len(topology.zones), shape.brokers_per_zone
    if shape.brokers and zones:
        raise RequestError("shape.brokers and shape.brokersPerZone exclude each other.")
    if shape.brokers:
        if count > 1:
            raise RequestError(
                f"shape.brokers is for one zone, and {topology.name} has {count}. "
                "Give shape.brokersPerZone."
            )
        _check_range("shape.brokers", shape.brokers, 1, topology.max_brokers)
        return [shape.brokers]
    if zones and len(zones) != count:
        raise RequestError(
            f"shape.brokersPerZone has {len(zones)} counts, but {topology.name} needs {count}."
        )
    for index, brokers in enumerate(zones):
        _check_range(f"shape.brokersPerZone[{index}]", brokers, 1, topology.max_brokers)
    if sum(zones) > topology.max_brokers:
        raise RequestError(
            f"shape.brokersPerZone adds up to {sum(zones)} brokers, "
            f"but {topology.name} holds at most {topology.max_brokers}."
        )
    return zones or list(topology.zones)


def _topics(topology: Topology, zones: list[int], shapes: list[TopicShape]) -> dict[str, TopicSize]:
    if (extras := sum(topic.name != PRIMARY for topic in shapes)) > MAX_EXTRA_TOPICS:
        raise RequestError(
            f"shape.topics has {extras} topics besides {PRIMARY}; at most {MAX_EXTRA_TOPICS} fit."
        )
    topics: dict[str, TopicSize] = {}
    for index, topic in enumerate(shapes):
        path = f"shape.topics[{index}]"
        with about(f"{path}.name {quoted(topic.name)}"):
            if not re.fullmatch(f"[A-Za-z0-9._-]{{1,{MAX_NAME_LENGTH}}}", topic.name):
                raise RequestError(
                    f"must be 1 to {MAX_NAME_LENGTH} letters, digits, '.', '_' or '-'."
                )
            if topic.name in topics:
                raise RequestError("is given twice.")
            if topic.name == topology.diskless_topic:
                raise RequestError(f"is taken: {topology.name} brings its own topic of that name.")
        _check_counts(path, topology, zones, topic)
        policy = topic.cleanup_policy or "delete"
        with about(f"{path}.cleanupPolicy"):
            one_of(CLEANUP_CODES, policy)
        if topic.diskless_enable and policy != "delete":
            raise RequestError(f"{path}.disklessEnable cannot go with cleanupPolicy {policy}.")
        if topic.diskless_enable and not topology.allows_diskless:
            raise RequestError(f"{path}.disklessEnable is not available on {topology.name}.")
        topics[topic.name] = replace(TopicSize(**topic.model_dump()), cleanup_policy=policy)
    return topics


def _check_counts(path: str, topology: Topology, zones: list[int], topic: TopicShape) -> None:
    factor = topic.replication_factor
    layout = f" on {topology.name} with {'+'.join(map(str, zones))} brokers"
    _check_range(f"{path}.replicationFactor", factor, 1, topology.max_replicas(zones), layout)
    most = topology.partition_limit(sum(zones), factor)
    _check_range(f"{path}.partitions", topic.partitions, 1, most, f"{layout} and {factor} replicas")
    _check_range(
        f"{path}.minInSyncReplicas", topic.min_in_sync_replicas, 1, factor, " (replicationFactor)"
    )


def _timing(topology: Topology, shape: ClusterShape) -> tuple[int | None, int | None]:
    timing = shape.diskless_timing or DisklessTiming()
    given = timing.model_dump(by_alias=True, exclude_none=True)
    for name, milliseconds in given.items():
        _check_range(f"shape.disklessTiming.{name}", milliseconds, *DISKLESS_TIMING_MS)
    if given and not (topology.diskless_topic or any(t.diskless_enable for t in shape.topics)):
        raise RequestError("shape.disklessTiming needs a disklessEnable topic, or diskless-3az.")
    return timing.commit_interval_ms, timing.upload_ms


def _check_range(path: str, given: int | None, least: int, most: int, why: str = "") -> None:
    if given is not None and not least <= given <= most:
        raise RequestError(f"{path} is {given}, but must be from {least} to {most}{why}.")
