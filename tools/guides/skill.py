"""The guides, read from the agent skill folder that is their only source."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).with_name("kafka-debugging")
OVERVIEW = "overview"
RULES_HEADING = "## Rules for every task"


@dataclass(frozen=True)
class Guide:
    name: str
    # Within the skill folder.
    path: str
    title: str
    summary: str
    source: str

    @property
    def text(self) -> str:
        """For a reader who may not have seen the overview, and so needs its rules."""
        if self.name == OVERVIEW:
            return self.source[self.source.index("# ") :]
        overview = guides()[OVERVIEW].source
        return f"{self.source}\n{overview[overview.index(RULES_HEADING) :]}"


@cache
def guides() -> dict[str, Guide]:
    """By name, the overview first."""
    files = {file.stem: file for file in sorted(FOLDER.glob("references/*.md"))}
    return {
        name: _read(name, file) for name, file in ({OVERVIEW: FOLDER / "SKILL.md"} | files).items()
    }


def _read(name: str, file: Path) -> Guide:
    source = file.read_text(encoding="utf-8")
    title, summary = re.findall(r"^# (.+)\n\n(.+)", source, re.MULTILINE)[0]
    return Guide(name, file.relative_to(FOLDER).as_posix(), title, summary, source)
