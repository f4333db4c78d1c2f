"""Protobuf schemas, and the codec for one of their message types."""

import json
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.message_factory import GetMessageClass

from clusters.codecs.decoded import UNKNOWN_FIELDS, Codec, Encoded, Undecodable, Unencodable
from clusters.codecs.framing import message_index_bytes, read_message_indexes
from clusters.codecs.plain import parse_document
from clusters.codecs.protobuf.compiler import compile_sources, with_imports
from clusters.codecs.protobuf.reader import converter
from clusters.codecs.protobuf.unknown import UnknownFields
from clusters.codecs.protobuf.validation import validated
from clusters.codecs.protobuf.well_known import SPECIAL, LoadedTypes, redefined
from clusters.codecs.settings import FormatRule
from clusters.registry.schemas import BadSchema, SchemaText

_ROOT = "registered-schema.proto"


class ProtobufCodec(Codec):
    format = "protobuf"

    def __init__(self, descriptor: Any) -> None:
        self.descriptor = descriptor
        self.message_type = descriptor.full_name
        self.message_class = GetMessageClass(descriptor)
        self._convert = converter(descriptor)
        self._unknown = UnknownFields(descriptor)

    def read(self, data: bytes, start: int) -> Any:
        body = data[start:]
        try:
            message = self.message_class.FromString(body)
            unknown = self._unknown.any_in(body) and self._unknown.numbers_in(body)
        except DecodeError:
            raise Undecodable(f"it is not a valid {self.message_type}") from None
        document = self._convert(message)
        if not unknown:
            return document
        # Without one known field, all that would be shown is the schema's defaults.
        if not isinstance(document, dict) or not self.message_class.ListFields(message):
            raise Undecodable(
                f"it has only unknown fields ({', '.join(unknown)}), so it seems to be another "
                f"type than {self.message_type}"
            )
        return {UNKNOWN_FIELDS: unknown, **document}

    def write(self, text: str) -> Encoded:
        document = parse_document(text)
        # The library would take any empty iterable for an empty message.
        if not isinstance(document, dict) and self.message_type not in SPECIAL:
            raise Unencodable(f"expected a JSON object for {self.message_type}")
        types: Any = LoadedTypes(self.descriptor.file.pool)
        text = json.dumps(validated(document, self.descriptor), default=float)
        try:
            message = json_format.Parse(text, self.message_class(), descriptor_pool=types)
            return Encoded(self.message_class.SerializeToString(message, deterministic=True))
        except (json_format.Error, EncodeError) as error:
            raise Unencodable(" ".join(str(error).split())[:600].rstrip(".")) from None


class ProtobufSchema:
    """A registered .proto file, whose message types a payload picks from by their position."""

    def __init__(self, file: FileDescriptorProto, pool: DescriptorPool) -> None:
        self._pool = pool
        self._names = dict(_message_paths(file.message_type, file.package))
        self._codecs: dict[tuple[int, ...], Codec] = {}

    @property
    def message_types(self) -> list[str]:
        return list(self._names.values())

    def codec_at(self, data: bytes, at: int) -> tuple[Codec, int]:
        indexes, end = read_message_indexes(data, at)
        if indexes not in self._names:
            raise Undecodable("its message indexes name no message type of the schema")
        return self._codec(indexes), end

    def codec_named(self, message_type: str) -> tuple[Codec, bytes]:
        name = _choose(self.message_types, message_type)
        indexes = next(indexes for indexes, each in self._names.items() if each == name)
        return self._codec(indexes), message_index_bytes(indexes)

    def _codec(self, indexes: tuple[int, ...]) -> Codec:
        if indexes not in self._codecs:
            descriptor = self._pool.FindMessageTypeByName(self._names[indexes])
            self._codecs[indexes] = ProtobufCodec(descriptor)
        return self._codecs[indexes]


def registry_schema(text: str, references: Sequence[SchemaText]) -> ProtobufSchema:
    """A registry gives each file either as .proto text or as a descriptor in base64."""
    files, texts = {}, {}
    for source in [*references, SchemaText(_ROOT, text)]:
        try:
            files[source.name] = FileDescriptorProto.FromString(b64decode(source.text, None, True))
            files[source.name].name = source.name
        except (ValueError, DecodeError):
            texts[source.name] = source.text
    if texts:
        imported = [file for name, file in files.items() if name != _ROOT]
        files = {file.name: file for file in compile_sources(texts, imported).file} | files
    return ProtobufSchema(files[_ROOT], _pool(files.values()))


def rule_codec(rule: FormatRule) -> ProtobufCodec:
    try:
        files = FileDescriptorSet.FromString(rule.schema).file
    except DecodeError:
        raise BadSchema(
            "That is not a descriptor set. Make one with protoc --include_imports "
            "--descriptor_set_out."
        ) from None
    names = [name for file in files for _, name in _message_paths(file.message_type, file.package)]
    return ProtobufCodec(_pool(files).FindMessageTypeByName(_choose(names, rule.message_type)))


def _pool(files: Iterable[FileDescriptorProto]) -> DescriptorPool:
    pool = DescriptorPool()
    for file in with_imports(files):
        try:
            pool.AddSerializedFile(file.SerializeToString())
        except TypeError as error:
            raise BadSchema(f"The Protobuf schema does not load: {error}.") from None
    if name := redefined(pool):
        raise BadSchema(f"The Protobuf schema gives {name} other fields than Google does.")
    return pool


def _message_paths(
    messages: Iterable[Any], scope: str, above: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[int, ...], str]]:
    for index, message in enumerate(messages):
        if not message.options.map_entry:
            name = f"{scope}.{message.name}".removeprefix(".")
            yield (*above, index), name
            yield from _message_paths(message.nested_type, name, (*above, index))


def _choose(names: list[str], wanted: str) -> str:
    """By full name or unambiguous short name; the first if none is wanted."""
    wanted = wanted.removeprefix(".") or next(iter(names), "")
    found = [wanted] if wanted in names else [n for n in names if n.endswith(f".{wanted}")]
    if len(found) == 1:
        return found[0]
    problem = "several message types called" if found else "no message type"
    choices = ", ".join((found or names)[:30]) or "none"
    raise BadSchema(f"The Protobuf schema has {problem} {wanted!r}. It has: {choices}.")
