"""One search, as a call and a job share it: its window, fixed at the start, and its query."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from clusters.connection import Connection
from clusters.errors import Denied, PolicyError, RequestError
from clusters.kafka.client.responses import unwrap_all
from clusters.kafka.configs import topic_config
from clusters.kafka.offsets import OffsetRange, last_stable_offsets, topic_offsets_at, topic_ranges
from clusters.kafka.topics import TopicPartition, describe_topic
from clusters.scan.cursor import History, history_in, read_cursor, write_cursor
from clusters.scan.findings import Findings, Goal
from clusters.scan.offsets import Offsets, Span
from clusters.scan.query import ExportFormat, Query
from clusters.scan.window import Window, choose_window
from clusters.scripting import Scripts
from clusters.scripting.causes import NO_REGISTRY
from clusters.scripting.kinds import Kinds, merge_kinds
from tools.context import Access
from tools.scans.arguments import SearchArguments

# How many matches a job shows when its caller set no max_matches.
JOB_MATCHES = 50


@dataclass(frozen=True)
class Plan:
    topic_id: str
    window: Window
    warnings: list[str]
    history: History = field(default_factory=History)


@dataclass(frozen=True)
class Search:
    arguments: SearchArguments
    plan: Plan

    @classmethod
    def begin(cls, access: Access, arguments: SearchArguments) -> Self:
        arguments.check()
        check_export_allowed(access, arguments)
        return cls(arguments, _plan(access.connection, arguments))

    @property
    def goal(self) -> Goal:
        arguments = self.arguments
        newest_first = arguments.direction == "newest_first"
        if arguments.counts_only:
            return Goal(newest_first)
        if arguments.output_file:
            return Goal(newest_first, keep=arguments.max_matches)
        limit = arguments.limit("max_matches")
        return Goal(newest_first, keep=limit or JOB_MATCHES, stop_when_full=bool(limit))

    @property
    def max_scanned(self) -> int:
        return self.arguments.limit("max_messages_scanned") or sys.maxsize

    @property
    def scripts(self) -> Scripts:
        return Scripts(self.arguments.script, self.arguments.group_by, self.plan.history.started)

    def query(self, access: Access) -> Query:
        arguments = self.arguments
        return Query(
            connection=access.connection,
            decoding=access.decoding,
            masking=access.masking,
            topic=arguments.topic,
            scripts=self.scripts,
            goal=self.goal,
            committed=arguments.isolation == "read_committed",
            skips_aborted=arguments.counts_only and not arguments.isolation,
            times=arguments.milliseconds(self.plan.history.started),
            max_value_bytes=arguments.max_value_bytes,
            export=ExportFormat.of(arguments.output_file) if arguments.output_file else None,
        )

    def kinds(self, found: Findings) -> Kinds:
        """What this page and the earlier ones met."""
        kinds = dict(self.plan.history.kinds)
        merge_kinds(kinds, found.kinds)
        return kinds

    def cursor(self, left: Window, found: Findings) -> str:
        earlier = self.plan.history
        # Records that lacked the registry are read again.
        lasting = found.causes.keys() - {NO_REGISTRY.name}
        has_gaps = bool(lasting or found.removed or (found.script_errors and not found.unsure))
        # Unless it needs the clock, a search gives the same cursor each time.
        needs_clock = self.scripts.may_read_clock or self.arguments.has_relative_time
        started = earlier.started if needs_clock else 0
        history = History(started, self.kinds(found), earlier.has_gaps or has_gaps)
        identity = _identity(self.arguments, self.plan.topic_id, earlier.started)
        return write_cursor(left, identity, history)


def check_export_allowed(access: Access, arguments: SearchArguments) -> None:
    if arguments.output_file and not access.exports:
        raise PolicyError(f"Exports are switched off on the endpoint {access.endpoint}.")


def _identity(arguments: SearchArguments, topic_id: str, started: int) -> object:
    return [
        *(topic_id, arguments.topic, arguments.script.strip(), sorted(set(arguments.partitions))),
        *(arguments.from_offset, arguments.to_offset, *arguments.times(started)),
        *(arguments.direction, arguments.isolation or "read_uncommitted"),
    ]


def _plan(connection: Connection, arguments: SearchArguments) -> Plan:
    history = history_in(arguments.cursor) if arguments.cursor else History()
    history = replace(history, started=history.started or time.time_ns() // 10**6)
    since, until = arguments.times(history.started)
    topic = describe_topic(connection, arguments.topic)
    chosen = [topic.partition(number) for number in sorted(set(arguments.partitions))]
    numbers = [partition.number for partition in chosen or topic.partitions]
    ranges = topic_ranges(connection, topic.name, numbers)
    warnings = []
    if len(numbers) < len(topic.partitions):
        warnings.append(
            f"This covers {len(numbers)} of {len(topic.partitions)} partitions. It proves nothing "
            "about the others, where a producer may have put any key."
        )
    if arguments.cursor:
        window = read_cursor(arguments.cursor, _identity(arguments, topic.id, history.started))
        if window.everything - Offsets.of(Span(n, 0, log.end) for n, log in ranges.items()):
            raise RequestError("cursor reaches past the end of the topic: its log was truncated.")
        return Plan(topic.id, window, warnings, history)

    logs = Offsets.of(Span(number, log.start, log.end) for number, log in ranges.items())
    firsts = topic_offsets_at(connection, topic.name, numbers, since) if since else None
    window = choose_window(
        logs,
        from_offset=arguments.from_offset,
        to_offset=arguments.to_offset,
        firsts=firsts,
        cuts=topic_offsets_at(connection, topic.name, numbers, until) if until else None,
        in_time_order=bool(until) and _stamped_by_broker(connection, topic.name),
    )
    first, last = arguments.from_offset, arguments.to_offset
    if (since and until and since >= until) or (last is not None and (first or 0) >= last):
        window = Window()
        warnings.append("The window is empty, because its end bound is not after its start.")
    elif not window:
        cause = "no record is within its bounds" if logs else "the log holds no record"
        warnings.append(f"The window is empty, because {cause}.")
    warnings += _removed_before(ranges, first, firsts)
    if arguments.isolation == "read_committed":
        stable = window.within(_stable_offsets(connection, topic.name, numbers))
        if hidden := window.everything.size - stable.everything.size:
            warnings.append(
                f"{hidden} offsets are in or behind an open transaction, where read_committed "
                "cannot see them. See open_transactions."
            )
        window = stable
    return Plan(topic.id, window, warnings, history)


def _removed_before(
    ranges: Mapping[int, OffsetRange],
    from_offset: int | None,
    firsts: Mapping[int, int | None] | None,
) -> Iterator[str]:
    if from_offset is not None and any(log.start > from_offset for log in ranges.values()):
        yield "Some offsets from from_offset on had already been removed from the log."
    elif firsts and any(0 < log.start == firsts.get(n) for n, log in ranges.items()):
        yield (
            "from_timestamp is before the oldest record that some partitions still hold, so "
            "retention or a deletion may have removed part of the window."
        )


def _stable_offsets(connection: Connection, topic: str, numbers: list[int]) -> Offsets:
    found = last_stable_offsets(connection, [TopicPartition(topic, number) for number in numbers])
    return Offsets.of(Span(address.partition, 0, end) for address, end in unwrap_all(found).items())


def _stamped_by_broker(connection: Connection, topic: str) -> bool:
    # A search needs no DESCRIBE_CONFIGS: without it, assume that producers set the times.
    with suppress(Denied, KeyError):
        return topic_config(connection, topic)["message.timestamp.type"].value == "LogAppendTime"
    return False
