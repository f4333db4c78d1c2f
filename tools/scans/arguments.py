"""What a caller may ask of a search."""

import re
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import Field, model_validator

from clusters.codecs.rendering import MAX_VALUE_BYTES
from clusters.errors import RequestError
from clusters.kafka.offsets import EPOCH
from clusters.scripting.causes import REAL_TIMES
from tools.arguments import Input, Integer, TimeText, TopicName, amount, parse_time, require

MAX_SCRIPT_LENGTH = 100_000
MAX_FOREGROUND_SECONDS = 600
MAX_FILE_NAME_BYTES = 200
LIMITS = ("max_matches", "max_messages_scanned", "timeout_seconds")
UNFIT_FILE_NAME = re.compile(r"^\s*($|\.)|\.\.|[/\\\x00-\x1f\x7f]")


class SearchArguments(Input):
    topic: TopicName
    script: str = Field("", max_length=MAX_SCRIPT_LENGTH)
    partitions: list[Integer] = []
    """Default all. Never derive one from a key."""
    from_offset: Integer | None = None
    to_offset: Integer | None = None
    """Exclusive. Offsets apply to each partition."""
    from_timestamp: TimeText | None = None
    to_timestamp: TimeText | None = None
    """Exclusive."""
    direction: Literal["newest_first", "oldest_first"] = "newest_first"
    isolation: Literal["read_uncommitted", "read_committed"] | None = None
    """If unset, aborted records are listed but not counted."""
    max_matches: Integer = amount(10, ceiling=10_000)
    max_messages_scanned: Integer = amount(10_000_000, ceiling=10**15)
    max_value_bytes: Integer = amount(512, ceiling=MAX_VALUE_BYTES)
    timeout_seconds: Integer = amount(30, ceiling=7 * 24 * 3600)
    parallelism: Integer = Field(0, ge=0, le=16)
    count_only: bool = False
    group_by: str = Field("", max_length=MAX_SCRIPT_LENGTH)
    """A script returning a label; gives counts of matches per label."""
    output_file: str | None = None
    """Export every match, whole, to this file name: .jsonl, .jsonl.gz or .csv."""
    cursor: str = ""
    """From an incomplete result. Repeat its other arguments; limits may change."""
    background: bool = False
    """Run as a job, with no limits but those you set. Next: get_job."""

    @model_validator(mode="before")
    @classmethod
    def _drop_unset_limits(cls, given: Any) -> Any:
        """Zero or less selects the default, which for a job is no limit at all."""
        if not isinstance(given, dict):
            return given
        return {
            name: value
            for name, value in given.items()
            if not (name in LIMITS and type(value) is int and value <= 0)
        }

    @property
    def counts_only(self) -> bool:
        return self.count_only or bool(self.group_by.strip())

    @property
    def has_relative_time(self) -> bool:
        return self.times(0) != self.times(1)

    def times(self, started: int) -> tuple[datetime | None, datetime | None]:
        """Relative times count from `started`, in milliseconds since the epoch."""
        since, until = self.from_timestamp, self.to_timestamp
        now = EPOCH + timedelta(milliseconds=started)
        return (
            parse_time("from_timestamp", since, now) if since else None,
            parse_time("to_timestamp", until, now) if until else None,
        )

    def milliseconds(self, started: int) -> range | None:
        """The timestamps that a match may have. A record without a real one is in no window."""
        since, until = self.times(started)
        if not (since or until):
            return None
        return range(_ceiling(since) if since else 0, _ceiling(until) if until else REAL_TIMES.stop)

    def limit(self, name: str) -> int | None:
        """One of the three limits. A job has only those that its caller set."""
        return getattr(self, name) if name in self.model_fields_set or not self.background else None

    def check(self) -> None:
        require("topic", self.topic)
        if min(self.from_offset or 0, self.to_offset or 0) < 0:
            raise RequestError("from_offset and to_offset must not be negative.")
        if self.timeout_seconds > MAX_FOREGROUND_SECONDS and not self.background:
            raise RequestError(
                f"timeout_seconds may be at most {MAX_FOREGROUND_SECONDS} without background=true."
            )
        if self.output_file is None:
            return
        if self.counts_only:
            raise RequestError("output_file cannot be combined with count_only or group_by.")
        too_long = len(self.output_file.encode(errors="replace")) > MAX_FILE_NAME_BYTES
        if too_long or UNFIT_FILE_NAME.search(self.output_file):
            raise RequestError(
                "output_file must be a plain file name such as orders.jsonl: not blank, at most "
                f"{MAX_FILE_NAME_BYTES} bytes, with no /, \\, .. or control character and no "
                "leading dot."
            )


def _ceiling(moment: datetime) -> int:
    return max(0, -((EPOCH - moment) // timedelta(milliseconds=1)))
