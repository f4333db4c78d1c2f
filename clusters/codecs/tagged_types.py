"""A schema of any format, reduced to its fields and their tags."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

# The steps of a field path to each value of a map and to each item of a list.
ANY_NAME, ANY_ITEM = "*", "[*]"
INLINE_TAGS = "confluent:tags"
# Stands for every tag, on content whose own schema is unknown.
ANY_TAG = "*"


@dataclass(eq=False, repr=False)
class TaggedType:
    tags: frozenset[str] = frozenset()
    members: list["Member"] = field(default_factory=list)


class Member(NamedTuple):
    # A field's name, `ANY_NAME`, `ANY_ITEM`, or None for the same place, as in a union's branch.
    step: str | None
    type: TaggedType
    tags: frozenset[str] = frozenset()
    # With its record's or message's full name before it.
    full_name: str = ""


def tag_set(tags: Any) -> frozenset[str]:
    listed = tags if isinstance(tags, list) else [tags] if tags else []
    return frozenset(str(tag).casefold() for tag in listed)


def inline_tags(schema: Any) -> frozenset[str]:
    return tag_set(schema.get(INLINE_TAGS) if isinstance(schema, dict) else None)
