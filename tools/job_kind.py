"""A kind of job: the part of a tool that runs on workers, a range of offsets at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from clusters.scan.offsets import Span
from tools.arguments import Input
from tools.context import ToolContext
from tools.jobs import ExportWriter

Arguments = TypeVar("Arguments", bound=Input)
Plan = TypeVar("Plan")
Merged = TypeVar("Merged")

JOB_KINDS: dict[str, type["JobKind[Any, Any, Any]"]] = {}


class JobSpec(NamedTuple):
    # The job starts again if this topic's masks change.
    topic: str
    total_offsets: int
    output_file: str | None = None
    timeout_seconds: float | None = None


class StepResult(NamedTuple):
    value: Any
    scanned_messages: int
    match_count: int


@dataclass
class JobKind(ABC, Generic[Arguments, Plan, Merged]):
    """Built from the stored job for each range, under the caller's policy as it is then.

    A step reports the offsets that it has done to `context.report_progress`, several times a
    second, which raises if it must stop. A step whose worker dies is run again.
    """

    context: ToolContext
    arguments: Arguments
    # What the tool fixed when it started the job.
    plan: Plan
    # Set by the runner: a `time.monotonic()`, and a writer if there is an `output_file`.
    deadline: float = 0
    export: ExportWriter | None = None

    # The tool that starts it, which the endpoint must go on offering.
    tool: ClassVar[str]
    arguments_type: ClassVar[type[Input]]
    # These two are stored as JSON by msgspec. `merged_type()` is the result of no range.
    plan_type: ClassVar[type]
    merged_type: ClassVar[type]

    def __init_subclass__(cls) -> None:
        JOB_KINDS[cls.tool] = cls

    @abstractmethod
    def spec(self) -> JobSpec: ...

    @abstractmethod
    def split(self) -> Iterable[list[Span]]:
        """The ranges, which workers take in this order and run at the same time."""

    @abstractmethod
    def run_range(self, spans: list[Span]) -> StepResult: ...

    @abstractmethod
    def merge(self, merged: Merged, value: Any) -> bool:
        """Add a range's value, once, with the job locked. True skips the ranges not yet begun."""

    @abstractmethod
    def finish(self, merged: Merged) -> StepResult:
        """Runs after every range. Gives the job's `Output` and its final counts."""
