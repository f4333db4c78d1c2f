"""Jobs and exports as a tool sees them. `endpoints.jobs` implements the protocols."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from clusters.results import Output
from clusters.scan.export_buffer import ExportBuffer
from tools.arguments import Input

MASKS_CHANGED = "The topic's masks have changed, so what it found is withheld. Run it again."


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class JobRef(Output):
    id: str
    state: str


class Progress(Output):
    percent: float
    offsets_done: int
    offsets_total: int
    # These two count finished ranges only.
    scanned_messages: int
    match_count: int


class JobSummary(Output):
    id: str = ""
    state: State | None = None
    topic: str = ""
    created_at: datetime | None = None
    finished_at: datetime | None = None
    progress: Progress | None = None
    offsets_per_second: int | None = None
    seconds_left: int | None = None
    error: str = ""

    def audit_facts(self) -> dict[str, Any]:
        return {"job": self.id, "state": self.state} if self.id else {}

    def audit_subjects(self) -> list[tuple[str, str]]:
        return [("topic", self.topic)] if self.id else []


class ExportFile(NamedTuple):
    output_file: str
    # Empty over stdio.
    download_url: str
    expires_at: datetime


class ExportWriter(Protocol):
    def buffer(self) -> AbstractContextManager[ExportBuffer]:
        """Within it, a failure to write is a `RequestError`."""

    def save_part(self, chunks: Iterable[bytes]) -> None:
        """Keep the output of one range of a job."""

    def publish(
        self, topic: str, header: bytes, chunks: Iterable[bytes], messages: int
    ) -> ExportFile:
        """Join the header, the saved parts and `chunks`, under a name that no file has."""


class Jobs(Protocol):
    """The caller's jobs at the endpoint that was called."""

    def start(self, kind: str, arguments: Input, plan: object) -> tuple[JobRef, list[str]]:
        """`kind` is the `tool` of a `JobKind`. Also returns any warnings."""

    def recent(self) -> list[JobSummary] | None:
        """None for a caller without a token, who cannot be told from others."""

    def wait(self, job_id: str, seconds: float) -> dict[str, Any]:
        """The fields of its `JobSummary`, with any `result`, `warnings` and `note`."""

    def cancel(self, job_id: str) -> JobSummary: ...

    def export_writer(self, name: str) -> ExportWriter:
        """For a call that exports without a job. Raises `PolicyError` if exports are off."""
