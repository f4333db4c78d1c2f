"""How a write is declared: its preview, duplicates, acknowledgements and `confirm`."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import combinations
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import PrivateAttr

from clusters.errors import Failure, RequestError
from clusters.kafka.topics import Topic
from clusters.results import Output
from tools.arguments import Input
from tools.batch import Envelope, batch_input, for_each
from tools.context import Access, ApprovalRef, ToolContext
from tools.cutting import cut_notice
from tools.declaration import In, Out, Tool, description, signature

# Entries of a long list that one result shows, and that the results of one call show in all.
LIST_ENTRIES, LIST_ENTRIES_PER_CALL = 100, 400


class WriteArguments(Input):
    confirm: bool = False
    """false previews; true applies."""


class WriteResult(Output):
    warnings: list[str] = []
    note: str = ""

    # The lists that an agent sees only the start of, each with the way to the rest.
    long_lists: ClassVar[Mapping[str, str]] = {}

    def shortened(self, entries: int) -> Self:
        """As the agent gets it. The audit record is made from the whole."""
        update: dict[str, Any] = {"warnings": list(self.warnings)}
        for name, way_on in self.long_lists.items():
            whole = getattr(self, name)
            update[name] = whole[:entries]
            update["warnings"] += cut_notice(name, len(whole), entries, way_on)
        return self.model_copy(update=update)


class EarlierWrite(Output):
    """The first time that the caller sent the same record."""

    sent_at: datetime
    partition: int | None = None
    offset: int | None = None
    approval: ApprovalRef | None = None


class RecordResult(WriteResult):
    """Of a write that appends a record, which sending it twice would append twice."""

    repeat_of: EarlierWrite | None = None


class RecordInput(Input):
    again: bool = False
    """Write it though you sent the same record in the last hour."""

    _approved_partition: int | None = PrivateAttr(default=None)

    @property
    def approved_partition(self) -> int | None:
        return self._approved_partition

    def pinned(self, pins: Mapping[str, int]) -> Self:
        item = self.model_copy()
        item._approved_partition = pins["partition"]
        return item


Result = TypeVar("Result", bound=WriteResult)


@dataclass(frozen=True, kw_only=True)
class Preview(Generic[Result]):
    """What a write would do. A tool subclasses this to hand its plan to its apply function."""

    result: Result
    # One or two plain sentences for an approver, without message content.
    summary: str
    changes: bool = True
    # It changes nothing because an earlier call sent it, or asked for it.
    repeat: bool = False
    # A missing acknowledgement: it warns in a preview and refuses on apply.
    blocker: str = ""
    # How much would be lost, by name. An approval is void once any of these has grown.
    loss_counts: Mapping[str, int] = field(default_factory=dict)
    # How much more of each time alone will soon add. The summary says so, and approval covers it.
    upcoming_losses: Mapping[str, int] = field(default_factory=dict)
    # The facts that the summary rests on, by name. An approval is void once any of these differs.
    conditions: Mapping[str, str] = field(default_factory=dict)
    # Equal for two items that would append the same record. See `RecordResult`.
    fingerprint: bytes = b""
    # What a moving target, such as "latest", stands for now. An approval is held to these.
    pins: Mapping[str, int] = field(default_factory=dict)

    def as_repeat(self, note: str, **fields: Any) -> Self:
        """This item, left to the earlier call that `note` names."""
        result = self.result.model_copy(update={"note": note, "warnings": [], **fields})
        return replace(self, result=result, changes=False, repeat=True)

    def shown(self, note: str = "") -> WriteResult:
        """The result of an item that has not been applied."""
        result = self.result
        if not self.changes:
            return result.model_copy(
                update={"note": result.note or "Already so: nothing to change."}
            )
        warnings = [*result.warnings, self.blocker] if self.blocker else result.warnings
        return result.model_copy(
            update={"warnings": warnings, "note": f"{result.note} {note}".strip()}
        )


def topic_identity(topic: Topic) -> dict[str, str]:
    """A condition that voids an approval if the topic has since been deleted and made anew."""
    return {f"id of topic {topic.name}": str(topic.id)}


class WriteEnvelope(Envelope[Out], Generic[Out]):
    approval: ApprovalRef | None = None

    _applied_items: Collection[int] = PrivateAttr(default=())

    @property
    def applied_items(self) -> Collection[int]:
        return self._applied_items

    @classmethod
    def of(cls, outcomes: Sequence[Any], *, applied: int = 0, **more: Any) -> Any:
        entries = min(LIST_ENTRIES, LIST_ENTRIES_PER_CALL // len(outcomes))
        shown = [one if isinstance(one, Failure) else one.shortened(entries) for one in outcomes]
        envelope = super().of(shown, applied=applied, **more)
        envelope._outcomes = outcomes
        return envelope

    @classmethod
    def after_applying(cls, outcomes: Sequence[Out | Failure], indexes: Collection[int]) -> Self:
        envelope: Self = cls.of(outcomes, applied=len(indexes))
        envelope._applied_items = indexes
        return envelope


Previews = Sequence[Preview[Any] | Failure]
Begin = Callable[[ToolContext, Sequence[In]], None]
Identity = Callable[[ToolContext, In], tuple[Hashable, ...]]
Pin = Callable[[In, Mapping[str, int]], In]


@dataclass(frozen=True, kw_only=True)
class WriteTool(Tool):
    output: type[WriteEnvelope[Any]]
    preview: Callable[[ToolContext, Any], Preview[Any]]
    apply: Callable[[ToolContext, Any, Any], WriteResult]
    begin: Begin[Any] | None
    pin: Pin[Any] | None
    identity: Identity[Any] | None
    destination: Callable[[Any], tuple[str, str]] | None
    destructive: bool
    idempotent: bool

    writes: ClassVar[bool] = True

    def destination_of(self, context: ToolContext, item: Input) -> Access:
        """The endpoint whose policy lets this item be written."""
        cluster, *topics = self.destination(item) if self.destination else ("",)
        return context.reach(cluster, write=True, topics=topics)

    def preview_all(self, context: ToolContext, items: Sequence[Input]) -> Previews:
        self._refuse_duplicates(context, items)
        if self.begin:
            self.begin(context, items)
        return for_each(partial(self.preview_one, context), items)

    def unapplied(self, previews: Previews, approval: ApprovalRef | None = None) -> Envelope[Any]:
        """The answer to a call that changed nothing."""
        note = (
            "Nothing has changed yet: an approver must agree first. Follow it with get_approval."
            if approval
            else "Preview only: nothing changed. Send the same call with confirm=true to apply it."
        )
        outcomes = [
            preview if isinstance(preview, Failure) else preview.shown(note) for preview in previews
        ]
        envelope: Envelope[Any] = self.output.of(outcomes, approval=approval)
        return envelope

    def preview_one(self, context: ToolContext, item: Input) -> Preview[Any]:
        self.destination_of(context, item)
        return self.preview(context, item)

    def _refuse_duplicates(self, context: ToolContext, items: Sequence[Input]) -> None:
        if self.identity is None:
            return
        identities = [self.identity(context, item) for item in items]
        for (first, one), (second, other) in combinations(enumerate(identities), 2):
            if all(a == b for a, b in zip(one, other, strict=False)):
                raise RequestError(
                    f"Items {first} and {second} are duplicates: they name the same target. "
                    "Nothing changed."
                )


Plan = TypeVar("Plan", bound=Preview[Any])


def write_tool(
    *,
    max_items: int,
    preview: Callable[[ToolContext, In], Plan],
    begin: Begin[In] | None = None,
    pin: Pin[In] | None = None,
    identity: Identity[In] | None,
    destination: Callable[[In], tuple[str, str]] | None = None,
    destructive: bool,
    idempotent: bool,
) -> Callable[[Callable[[ToolContext, In, Plan], WriteResult]], WriteTool]:
    """Declare a write tool from the function that applies one previewed item.

    `preview` reads the broker's state and changes nothing; it runs again just before each apply.
    `begin` sees the whole batch first, so that the previews can share their requests.
    `pin` makes the item that an approval applies, from the `pins` of the preview that was approved.
    Two items are duplicates if one's `identity` equals or begins the other's. A tool with a
    `destination` (a cluster and a topic) stays listed on a read-only endpoint, because the
    destination's policy decides.
    """

    def declare(apply: Callable[[ToolContext, In, Plan], WriteResult]) -> WriteTool:
        item, result = signature(apply)
        return WriteTool(
            name=apply.__name__,
            description=description(apply),
            input=batch_input(item, max_items, WriteArguments),
            output=WriteEnvelope[result],  # type: ignore[valid-type]
            preview=preview,
            apply=apply,
            begin=begin,
            pin=pin,
            identity=identity,
            destination=destination,
            destructive=destructive,
            idempotent=idempotent,
        )

    return declare
