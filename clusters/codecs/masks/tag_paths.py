"""From a schema's tags to the field paths that hide what they tag, whatever the format."""

import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from clusters.codecs.masks.paths import SEGMENTS
from clusters.codecs.tagged_types import ANY_ITEM, ANY_NAME, ANY_TAG, Member, TaggedType, tag_set

# The path of a whole key or value.
WHOLE = ""
# Types that are used in many places multiply the paths. Beyond these, fields go by name alone.
MAX_STEPS, MAX_PATHS = 50_000, 200

# A schema's `metadata.tags`: from a field's name, with wildcards, to its tags.
TagPatterns = Mapping[str, list[str]]


class _TooMany(Exception):
    pass


def tagged_paths(root: TaggedType, patterns: TagPatterns, tags: Collection[str]) -> set[str]:
    """Of the fields that have any of these tags, which are in lower case."""
    wanted = {*tags, ANY_TAG}
    if not wanted.isdisjoint(root.tags):
        return {WHOLE}
    names = [name for name, own in patterns.items() if not wanted.isdisjoint(tag_set(own))]
    # A JSON document may have a property that its schema does not declare.
    literal = {name[2:] for name in names if re.fullmatch(r"\$(\.[^.*?\[\]\\]+)+", name)}
    try:
        return _Walk(wanted, names).paths(root) | literal
    except (_TooMany, RecursionError):
        return set(_by_name(root, wanted, names)) | literal


def tags_in(root: TaggedType, patterns: TagPatterns) -> set[str]:
    inline = [root.tags, *(member.tags | member.type.tags for member in _members(root))]
    return set().union(*inline, *map(tag_set, patterns.values())) - {ANY_TAG}


class _Walk:
    """Follows no cycle, since a path of two names or more also matches with others in between."""

    def __init__(self, wanted: set[str], patterns: list[str]) -> None:
        self._wanted = wanted
        self._matches = re.compile("|".join(map(_regex, patterns))).fullmatch if patterns else None
        self._entered: set[tuple[TaggedType, bool]] = set()
        self._found: set[str] = set()
        self._steps = 0

    def paths(self, root: TaggedType) -> set[str]:
        self._enter(root, ())
        return self._found

    def _enter(self, of: TaggedType, above: tuple[str, ...]) -> None:
        # A path of one name holds only at the top, so a type that is there is entered once more.
        place = (of, any(step != ANY_ITEM for step in above))
        if place in self._entered:
            return
        self._entered.add(place)
        for member in of.members:
            self._steps += 1
            if self._steps > MAX_STEPS or len(self._found) > MAX_PATHS:
                raise _TooMany
            steps = above if member.step is None else (*above, member.step)
            if _has_tag(member, self._wanted) or self._is_named(member, steps):
                self._found.add(_path(steps))
            elif member.type.members:
                self._enter(member.type, steps)
        self._entered.remove(place)

    def _is_named(self, member: Member, steps: tuple[str, ...]) -> bool:
        """Confluent names a field by its type in Avro and Protobuf, and from $ in JSON Schema."""
        if not self._matches or _is_nameless(member):
            return False
        path = ".".join(step for step in steps if step != ANY_ITEM)
        in_type = ".".join(member.full_name.split(".")[-2:])
        return any(map(self._matches, filter(None, (member.full_name, in_type, f"$.{path}", path))))


def _has_tag(member: Member, wanted: set[str]) -> bool:
    return not (wanted.isdisjoint(member.tags) and wanted.isdisjoint(member.type.tags))


def _regex(pattern: str) -> str:
    """In Confluent's wildcards, only ** goes across dots."""
    wildcards = {"**": ".*", "*": "[^.]*", "?": "[^.]"}
    tokens = re.findall(r"\*\*|\\.|.", pattern.replace("**.*", "**"), re.DOTALL)
    return "".join(wildcards.get(token) or re.escape(token[-1]) for token in tokens)


def _path(steps: tuple[str, ...]) -> str:
    names = (s if s == ANY_ITEM else "." + (".".join(SEGMENTS(s)) or "_") for s in steps)
    return "".join(names).removeprefix(".")


def _members(root: TaggedType) -> Iterator[Member]:
    pending, seen = [root], {root}
    while pending:
        for member in pending.pop().members:
            yield member
            if member.type not in seen:
                seen.add(member.type)
                pending.append(member.type)


def _by_name(root: TaggedType, wanted: set[str], patterns: list[str]) -> Iterator[str]:
    """Each name that is tagged anywhere, at every depth."""
    endings = [re.sub(r".*\*\*", "*", pattern).rpartition(".")[2] for pattern in patterns]
    members = [Member(None, root), *_members(root)]
    # A tag on a list's items, a map's values or a branch goes to the field that holds those.
    tagged = {member.type for member in members if not wanted.isdisjoint(member.type.tags)}
    while holders := {
        member.type
        for member in members
        if member.type not in tagged
        and any(_is_nameless(inner) and inner.type in tagged for inner in member.type.members)
    }:
        tagged |= holders
    if root in tagged:
        yield WHOLE
    for member in members:
        name = member.step or ""
        is_named = any(fnmatchcase(name, ending) for ending in endings)
        if not _is_nameless(member) and (
            is_named or member.type in tagged or _has_tag(member, wanted)
        ):
            yield _path((ANY_NAME, name))


def _is_nameless(member: Member) -> bool:
    return member.step in (None, ANY_NAME, ANY_ITEM)
