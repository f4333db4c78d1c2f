"""Which of a cluster's topics the caller means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import re2

from clusters.deadline import Deadline
from clusters.errors import ClusterError, NotFound, OutOfScope, RequestError
from clusters.kafka.topics import Topic
from clusters.wording import QUOTED_CHARACTERS, cut, listed, quoted

# RE2 takes time in proportion to the name's length times the compiled pattern's size.
MAX_PATTERN_LENGTH = 1000
MAX_PATTERN_MEMORY = 1024 * 1024

Topics = Mapping[str, Topic | ClusterError]


@dataclass(frozen=True)
class TopicFilter:
    names: frozenset[str]
    # Picks further topics, never internal ones. None if the names are all that is wanted.
    matches: Callable[[str], object] | None

    @classmethod
    def of(cls, names: list[str], pattern: str) -> Self:
        trimmed = frozenset(name.strip() for name in names) - {""}
        return cls(trimmed, _compiled(pattern) if pattern or not trimmed else None)

    def choose(self, topics: Topics, deadline: Deadline, *, scoped: bool) -> Topics:
        missing = [n for n in self.names if n not in topics or isinstance(topics[n], NotFound)]
        if missing:
            names = listed(map(quoted, sorted(missing)))
            hidden = ", or are outside this endpoint's scope" if scoped else ""
            denied = any(isinstance(topics.get(name), OutOfScope) for name in missing)
            raise (OutOfScope if denied else RequestError)(
                f"These topics do not exist{hidden}: {names}. list_topics has the exact names."
            )
        chosen = {}
        for name, topic in topics.items():
            deadline.remaining()
            internal = name.startswith("_") or (isinstance(topic, Topic) and topic.internal)
            if name in self.names or (self.matches and not internal and self.matches(name)):
                chosen[name] = topic
        if not chosen:
            raise RequestError(
                f"No topic is selected: each of the {len(topics)} that this server can see is "
                "internal or does not match topicsRegex. Name an internal one in topics."
            )
        return chosen


def _compiled(pattern: str) -> Callable[[str], object]:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise RequestError(f"topicsRegex is over the limit of {MAX_PATTERN_LENGTH} characters.")
    options = re2.Options()
    options.max_mem, options.never_capture, options.log_errors = MAX_PATTERN_MEMORY, True, False
    try:
        search: Callable[[str], object] = re2.compile(pattern, options).search
    except re2.error as error:
        reason = cut(error.args[0].decode(errors="replace"), QUOTED_CHARACTERS)
        raise RequestError(f"topicsRegex is not a usable RE2 pattern: {reason}.") from None
    return search
