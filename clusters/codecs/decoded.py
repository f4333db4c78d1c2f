"""The results of decoding, and the interface of a codec."""

from base64 import b64encode
from codecs import BOM_UTF8
from typing import Any, ClassVar, NamedTuple, Protocol

import msgspec

from clusters.codecs.documents import json_bytes
from clusters.kafka.records import TransactionStatus
from clusters.registry.schemas import BadSchema

UNSTRUCTURED = frozenset({"null", "text", "binary"})
MAX_DEPTH = 300
# Beside "@type", holds in base64 an embedded payload whose type, and so whose fields, are unknown.
OPAQUE = "@value"
# In a Protobuf document, the numbers of the fields that its schema lacks.
UNKNOWN_FIELDS = "@unknown_fields"


class Undecodable(Exception):
    """Bytes that do not fit their format. The text never quotes them."""


class Unencodable(Exception):
    """A document that a format cannot hold. The text may quote the document."""


class Decoded(msgspec.Struct, gc=False):
    """A key or a value."""

    format: str
    # JSON values for a structured format, where a number may be `msgspec.Raw` to keep its digits.
    # Otherwise str, bytes or None.
    document: Any
    # JSON text to show in place of the document, so that its formatting is kept.
    stored: bytes | None = None
    schema_id: int | None = None
    schema_guid: str = ""
    message_type: str = ""
    error: str = ""
    # The registry gave no answer, so the same bytes may decode later.
    registry_unreachable: bool = False
    # Hidden whole, because a mask could not be applied to it. The document is None.
    withheld: bool = False

    @property
    def structured(self) -> bool:
        return self.format not in UNSTRUCTURED

    @property
    def has_unknown_fields(self) -> bool:
        is_message = self.format == "protobuf" and isinstance(self.document, dict)
        return is_message and UNKNOWN_FIELDS in self.document

    def json(self) -> bytes:
        """A structured document as strictly valid JSON."""
        return self.stored.removeprefix(BOM_UTF8) if self.stored else json_bytes(self.document)

    def text(self) -> str:
        """As an agent is shown it: JSON, plain text or base64."""
        if self.format in ("text", "uuid"):
            return str(self.document)
        if self.structured:
            return (self.stored or self.json()).decode()
        return b64encode(self.document or b"").decode()


class Header(NamedTuple):
    name: str
    # Bytes only if they are neither UTF-8 nor a known number.
    value: str | bytes | None
    # utf8, base64, null, or the width of a big-endian number such as int64.
    encoding: str


class DecodedRecord(msgspec.Struct, gc=False):
    """All that a caller may see of a record. Masks have been applied."""

    partition: int
    offset: int
    timestamp: int | None
    key: Decoded
    value: Decoded
    headers: list[Header]
    value_bytes: int
    transaction: TransactionStatus | None


class Encoded(NamedTuple):
    data: bytes
    warnings: tuple[str, ...] = ()


class Codec:
    """One format, with its schema compiled in if it has one."""

    format: str
    message_type: str = ""
    message_types: list[str] | None = None
    # The payload is JSON text, which is shown as it is stored.
    is_json: ClassVar[bool] = False

    def read(self, data: bytes, start: int) -> Any:
        """The document in `data[start:]`. Raises `Undecodable`."""
        raise NotImplementedError

    def write(self, text: str) -> Encoded:
        """The bytes for a document as an agent is shown it. Raises `Unencodable`."""
        raise NotImplementedError

    # A codec is also the `CompiledSchema` of a registered schema that has one type.
    def codec_at(self, data: bytes, at: int) -> tuple["Codec", int]:
        return self, at

    def codec_named(self, message_type: str) -> tuple["Codec", bytes]:
        if message_type not in ("", self.message_type, self.message_type.rpartition(".")[2]):
            raise BadSchema(f"The {self.format} schema has no message type {message_type}.")
        return self, b""


class CompiledSchema(Protocol):
    """A compiled registry schema. Only Protobuf has several message types in one."""

    @property
    def message_types(self) -> list[str] | None: ...

    def codec_at(self, data: bytes, at: int) -> tuple[Codec, int]:
        """The codec chosen by the bytes after a schema id, and the position after them."""

    def codec_named(self, message_type: str) -> tuple[Codec, bytes]:
        """A codec, and the bytes to put after the schema id to choose it."""
