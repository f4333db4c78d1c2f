"""Applies a mask with `tags`, whose field paths depend on each record's schemas."""

from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from clusters.codecs.decoded import Codec, Decoded, Header
from clusters.codecs.masks.masker import Masker
from clusters.codecs.masks.parts import Parts
from clusters.codecs.masks.rules import Masking, TopicMask
from clusters.codecs.masks.schema_tags import Actions, SchemaTags, Tagged, has_tags, merged
from clusters.codecs.masks.tag_paths import WHOLE
from clusters.codecs.settings import Decoding
from clusters.codecs.tagged_types import ANY_NAME
from clusters.errors import ClusterError
from clusters.registry.client import RegistryUnavailable
from clusters.registry.schemas import BadSchema

_NO_TAGS = "Withheld: the topic is masked by tags, and this has no schema that can be read."


class Payload(NamedTuple):
    """A key or a value, and the codec that read it."""

    decoded: Decoded
    codec: Codec | None


class TagMasker:
    def __init__(self, mask: TopicMask, masking: Masking, decoding: Decoding, topic: str) -> None:
        self._mask, self._hash_key = mask, masking.hash_key
        self._keys, self._values = self._subjects(decoding, topic)
        self._masker = lru_cache(maxsize=64)(self._new_masker)

    def masked(self, key: Payload, value: Payload, headers: list[Header]) -> Parts:
        checked_key, key_actions = _checked(self._keys, key, is_key=True)
        checked_value, value_actions = _checked(self._values, value, is_key=False)
        masker = self._masker(key_actions, value_actions)
        shown_key, shown_value, headers = masker.masked(checked_key, checked_value, headers)
        return _explained(shown_key, checked_key), _explained(shown_value, checked_value), headers

    def masker_for(self, key: Payload, value: Payload) -> Masker | None:
        """For all records that have the same schemas as this. None if it would be withheld."""
        checked_key, key_actions = _checked(self._keys, key, is_key=True)
        checked_value, value_actions = _checked(self._values, value, is_key=False)
        is_known = not (checked_key.error or checked_value.error)
        return self._masker(key_actions, value_actions) if is_known else None

    def known_tags(self, key: Payload, value: Payload) -> set[str]:
        """All those of the schemas that count for a record. Raises a `ClusterError`."""
        found = [*_found(self._keys, key), *_found(self._values, value)]
        return {tag for each in found for tag in each.tags}

    def stays_tagged(self, key: Payload, value: Payload, decoding: Decoding, topic: str) -> bool:
        """Whether a copy keeps the tags that only its subjects' latest versions have."""
        pairs = zip((self._keys, self._values), self._subjects(decoding, topic), strict=True)
        for payload, (ours, theirs) in zip((key, value), pairs, strict=True):
            latest, *own = _found(ours, payload)
            later = latest.actions.keys() - {path for each in own for path in each.actions}
            if later and later - theirs.of_latest(payload.decoded.message_type).actions.keys():
                return False
        return True

    def _subjects(self, decoding: Decoding, topic: str) -> list[SchemaTags]:
        subjects = f"{topic}-key", f"{topic}-value"
        return [SchemaTags(decoding.registry, subject, self._mask.tags) for subject in subjects]

    def _new_masker(self, *found: tuple[tuple[str, str], ...]) -> Masker:
        of_key, of_value = (merged(*({path: action} for path, action in each)) for each in found)
        on_key = {of_key.pop(WHOLE, None), self._mask.key}
        every_field: Actions = {ANY_NAME: of_value.pop(WHOLE)} if WHOLE in of_value else {}
        mask = replace(
            self._mask,
            fields=merged(self._mask.fields, of_key, of_value, every_field),
            key=next((action for action in ("redact", "hash") if action in on_key), None),
        )
        return Masker(mask, self._hash_key)


def _found(tags: SchemaTags, payload: Payload) -> list[Tagged]:
    """In the subject's latest version, and then in the payload's own schema if it has one."""
    part, codec = payload
    found = [tags.of_latest(part.message_type)]
    if codec and has_tags(codec):
        found.append(tags.of_schema(codec, part.schema_guid or part.schema_id))
    return found


def _checked(
    tags: SchemaTags, payload: Payload, *, is_key: bool
) -> tuple[Decoded, tuple[tuple[str, str], ...]]:
    """With its tagged paths. If they are unknown it comes back as binary, to be withheld."""
    part, found = payload.decoded, []
    try:
        found = _found(tags, payload)
        # A plain key, such as a string or a number, has no field to tag.
        needs_schema = not is_key or isinstance(part.document, dict | list)
        if needs_schema and len(found) == 1:
            raise BadSchema("There is no schema.")
    except ClusterError as error:
        if part.format != "null" and not part.error:
            is_down = isinstance(error, RegistryUnavailable)
            part = Decoded("binary", part.document, error=_NO_TAGS, registry_unreachable=is_down)
    return part, tuple(pair for each in found for pair in each.actions.items())


def _explained(shown: Decoded, checked: Decoded) -> Decoded:
    lacks_schema = checked.error == _NO_TAGS and not checked.registry_unreachable
    return replace(shown, error=_NO_TAGS) if lacks_schema else shown
