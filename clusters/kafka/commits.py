"""Committed offsets. A commit names the next offset to read, not the last one read."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound, unwrap
from clusters.kafka.client.coordinators import (
    CoordinatorRequest,
    group_coordinator,
    group_rows,
    send_to_coordinators,
)
from clusters.kafka.client.requests import (
    BrokerRequest,
    error_in,
    newest_version,
    protocol,
    send_write,
)
from clusters.kafka.client.responses import RequiredPermission
from clusters.kafka.groups import list_groups
from clusters.kafka.topics import TopicPartition, by_topic

Commits = dict[TopicPartition, int]

_NO_COMMIT = -1
_HAS_MEMBERS = {
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.REBALANCE_IN_PROGRESS,
}


class Commit(NamedTuple):
    # None stands for no commit.
    offset: int | None = None
    # Whatever the consumer stored with it. Kafka Streams keeps a task's stream time there.
    metadata: str = ""


class ShareProgress(NamedTuple):
    """A share group commits nothing: the broker counts what it has yet to deliver."""

    start: int
    lag: int | None


@dataclass(frozen=True)
class CommitsByGroup:
    # Sorted by group. Only groups with a commit on one of the topics, and only those commits.
    commits: dict[str, Commits]
    # Why some groups may be missing, without repeats.
    errors: list[str]

    def on(self, topic: str) -> dict[str, dict[int, int]]:
        """Each group's commits on one topic, by partition."""
        found = {
            group: {at.partition: offset for at, offset in commits.items() if at.topic == topic}
            for group, commits in self.commits.items()
        }
        return {group: offsets for group, offsets in found.items() if offsets}


def group_commits(connection: Connection, group: str) -> dict[TopicPartition, Commit]:
    return {
        address: Commit(row.committed_offset, row.metadata or "")
        for address, row in unwrap(_fetch(connection, [group])[group]).items()
    }


def committed_offsets(
    connection: Connection, groups: Iterable[str]
) -> dict[str, Commits | ClusterError]:
    """All commits of each group; an unknown group has none.

    Kafka silently leaves out the topics that the principal may not describe.
    """
    return {
        group: rows
        if isinstance(rows, ClusterError)
        else {address: row.committed_offset for address, row in rows.items()}
        for group, rows in _fetch(connection, groups).items()
    }


def commits_on(connection: Connection, topics: Collection[str] | None = None) -> CommitsByGroup:
    """The groups that have commits on these topics, by default on any."""
    listing = list_groups(connection)
    names = [name for name, group in listing.groups.items() if group.type != "share"]
    errors, found = list(listing.errors), {}
    for group, commits in committed_offsets(connection, names).items():
        if not isinstance(commits, ClusterError):
            found[group] = {
                at: offset for at, offset in commits.items() if topics is None or at.topic in topics
            }
        elif not isinstance(commits, NotFound):
            errors.append(commits)
    return CommitsByGroup(
        {group: commits for group, commits in found.items() if commits},
        list(dict.fromkeys(map(str, errors))),
    )


def share_progress(
    connection: Connection, groups: Iterable[str]
) -> dict[str, dict[TopicPartition, ShareProgress] | ClusterError]:
    """`Unsupported` before Kafka 4.2."""
    request_class = protocol().DescribeShareGroupOffsetsRequest
    spec = CoordinatorRequest(
        lambda batch: request_class(
            groups=[request_class.Group(group_id=group, topics=None) for group in batch],
            min_version=1,
        ),
        group_rows,
    )
    return {
        group: row
        if isinstance(row, ClusterError)
        else {
            TopicPartition(topic.topic_name, partition.partition_index): ShareProgress(
                partition.start_offset, partition.lag if partition.lag >= 0 else None
            )
            for topic in row.fields.topics
            for partition in topic.partitions
        }
        for group, row in send_to_coordinators(connection, groups, spec).items()
    }


def commit_offsets(
    connection: Connection, group: str, commits: Mapping[TopicPartition, Commit]
) -> None:
    """Commit on the group's behalf. An offset of None takes a partition's commit away."""
    request_class = protocol().OffsetCommitRequest
    topic_class = request_class.OffsetCommitRequestTopic

    def entry(topic: str, number: int) -> Any:
        offset, metadata = commits[TopicPartition(topic, number)]
        return topic_class.OffsetCommitRequestPartition(
            partition_index=number,
            committed_offset=_NO_COMMIT if offset is None else offset,
            committed_metadata=metadata,
        )

    topics = [
        topic_class(name=topic, partitions=[entry(topic, number) for number in numbers])
        for topic, numbers in by_topic(commits).items()
    ]
    request = request_class(group_id=group, topics=topics, max_version=8)
    need = RequiredPermission("READ", "group", group)
    response = send_write(
        connection, BrokerRequest(group_coordinator(connection, group), request), need
    )
    for topic in response.topics:
        for row in topic.partitions:
            if row.error_code in _HAS_MEMBERS:
                raise ClusterError(
                    f"Kafka refused the commit ({KafkaError(row.error_code).name()}): while group "
                    f"{group!r} has members, only they may commit. Stop its consumers first."
                )
            for_topic = row.error_code in (
                KafkaError.TOPIC_AUTHORIZATION_FAILED,
                KafkaError.UNKNOWN_TOPIC_OR_PART,
            )
            about = (
                RequiredPermission("READ", "topic", topic.name, row.partition_index)
                if for_topic
                else need
            )
            if error := error_in(connection, row, about, write=True):
                raise error


def _fetch(
    connection: Connection, groups: Iterable[str]
) -> dict[str, dict[TopicPartition, Any] | ClusterError]:
    request_class = protocol().OffsetFetchRequest
    # Version 8 takes many groups, and version 10 names topics by id.
    version = min(newest_version(connection, request_class), 9)
    batched = version >= 8
    spec = CoordinatorRequest(
        request=lambda batch: request_class(
            group_id=batch[0],
            topics=None,
            groups=[request_class.OffsetFetchRequestGroup(group_id=g, topics=None) for g in batch],
            # During a rolling upgrade an older broker would answer for the first group alone.
            min_version=8 if batched else 0,
            max_version=version,
        ),
        rows=group_rows,
        batched=batched,
    )
    return {
        group: row if isinstance(row, ClusterError) else _rows(connection, group, row.fields)
        for group, row in send_to_coordinators(connection, groups, spec).items()
    }


def _rows(connection: Connection, group: str, row: Any) -> dict[TopicPartition, Any] | ClusterError:
    commits, need = {}, RequiredPermission("DESCRIBE", "group", group)
    for topic in row.topics:
        for partition in topic.partitions:
            if error := error_in(connection, partition, need):
                return error
            if partition.committed_offset >= 0:
                commits[TopicPartition(topic.name, partition.partition_index)] = partition
    return commits
