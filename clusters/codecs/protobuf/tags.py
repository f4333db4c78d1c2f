"""The tags in a Protobuf schema's `confluent.field_meta` and `confluent.message_meta` options."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from clusters.codecs.decoded import OPAQUE
from clusters.codecs.protobuf.schema import ProtobufCodec
from clusters.codecs.tagged_types import ANY_NAME, ANY_TAG, Member, TaggedType, tag_set
from clusters.registry.schemas import BadSchema

# In confluent/meta.proto: the number of each of its options, and of `Meta.tags`.
_META, _TAGS = 1088, 3


def tagged_type(codec: ProtobufCodec) -> TaggedType:
    known: dict[Any, TaggedType] = {}

    def convert(message: Any) -> TaggedType:
        if message not in known:
            tagged = known[message] = TaggedType(_tags(message))
            tagged.members += members(message)
        return known[message]

    def members(message: Any) -> list[Member]:
        if message.full_name == "google.protobuf.Any":
            # It is shown as the message that it holds, if the schema has that type.
            held = [Member(None, convert(each)) for each in _messages_of(codec.descriptor.file)]
            return [*held, Member(OPAQUE, TaggedType(), frozenset({ANY_TAG}))]
        if message.GetOptions().map_entry:
            return [member(ANY_NAME, message.fields[1])]
        extensions = (
            message.file.pool.FindAllExtensions(message) if message.extension_ranges else []
        )
        return [
            *(member(each.name, each) for each in message.fields),
            *(member(each.full_name, each) for each in extensions),
        ]

    def member(step: str, field: Any) -> Member:
        if field.message_type:
            of = convert(field.message_type)
        else:
            of = TaggedType(_tags(field.enum_type))
        return Member(step, of, _tags(field), field.full_name)

    return convert(codec.descriptor)


def _tags(descriptor: Any) -> frozenset[str]:
    """By field number, since the options' class knows no extension of a registered schema."""
    if descriptor is None or not descriptor.has_options:
        return frozenset()
    metas = _fields(descriptor.GetOptions().SerializeToString(), _META)
    return tag_set([tag.decode(errors="replace") for meta in metas for tag in _fields(meta, _TAGS)])


def _fields(message: bytes, number: int) -> list[bytes]:
    try:
        found: Any = UnknownFieldSet(Empty.FromString(message))
    except DecodeError:
        raise BadSchema("The Protobuf schema has an option that cannot be read.") from None
    return [each.data for each in found if each.field_number == number and type(each.data) is bytes]


def _messages_of(root: Any) -> Iterator[Any]:
    """Of a file and of all that it imports, but for Google's and Confluent's own."""
    files = [root]
    for file in files:
        files += [each for each in file.dependencies if each not in files]
        if file.package not in ("google.protobuf", "confluent"):
            yield from _with_nested(file.message_types_by_name.values())


def _with_nested(messages: Iterable[Any]) -> Iterator[Any]:
    for message in messages:
        if not message.GetOptions().map_entry:
            yield message
            yield from _with_nested(message.nested_types)
