"""What the writes to groups check before they change anything."""

from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import Any

from clusters.kafka.groups import Group
from clusters.lag.commit_activity import CommitActivity
from clusters.wording import LISTED_ITEMS
from tools.context import ToolContext

_FIRST_PREVIEW = "first preview of the call"


def begin(context: ToolContext, _items: Sequence[Any]) -> None:
    """The re-check before each write clears this, so it does not wait on the batch's commits."""
    context.once(_FIRST_PREVIEW, lambda: True)


def activity_of(context: ToolContext, group: Group) -> CommitActivity:
    if group.active or group.type == "share" or not context.once(_FIRST_PREVIEW, lambda: False):
        return CommitActivity()
    watch, wait = context.here.cluster.groups.watch_commits, context.cancelled.wait
    return context.once((CommitActivity, group.name), lambda: watch(group, wait))


def commits_condition(commits: Collection[tuple[str, int | None]]) -> dict[str, str]:
    """Invalidates an approval once any of these partitions' commits has moved."""
    text = ", ".join(f"{name} at {'none' if at is None else at}" for name, at in commits)
    if len(commits) > LISTED_ITEMS:
        text = f"{len(commits)} with checksum {sha256(text.encode()).hexdigest()[:12]}"
    return {"commits": text or "none"}
