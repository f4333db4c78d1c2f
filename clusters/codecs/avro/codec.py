from collections.abc import Iterable
from typing import Any

from clusters.codecs.avro.reader import ReaderSource
from clusters.codecs.avro.types import parse_schema
from clusters.codecs.decoded import Codec, Encoded
from clusters.codecs.framing import long_bytes, read_long
from clusters.codecs.plain import parse_document
from clusters.codecs.settings import FormatRule
from clusters.registry.schemas import BadSchema, SchemaText


class AvroCodec(Codec):
    format = "avro"

    def __init__(self, text: str, references: Iterable[SchemaText] = ()) -> None:
        try:
            self.type = parse_schema(text, [each.text for each in references])
            self._read = ReaderSource().compile(self.type)
        except RecursionError:
            raise BadSchema("The Avro schema is nested too deeply, or without end.") from None
        self.message_type = self.type.name if self.type.kind == "record" else ""

    def read(self, data: bytes, start: int) -> Any:
        return self._read(data, start)

    def write(self, text: str) -> Encoded:
        # Scans only read, and fastavro is slow to import.
        from clusters.codecs.avro.writer import write

        return write(self.type, parse_document(text))


def rule_codec(rule: FormatRule) -> AvroCodec:
    return AvroCodec(rule.schema.decode())


class RegisteredAvroCodec(AvroCodec):
    """Confluent's serializers leave out the length of a payload that is nothing but bytes."""

    def read(self, data: bytes, start: int) -> Any:
        if self.type.kind == "bytes":
            return self._read(long_bytes(len(data) - start) + data[start:], 0)
        return self._read(data, start)

    def write(self, text: str) -> Encoded:
        data, warnings = super().write(text)
        return Encoded(
            data[read_long(data, 0)[1] :] if self.type.kind == "bytes" else data, warnings
        )
