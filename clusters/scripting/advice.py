"""Warns of a script that is false, or true, by mistake, from its text and the kinds it met."""

from collections.abc import Iterator
from itertools import chain, islice

from clusters.scripting.kinds import TEXT, Kinds, Path, ValueKind, kinds_text, path_text
from clusters.scripting.mistakes import mistakes_in
from clusters.scripting.nearest import Nearest, missing_paths
from clusters.scripting.scripts import Scripts
from clusters.scripting.uses import ConstantComparison, Relation, uses_of
from clusters.wording import cut, listed

MAX_WARNINGS = 10
MAX_PATH_CHARACTERS = 200

_CONSEQUENCES: dict[Relation, str] = {
    "equal": "compares it with {}: these types can never be equal",
    "ordered": "compares it with {}: < and > cannot order these types",
    "text": "reads it as text, which does not give its content: use JSON.stringify",
}


class Advice:
    def __init__(
        self, scripts: Scripts, variables: tuple[str, ...], kinds: Kinds, nearest: Nearest
    ) -> None:
        self._scripts, self._kinds, self._nearest = scripts, kinds, nearest
        self._uses = uses_of(scripts, variables)
        missing = missing_paths(self._uses.paths, kinds)[:MAX_WARNINGS]
        self._missing = [
            path for path in missing if ValueKind.MASKED not in self._kinds_at(path[:-1])
        ]

    def missing_fields(self) -> list[tuple[str, str]]:
        """Each with the nearest real one, if any is known."""
        return [(_shown(path), self._nearest_to(path)) for path in self._missing]

    def warnings(self, subject: str, *, masked: bool = False) -> list[str]:
        """`subject` is what the script ran on, such as "scanned record"."""
        missing = (f"No {subject} has {_shown(at)}.{self._hint(at)}" for at in self._missing)
        found = chain(
            mistakes_in(self._scripts), self._masks(masked), missing, self._mismatches(subject)
        )
        return list(islice(found, MAX_WARNINGS))

    def _nearest_to(self, path: Path) -> str:
        return self._nearest.get(path_text(path), (0, ""))[1]

    def _hint(self, missing: Path) -> str:
        real, owner = self._nearest_to(missing), self._kinds_at(missing[:-1])
        nearest = f" The nearest field is {real}." if real else ""
        if ValueKind.OBJECT in owner:
            return nearest
        return f" {_shown(missing[:-1])} is {kinds_text(owner)}.{nearest}"

    def _masks(self, masked: bool) -> Iterator[str]:
        paths = self._uses.paths
        if hidden := [path for path in paths if ValueKind.MASKED in self._kinds_at(path)]:
            yield (
                f"A mask hides {listed(map(_shown, hidden))}. The script saw [redacted] or a "
                "hash, so this proves nothing about the real values."
            )
        elif masked and (whole := list(filter(self._is_read_whole, paths))):
            yield (
                f"The script reads all of {listed(map(_shown, whole))}, but the topic is masked, "
                "so this proves nothing about the hidden parts."
            )

    def _is_read_whole(self, path: Path) -> bool:
        is_container = self._kinds_at(path) & (ValueKind.OBJECT | ValueKind.ARRAY)
        by_item = (*path, None) in self._uses.paths
        return bool(is_container) and path in self._uses.contents and not by_item

    def _mismatches(self, subject: str) -> Iterator[str]:
        for (path, relation), comparison in self._uses.comparisons.items():
            if found := self._unmatchable(path, relation, comparison, subject):
                consequence = _CONSEQUENCES[relation].format(comparison.other)
                yield f"{_shown(path)} is {found}, and the script {consequence}."
        for pair in dict.fromkeys(self._uses.pairs):
            left, right = (
                self._kinds_at(path) & ~(ValueKind.NULL | ValueKind.MASKED) for path in pair
            )
            if left and right and not left & right and not (left & TEXT and right & TEXT):
                yield (
                    f"{_shown(pair[0])} is {kinds_text(left)} and {_shown(pair[1])} is "
                    f"{kinds_text(right)} in every {subject}: these types can never be equal."
                )

    def _unmatchable(
        self, path: Path, relation: Relation, comparison: ConstantComparison, subject: str
    ) -> str:
        kinds = self._kinds_at(path)
        present = kinds & ~ValueKind.NULL
        if not kinds or ValueKind.MASKED in kinds or (relation == "text" and not present):
            return ""
        if not present & comparison.accepts:
            return f"{kinds_text(kinds)} in every {subject}"
        # Any free text may begin with a quote.
        others = present & ~comparison.accepts & ~ValueKind.JSON_TEXT
        if len(path) == 1:
            # Keys and values of several kinds are usual, and unsupported ones are counted.
            others &= ValueKind.OBJECT if relation == "text" else ValueKind.DIGITS
        return f"{kinds_text(others)} in some {subject}s" if others else ""

    def _kinds_at(self, path: Path) -> ValueKind:
        return ValueKind(self._kinds.get(path_text(path), 0))


def _shown(path: Path) -> str:
    return cut(path_text(path), MAX_PATH_CHARACTERS)
