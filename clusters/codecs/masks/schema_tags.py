"""Looks up what the schemas of a topic's keys or values tag."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import NamedTuple

from cachetools import TTLCache

from clusters.codecs.decoded import Codec
from clusters.codecs.formats import FORMATS, load, registered_schema
from clusters.codecs.masks.tag_paths import TagPatterns, tagged_paths, tags_in
from clusters.codecs.tagged_types import TaggedType
from clusters.errors import ClusterError, NotFound
from clusters.registry.client import FAILURE_LIFETIME, registry_for
from clusters.registry.schemas import BadSchema, StoredSchema
from clusters.registry.settings import RegistrySettings

# The action for each field path.
Actions = dict[str, str]


class Tagged(NamedTuple):
    actions: Actions
    # Every tag that the schema has.
    tags: frozenset[str] = frozenset()


def merged(*all_actions: Actions) -> Actions:
    """Where two disagree, redacting wins."""
    pairs = (pair for actions in all_actions for pair in actions.items())
    return dict(sorted(pairs, key=lambda pair: pair[1] == "redact"))


class SchemaTags:
    """Its methods raise a `ClusterError` if the tags cannot be known."""

    def __init__(self, registry: RegistrySettings | None, subject: str, tags: Actions) -> None:
        self._registry = registry_for(registry) if registry else None
        self._subject = subject
        self._tags = tags
        self._known: dict[Hashable, Tagged] = {}
        self._failures: TTLCache[Hashable, ClusterError, float] = TTLCache(1000, FAILURE_LIFETIME)
        self._lock = Lock()

    def of_schema(self, codec: Codec, id_or_guid: int | str | None) -> Tagged:
        """Of a record's own schema. That of a topic format has no id."""
        return self._cached((codec, id_or_guid), lambda: self._own(codec, id_or_guid))

    def of_latest(self, message_type: str) -> Tagged:
        """Tagging a field makes a new version, whose id the earlier records do not have."""
        return self._cached(message_type, lambda: self._latest(message_type))

    def _cached(self, key: Hashable, look_up: Callable[[], Tagged]) -> Tagged:
        if known := self._known.get(key):
            return known
        with self._lock:
            if failure := self._failures.get(key):
                raise type(failure)(*failure.args)
            try:
                self._known[key] = look_up()
            except ClusterError as error:
                self._failures[key] = type(error)(*error.args)
                raise
        return self._known[key]

    def _own(self, codec: Codec, id_or_guid: int | str | None) -> Tagged:
        if self._registry is None or id_or_guid is None:
            return self._tagged(codec, {})
        return self._tagged(codec, self._patterns(self._registry.by_id(id_or_guid, self._subject)))

    def _latest(self, message_type: str) -> Tagged:
        if self._registry is None:
            return Tagged({})
        try:
            latest = self._registry.by_subject(self._subject)
        except NotFound:
            return Tagged({})
        schema = registered_schema(self._registry, latest.id, self._subject)
        name = message_type if message_type in (schema.message_types or ()) else ""
        return self._tagged(schema.codec_named(name)[0], self._patterns(latest))

    def _patterns(self, schema: StoredSchema) -> TagPatterns:
        assert self._registry
        patterns = {name: list(tags) for name, tags in schema.metadata.get("tags", {}).items()}
        for referenced in self._registry.referenced_by(schema).values():
            for name, tags in referenced.metadata.get("tags", {}).items():
                # Its top may be anywhere in the schema that refers to it.
                anywhere = f"**{name[1:]}" if name.startswith("$") else name
                patterns.setdefault(anywhere, []).extend(tags)
        return patterns

    def _tagged(self, codec: Codec, patterns: TagPatterns) -> Tagged:
        root = _tagged_type(codec)
        found = (
            dict.fromkeys(tagged_paths(root, patterns, [tag]), action)
            for tag, action in self._tags.items()
        )
        return Tagged(merged(*found), frozenset(tags_in(root, patterns)))


def has_tags(codec: Codec) -> bool:
    """Whether its format has schemas, which can tag fields."""
    return bool(FORMATS[codec.format].tags)


def _tagged_type(codec: Codec) -> TaggedType:
    try:
        root: TaggedType = load(FORMATS[codec.format].tags)(codec)
    except RecursionError:
        raise BadSchema("The schema is nested too deeply for its tags to be read.") from None
    return root
