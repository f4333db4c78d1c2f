from clusters.kafka.answers import known
from clusters.kafka.groups import Member, describe_groups
from clusters.kafka.wire import by_topic
from tools.batch import attempt, bulk_tool
from tools.context import ToolContext
from tools.errors import Failure
from tools.groups.positions import Position, gaps, or_minus_one, total_lag, worst
from tools.groups.survey import Standing, survey
from tools.shapes import Input, Integer, Output, amount, require


class GroupName(Input):
    group: str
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
    connection = context.here.connection
    groups = describe_groups(connection, (item.group for item in items if item.group.strip()))
    standings = survey(connection, groups).standings

    def describe(item: GroupName) -> DescribedGroup:
        return _described(known(standings[require("group", item.group)]), item.max_partitions)

    return [attempt(describe, item) for item in items]


def _described(standing: Standing, max_partitions: int) -> DescribedGroup:
    group = standing.group
    positions = [at for at in standing.positions if at.owner or at.committed is not None]
    warnings = gaps(standing.positions)
    if len(positions) > max_partitions:
        warnings.append(
            f"Only the {max_partitions} worst of {len(positions)} partitions are shown; total_lag "
            "covers them all. Raise max_partitions for the rest."
        )
    members = sorted(group.members or (), key=lambda member: (member.client_id, member.id))
    return DescribedGroup(
        group=group.name,
        state=group.state,
        protocol_type=group.protocol_type,
        group_type=group.type,
        assignor=group.assignor,
        coordinator=group.coordinator,
        total_lag=total_lag(standing.positions),
        members=[_member(member) for member in members],
        partitions=[_partition(position) for position in worst(positions, max_partitions)],
        warnings=warnings,
    )


def _member(member: Member) -> DescribedMember:
    return DescribedMember(
        member_id=member.id,
        instance_id=member.instance_id,
        client_id=member.client_id,
        host=member.host,
        assignments=[
            Assignment(topic=topic, partitions=numbers)
            for topic, numbers in by_topic(member.assigned).items()
        ],
    )


def _partition(position: Position) -> DescribedPartition:
    return DescribedPartition(
        topic=position.topic,
        partition=position.partition,
        has_commit=position.committed is not None,
        committed_offset=or_minus_one(position.committed),
        end_offset=or_minus_one(position.end),
        lag=position.lag,
        backlog=position.backlog,
        lost=position.lost,
        error=position.error,
        **position.owner_fields,
    )
