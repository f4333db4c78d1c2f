"""Reads what a call is aimed at from its raw arguments, so that refused calls have targets too."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

SHOWN_TARGETS = 10


@dataclass(frozen=True)
class Target:
    topic: str = ""
    cluster: str = ""
    destination: str = ""
    group: str = ""
    partition: str = ""
    offset: str = ""
    schema_subject: str = ""
    # Of a schema, a job or an approval.
    id: str = ""

    @classmethod
    def of(cls, item: Mapping[str, Any]) -> "Target":
        def first(*names: str) -> str:
            values = (item.get(name) for name in names)
            given = next((value for value in values if isinstance(value, str | int | float)), "")
            # Validation takes 7.0 for 7.
            return str(given).removesuffix(".0") if isinstance(given, float) else str(given)

        return cls(
            topic=first("topic", "source_topic"),
            cluster=first("destination_cluster", "cluster"),
            destination=first("destination_topic"),
            group=first("group"),
            partition=first("partition", "source_partition"),
            offset=first("offset", "source_offset", "before_offset"),
            schema_subject=first("subject"),
            id=first("id"),
        )

    def __str__(self) -> str:
        destination = self.destination or (self.topic if self.cluster else "")
        parts = [
            ("", self.topic),
            ("->", "/".join(filter(None, [self.cluster, destination]))),
            ("group=", self.group),
            ("p", self.partition),
            ("offset=", self.offset),
            ("subject=", self.schema_subject),
            ("id=", self.id),
        ]
        return " ".join(label + value for label, value in parts if value)

    def subjects(self) -> Iterator[tuple[str, str]]:
        # A registry's subjects are named after their topics by default.
        schema_of = re.fullmatch(r"(.+)-(key|value)", self.schema_subject)
        named = [
            ("topic", schema_of[1] if schema_of else ""),
            ("topic", self.topic),
            ("topic", self.destination),
            ("group", self.group),
            ("cluster", self.cluster),
        ]
        return ((kind, name) for kind, name in named if name)


def targets_of(items: Iterable[Mapping[str, Any]]) -> Iterator[Target]:
    """One for each item, and for each of its `topics`."""
    for item in items:
        yield Target.of(item)
        if isinstance(topics := item.get("topics"), list):
            yield from (Target.of({"topic": topic}) for topic in topics)


def summarize(targets: Sequence[Target]) -> str:
    names = [name for name in map(str, targets) if name]
    more = len(names) - SHOWN_TARGETS
    return ", ".join(names[:SHOWN_TARGETS]) + (f" and {more} more" if more > 0 else "")
