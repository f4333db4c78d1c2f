"""Keeps hidden names out of what was read for the whole cluster: errors and transactions."""

import re
from copy import copy

from clusters.errors import ClusterError
from clusters.kafka.groups import OFFSETS_TOPIC
from clusters.scoped.scope import Scope

# As `RequiredPermission.resource` writes a name.
_NAMED = re.compile(
    r"""\b(topic|group|transactional id) (['"])((?:\\.|(?!\2)[^\\])*)\2""", re.IGNORECASE
)


def without_hidden_names(scope: Scope, text: str, group: str | None = None) -> str:
    """`group` is known to be in scope, which its name alone may not show."""
    if not scope.limited:
        return text

    def replacement(match: re.Match[str]) -> str:
        kind, name = match[1].lower(), match[3]
        shown = {
            "topic": scope.allows("topic", name),
            "group": name == group
            or (not scope.follows_topics("group") and scope.allows("group", name)),
            "transactional id": shows_transactional_id(scope, name),
        }[kind]
        # An escaped or shortened name is not the one that the rules would be matched against.
        exact = "\\" not in name and not name.endswith("…")
        return match[0] if shown and exact else f"a {kind} outside this endpoint's scope"

    text = _NAMED.sub(replacement, text)
    if scope.allows("topic", OFFSETS_TOPIC):
        return text
    return text.replace(OFFSETS_TOPIC, "the topic that stores commits")


def error_without_hidden_names(
    scope: Scope, error: ClusterError, group: str | None = None
) -> ClusterError:
    text = without_hidden_names(scope, str(error), group)
    if text != str(error):
        error = copy(error)
        error.args = (text,)
    return error


def shows_transactional_id(scope: Scope, name: str) -> bool:
    """Clients build these from group and topic names, so the rules for those decide."""
    return scope.allows("topic" if scope.follows_topics("group") else "group", name)
