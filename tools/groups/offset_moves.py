"""What moving a group's commits would skip or replay, and how to move them back. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass

from clusters.kafka.commits import Commit
from clusters.kafka.offsets import OffsetRange
from clusters.results import Output
from clusters.wording import counted
from tools.groups.packed_commits import pack

UNCOMMITTED = "uncommitted"


@dataclass(frozen=True)
class OffsetMove:
    partition: int
    log: OffsetRange
    committed: int | None
    # None removes the commit.
    target: int | None
    note: str = ""
    old_metadata: str = ""
    # None drops the old metadata, which belongs to the old offset.
    new_metadata: str | None = None

    @property
    def current(self) -> int:
        return self.log.start if self.committed is None else self.committed

    @property
    def changes(self) -> bool:
        return self.target != self.committed or self.new_metadata not in (None, self.old_metadata)

    @property
    def resumes_at(self) -> int:
        """Only what the log still holds can be skipped or replayed."""
        return min(max(self.current, self.log.start), self.log.end)

    @property
    def skipped(self) -> int:
        return 0 if self.target is None else max(0, self.target - self.resumes_at)

    @property
    def replayed(self) -> int:
        return 0 if self.target is None else max(0, self.resumes_at - self.target)


class UndoItem(Output):
    topic: str
    group: str
    partition: int | None = None
    offset: int | None = None
    position: str = ""
    metadata: str | None = None
    restore: str = ""


class Undo(Output):
    items: list[UndoItem]
    confirm: bool

    def packed(self) -> "Undo":
        """The same call, as one short item."""
        topic, group = self.items[0].topic, self.items[0].group
        commits = {at.partition or 0: Commit(at.offset, at.metadata or "") for at in self.items}
        item = UndoItem(topic=topic, group=group, restore=pack(group, topic, commits))
        return Undo(items=[item], confirm=True)


def undo(topic: str, group: str, moves: Sequence[OffsetMove]) -> Undo | None:
    items = [
        UndoItem(topic=topic, group=group, partition=move.partition, position=UNCOMMITTED)
        if move.committed is None
        else UndoItem(
            topic=topic,
            group=group,
            partition=move.partition,
            offset=move.resumes_at,
            metadata=move.old_metadata if move.old_metadata or move.new_metadata else None,
        )
        for move in moves
        if move.changes
    ]
    return Undo(items=items, confirm=True) if items else None


def move_warnings(moves: Sequence[OffsetMove]) -> list[str]:
    changed = [move for move in moves if move.changes]
    warnings = []
    if skipped := sum(move.skipped for move in changed):
        warnings.append(f"{counted(skipped, 'message')} will never be processed by this group.")
    if replayed := sum(move.replayed for move in changed):
        warnings.append(f"{counted(replayed, 'message')} will be processed twice.")
    if any(move.target is None for move in changed):
        warnings.append(
            "Without a commit, auto.offset.reset decides where the group resumes, "
            "so it may skip or repeat all that the partition holds."
        )
    if uncommitted := sum(move.committed is None and move.skipped > 0 for move in changed):
        warnings.append(
            f"The group has no commit on {counted(uncommitted, 'partition')}, where skipped "
            "messages are counted from the start of the log."
        )
    if replaced := sum(move.old_metadata not in ("", move.new_metadata) for move in changed):
        warnings.append(
            f"The metadata of {counted(replaced, 'commit')} goes too, in which Kafka Streams and "
            "others keep state. undo restores it."
        )
    if any(move.current != move.resumes_at for move in changed):
        warnings.append(
            "A commit lies outside its log, so undo restores the nearest offset that exists."
        )
    return warnings
