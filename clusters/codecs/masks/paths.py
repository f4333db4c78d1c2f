"""Which members of a document a mask's paths reach, also where its shape is not quite theirs.

The paths are matched together, a member's name at a time. Each name is matched once for each
state, so a document of a familiar shape costs one lookup a member.
"""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from clusters.codecs.masks.rules import is_field_path
from clusters.codecs.tagged_types import ANY_ITEM, ANY_NAME

# Names can be data, as a map's keys are, so only so many are cached.
MAX_CACHED_NAMES = 2048
MAX_CACHED_NAME_LENGTH = 200

# Members that hold the record proper: those of Connect, CloudEvents and the outbox pattern, which
# may also be bytes, then those of change data capture and of event buses.
_PAYLOAD = "payload|data|database64|binarydata|protodata|textdata|body"
_ENVELOPE = (
    rf"{_PAYLOAD}|before|after|old|new|patch|filter|\$set|fulldocument|fulldocumentbeforechange"
    "|updatedescription|updatedfields|value|message|event|detail|records?|content|envelope"
)
_IS_PAYLOAD = re.compile(_PAYLOAD).fullmatch
_IS_ENVELOPE = re.compile(rf"{_ENVELOPE}|\d+").fullmatch
# Avro's JSON encoding wraps a union's value in the name of its type.
_IS_TYPE_NAME = re.compile(r"[A-Z]\w*|\w+(\.\w+)+|map|array|string|bytes").fullmatch
_ENVELOPE_IN_PATH = re.compile(r"^((payload|data|before|after|old|fullDocument)\.)+(?!\*)")
_TYPE_NAME_IN_PATH = re.compile(r"(?<=[a-z\d\]])(\.[a-z]\w*)*\.[A-Z]\w*(?=\.[a-z])")
SEGMENTS = re.compile(r"[^./\[\]]+").findall
_SEPARATORS = str.maketrans("", "", "_- ")


def fold(name: str) -> str:
    """The same for cardNumber, card_number and CARD-NUMBER."""
    return name.casefold().translate(_SEPARATORS)


class MaskPath:
    def __init__(self, text: str) -> None:
        # A malformed path has no steps, and so hides the whole document.
        tokens = re.findall(r"\[\*\]|[^./\[\]]+", text) if is_field_path(text) else []
        self.names = [fold(token) for token in tokens if token not in (ANY_NAME, ANY_ITEM)]
        # Lists are entered anyway, so [*] matters only at the end, where it keeps the list.
        last = max((at for at, token in enumerate(tokens) if token != ANY_ITEM), default=0)
        self.steps = [
            token if token == ANY_ITEM else fold(token)
            for at, token in enumerate(tokens)
            if token != ANY_ITEM or at >= last
        ]
        # One name alone, such as id, is too common to hide at every depth.
        self.starts_anywhere = len(self.names) > 1 or (
            bool(self.names) and self.steps[0] == ANY_NAME
        )

    def after(self, done: int, name: str) -> Iterator[int]:
        """How many steps may be done after a folded name, which may be several run together."""
        if self.steps[done] == ANY_NAME:
            yield done + 1
        names = []
        for at, step in enumerate(self.steps[done:], done + 1):
            if step not in (ANY_NAME, ANY_ITEM):
                names.append(re.escape(step))
                if name.endswith(step) and re.fullmatch(
                    f"(?:{_ENVELOPE})?" + r"\d*".join(names), name
                ):
                    yield at

    def leads_into(self, done: int) -> bool:
        """Whether the value after so many steps ought to hold fields."""
        return done > 0 and self.steps[done - 1] != ANY_ITEM and set(self.steps[:done]) != {"*"}


class _Progress(NamedTuple):
    path: MaskPath
    done: int
    # No other name has come between the last step and this value.
    direct: bool


