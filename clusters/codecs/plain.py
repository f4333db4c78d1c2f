"""The formats that need no schema, and the guess that is made when nothing names a format."""

from base64 import b64decode
from codecs import BOM_UTF8
from contextlib import suppress
from functools import partial
from typing import Any

from clusters.codecs.decoded import Codec, Decoded, Encoded, Undecodable, Unencodable
from clusters.codecs.documents import OPENS_JSON, parse_input_json, parse_json, quote_non_finite
from clusters.codecs.scalars import UUID_TEXT


def guess(data: bytes) -> Decoded:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return Decoded("binary", data)
    if OPENS_JSON.match(data):
        try:
            return Decoded("json", parse_json(data.removeprefix(BOM_UTF8)), data)
        except ValueError:
            pass
    return Decoded("text", text)


def json_with_nan(data: bytes) -> Decoded | None:
    """A document that would be JSON but for a bare NaN or Infinity, as Python writes them."""
    if (quoted := quote_non_finite(data)) != data:
        with suppress(ValueError):
            return Decoded("json_nan", parse_json(quoted.removeprefix(BOM_UTF8)), quoted)
    return None


def parse_document(text: str) -> Any:
    try:
        return parse_input_json(text)
    except (ValueError, ArithmeticError) as error:
        raise Unencodable(f"it is not valid JSON ({error})") from None


def parse_base64(text: str) -> bytes:
    try:
        return b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise Unencodable("it is not valid base64 (standard alphabet, with padding)") from None


class JsonCodec(Codec):
    format = "json"
    is_json = True

    def read(self, data: bytes, start: int) -> Any:
        try:
            return parse_json(data[start:].removeprefix(BOM_UTF8))
        except ValueError:
            raise Undecodable("it is not valid JSON") from None

    def write(self, text: str) -> Encoded:
        parse_document(text)
        return Encoded(text.encode())


class TextCodec(Codec):
    format = "text"

    def read(self, data: bytes, start: int) -> str:
        try:
            return data[start:].decode()
        except UnicodeDecodeError:
            raise Undecodable("it is not valid UTF-8") from None

    def write(self, text: str) -> Encoded:
        return Encoded(text.encode())


class BinaryCodec(Codec):
    format = "binary"

    def read(self, data: bytes, start: int) -> bytes:
        return data[start:]

    def write(self, text: str) -> Encoded:
        return Encoded(parse_base64(text))


class IntegerCodec(Codec):
    """Big-endian and signed, as Java's IntegerSerializer and LongSerializer write."""

    def __init__(self, size: int) -> None:
        self.format = f"int{size * 8}"
        self.size = size

    def read(self, data: bytes, start: int) -> int:
        if len(data) - start != self.size:
            raise Undecodable(f"it has {len(data) - start} bytes, not {self.size}")
        return int.from_bytes(data[start:], signed=True)

    def write(self, text: str) -> Encoded:
        try:
            return Encoded(int(text).to_bytes(self.size, signed=True))
        except (ValueError, OverflowError):
            raise Unencodable(
                f"it is not a whole number that fits in {self.size * 8} bits"
            ) from None


Int32Codec = partial(IntegerCodec, 4)
Int64Codec = partial(IntegerCodec, 8)


class UuidCodec(Codec):
    """Java's UUIDSerializer writes the 36 characters, not the 16 bytes."""

    format = "uuid"

    def read(self, data: bytes, start: int) -> str:
        text = data[start:].decode(errors="replace")
        if not UUID_TEXT.fullmatch(text):
            raise Undecodable("it is not a UUID of 36 characters")
        return text

    def write(self, text: str) -> Encoded:
        if not UUID_TEXT.fullmatch(text):
            raise Unencodable("it is not a UUID of 36 characters")
        return Encoded(text.lower().encode())
