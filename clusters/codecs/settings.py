"""A cluster's registry and topic formats, as plain values that can be sent to scan processes."""

import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from clusters.registry.settings import RegistrySettings

_TOPIC_PATTERN = re.compile(r"(?:[\w.*?-]|\[!?[\w.-]+\])+", re.ASCII)


def check_topic_pattern(pattern: str) -> None:
    """Raise `ValueError` for a name or glob that no topic could match."""
    if not _TOPIC_PATTERN.fullmatch(pattern):
        raise ValueError(
            f"{pattern!r} is not a topic name or glob: use letters, digits, '.', '_' and '-', "
            "with *, ?, [abc] or [!abc] as wildcards."
        )


@dataclass(frozen=True)
class FormatRule:
    """The format of the keys or of the values of the topics that match a pattern."""

    topic: str
    part: str
    format: str
    # Avro: the schema's JSON. Protobuf: a serialized FileDescriptorSet.
    schema: bytes = field(default=b"", repr=False)
    message_type: str = ""


@dataclass(frozen=True)
class Decoding:
    registry: RegistrySettings | None = None
    formats: tuple[FormatRule, ...] = ()

    def rule_for(self, topic: str, part: str) -> FormatRule | None:
        """An exact name wins, then the longest pattern, then the first in alphabetical order."""
        return min(
            (rule for rule in self.formats if rule.part == part and fnmatchcase(topic, rule.topic)),
            key=lambda rule: (rule.topic != topic, -len(rule.topic), rule.topic),
            default=None,
        )

    def formats_of(self, topic: str) -> list[FormatRule | None]:
        """Equal for two topics whose records are decoded alike."""
        rules = (self.rule_for(topic, part) for part in ("key", "value"))
        return [rule and replace(rule, topic="") for rule in rules]
