from clusters.errors import Failure, unwrap
from clusters.kafka.members import Member
from clusters.kafka.topics import TopicPartition, by_topic
from clusters.lag.group_offsets import GroupOffsets
from clusters.lag.positions import (
    HIDDEN_TOPICS,
    NO_PARTITIONS,
    LagPosition,
    lag_caveats,
    total_backlog,
    total_lag,
    worst,
)
from clusters.results import Output
from tools.arguments import GroupId, Input, Integer, amount, require
from tools.batch import attempt, bulk_tool
from tools.context import ToolContext
from tools.cutting import cut_notice


class GroupName(Input):
    group: GroupId
    max_partitions: Integer = amount(200, ceiling=100_000)


class Assignment(Output):
    topic: str
    partitions: list[int]


class DescribedMember(Output):
    member_id: str
    instance_id: str = ""
    client_id: str
    host: str
    assignments: list[Assignment]


class DescribedPartition(Output):
    topic: str
    partition: int
    has_commit: bool
    committed_offset: int
    end_offset: int
    lag: int | None
    backlog: int | None = None
    lost: int = 0
    member_id: str = ""
    client_id: str = ""
    host: str = ""
    error: str = ""


class DescribedGroup(Output):
    group: str
    state: str
    protocol_type: str
    group_type: str
    assignor: str = ""
    coordinator: int
    total_lag: int | None
    backlog: int = 0
    members: list[DescribedMember]
    partitions: list[DescribedPartition]
    warnings: list[str] = []


@bulk_tool(max_items=100)
def describe_consumer_group(
    context: ToolContext, items: list[GroupName]
) -> list[DescribedGroup | Failure]:
    """Show a group's members, and for each partition its commit, lag, client and host, as they
    are now. lag is null where the group has no commit. For why a group is behind, call diagnose.
    """
    groups = context.here.cluster.groups
    found = groups.offsets(groups.describe_many(item.group for item in items if item.group.strip()))

    def describe(item: GroupName) -> DescribedGroup:
        return _described(unwrap(found[require("group", item.group)]), item.max_partitions)

    return [attempt(describe, item) for item in items]


def _described(offsets: GroupOffsets, max_partitions: int) -> DescribedGroup:
    group = offsets.group
    positions = [at for at in offsets.positions if at.owner or at.committed is not None]
    unknown = group.consumes and not offsets.positions
    warnings = lag_caveats(offsets.positions)
    if group.hidden_topics:
        warnings.append(HIDDEN_TOPICS)
    elif unknown:
        warnings.append(NO_PARTITIONS)
    shown = worst(positions, max_partitions)
    if len(shown) < len(positions):
        warnings.append(
            f"Only the {max_partitions} worst of {len(positions)} partitions are shown, in "
            "assignments too; total_lag covers them all. Raise max_partitions for the rest."
        )
    addresses = {position.address for position in shown}
    everyone = sorted(group.members or (), key=lambda member: (member.client_id, member.id))
    members = [_member(member, addresses) for member in everyone]
    if len(members) > max_partitions:
        members = sorted(members, key=lambda member: not member.assignments)[:max_partitions]
    warnings += cut_notice("members", len(everyone), len(members), "Raise max_partitions.")
    return DescribedGroup(
        group=group.name,
        state=group.state,
        protocol_type=group.protocol_type,
        group_type=group.type,
        assignor=group.assignor,
        coordinator=group.coordinator,
        total_lag=None if unknown else total_lag(offsets.positions),
        backlog=total_backlog(offsets.positions),
        members=members,
        partitions=[_partition(position) for position in shown],
        warnings=warnings,
    )


def _member(member: Member, shown: set[TopicPartition]) -> DescribedMember:
    return DescribedMember(
        member_id=member.id,
        instance_id=member.instance_id,
        client_id=member.client_id,
        host=member.host,
        assignments=[
            Assignment(topic=topic, partitions=numbers)
            for topic, numbers in by_topic(shown.intersection(member.assigned)).items()
        ],
    )


def _partition(position: LagPosition) -> DescribedPartition:
    return DescribedPartition(
        **position.address_fields,
        has_commit=position.committed is not None,
        **position.offset_fields,
        backlog=position.backlog,
        lost=position.lost,
        error=position.error,
        **position.owner_fields,
    )