class MatchState:
    """Where in a document a value is, as far as the paths can tell."""

    def __init__(
        self, paths: "MaskPaths", progress: frozenset[_Progress], may_be_payload: bool
    ) -> None:
        self._paths = paths
        self._progress = progress
        # The value here may be a whole record in a binary format.
        self.may_be_payload = may_be_payload
        # A path ends here.
        self.masked = any(done == len(path.steps) for path, done, _ in progress)
        # A path leads on from here, so a scalar may be its fields in some other form.
        self.holds_fields = any(direct for _, _, direct in progress)
        # Only [*] is left of a path, which anything but a list takes the place of.
        self.masked_unless_list = any(
            set(path.steps[done:]) == {ANY_ITEM} for path, done, _ in progress
        )
        self.may_match = (
            may_be_payload or self.masked or self.holds_fields or self.masked_unless_list
        )
        self.members: dict[str, MatchState] = {}
        self._item: MatchState | None = None

    def member(self, name: str) -> "MatchState":
        if known := self.members.get(name):
            return known
        if len(segments := SEGMENTS(name)) > 1:
            state = reduce(MatchState.member, segments, self)
        else:
            folded = fold("".join(segments))
            progress = set(_after_name(self._progress, folded))
            state = self._paths.state(progress, bool(progress and _IS_PAYLOAD(folded)))
        if _IS_TYPE_NAME(name):
            state |= self._paths.state(each._replace(direct=False) for each in self._progress)
        if len(self.members) < MAX_CACHED_NAMES and len(name) <= MAX_CACHED_NAME_LENGTH:
            self.members[name] = state
        return state

    def item(self) -> "MatchState":
        if self._item is None:
            self._item = self._paths.state(map(_after_index, self._progress), self.may_be_payload)
        return self._item

    def embedded(self) -> "MatchState":
        """A document within a text may go on from here, or be a record of its own."""
        return self | self._paths.text

    def __or__(self, other: "MatchState") -> "MatchState":
        return self._paths.state(
            self._progress | other._progress, self.may_be_payload or other.may_be_payload
        )


def _after_name(progress: Iterable[_Progress], name: str) -> Iterator[_Progress]:
    for path, done, direct in progress:
        if done == len(path.steps) or path.steps[done] == ANY_ITEM:
            yield _Progress(path, len(path.steps), False)
            continue
        if done or path.starts_anywhere or _IS_ENVELOPE(name):
            # These are how Avro's JSON encoding wraps the very scalar that the path leads into.
            yield _Progress(path, done, direct and done > 0 and name in ("string", "bytes"))
        for after in path.after(done, name):
            yield _Progress(path, after, path.leads_into(after))


def _after_index(progress: _Progress) -> _Progress:
    path, done, _ = progress
    step = path.steps[done] if done < len(path.steps) else ""
    is_index = step in (ANY_NAME, ANY_ITEM) or step.isdigit()
    return progress._replace(done=done + 1) if is_index else progress


def _variants(text: str) -> set[str]:
    """A path that was copied from a wrapped record also means the field without that wrapping."""
    bare = _ENVELOPE_IN_PATH.sub("", text)
    return {text, bare, _TYPE_NAME_IN_PATH.sub("", bare)}


class MaskPaths:
    def __init__(self, texts: Iterable[str]) -> None:
        self.paths = [MaskPath(each) for text in texts for each in _variants(text)]
        self._states: dict[tuple[frozenset[_Progress], bool], MatchState] = {}
        self.value = self.state(_Progress(path, 0, True) for path in self.paths)
        self.key = self.state(_Progress(path, 0, False) for path in self.paths)
        # For plain keys and for headers, which a path of wildcards alone does not mean.
        self.text = self.state(_Progress(path, 0, False) for path in self.paths if path.names)

    def state(self, progress: Iterable[_Progress], may_be_payload: bool = False) -> MatchState:
        key = (frozenset(progress), may_be_payload)
        state = self._states.get(key) or MatchState(self, *key)
        if len(self._states) < MAX_CACHED_NAMES:
            self._states[key] = state
        return state
