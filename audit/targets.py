"""What a call was asked to work on. Even a call that is refused before it runs has targets."""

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
    def of(cls, fields: Mapping[str, Any]) -> "Target":
        """From arguments that may be invalid, of which it keeps only text and numbers."""
        # Validation takes 7.0 for 7.
        return cls(
            **{
                name: str(value).removesuffix(".0") if isinstance(value, float) else str(value)
                for name, value in fields.items()
                if isinstance(value, str | int | float)
            }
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
    """One for each item, and for each topic of a list."""
    for item in items:
        yield Target.of(item)
        if isinstance(topics := item.get("topic"), list):
            yield from (Target.of({"topic": topic}) for topic in topics)


def summarize(targets: Sequence[Target]) -> str:
    names = [name for name in map(str, targets) if name]
    more = len(names) - SHOWN_TARGETS
    return ", ".join(names[:SHOWN_TARGETS]) + (f" and {more} more" if more > 0 else "")
