from collections.abc import Iterable
from typing import Any

from clusters.codecs.avro.reader import ReaderSource
from clusters.codecs.avro.types import parse_schema
from clusters.codecs.avro.writer import Writer
from clusters.codecs.decoded import BadSchema, Codec, Encoded
from clusters.codecs.plain import given_document


class AvroCodec(Codec):
    format = "avro"

    def __init__(self, text: str, references: Iterable[str] = ()) -> None:
        try:
            self.type = parse_schema(text, references)
            self._read = ReaderSource().compile(self.type)
        except RecursionError:
            raise BadSchema("The Avro schema is nested too deeply, or without end.") from None
        self.message_type = self.type.name if self.type.kind == "record" else ""

    def read(self, data: bytes, start: int) -> Any:
        return self._read(data, start)

    def write(self, text: str) -> Encoded:
        return Writer().write(self.type, given_document(text))
