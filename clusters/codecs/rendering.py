"""A record as every tool shows it. Scan processes import this, so it needs no Django."""

from typing import Any, Literal

from clusters.codecs.decoded import Decoded, DecodedRecord, Header
from clusters.codecs.scalars import base64_text, timestamp_text
from clusters.kafka.records import TransactionStatus
from clusters.results import Output

MAX_VALUE_BYTES = 10_000_000
# Keys and headers are limited in proportion to max_value_bytes, above a minimum.
_MIN_LIMIT = 512
_KEY_FACTOR, _ALL_HEADERS_FACTOR = 2, 4
# What listing a header takes besides its name and value.
_HEADER_OVERHEAD = 40


class ListedHeader(Output):
    name: str
    value: str | None
    encoding: str


class RenderedMessage(Output):
    partition: int
    offset: int
    # Text, because a producer can set a time beyond the years that `datetime` has.
    timestamp: str | None
    key: str
    key_format: str = ""
    key_schema_id: int | None = None
    key_schema_guid: str = ""
    key_decode_error: str = ""
    key_truncated: bool = False
    value: str
    headers: dict[str, str] = {}
    header_list: list[ListedHeader] = []
    headers_truncated: bool = False
    encoding: Literal["utf8", "base64"]
    format: str
    schema_id: int | None = None
    schema_guid: str = ""
    message_type: str = ""
    decode_error: str = ""
    value_bytes: int
    truncated: bool
    transaction: TransactionStatus | None = None


def render(record: DecodedRecord, max_value_bytes: int | None) -> RenderedMessage:
    return RenderedMessage.model_validate(rendered_fields(record, max_value_bytes))


def rendered_fields(record: DecodedRecord, max_value_bytes: int | None) -> dict[str, Any]:
    """Equal to `render(...).as_json()` and several times quicker. None cuts nothing."""
    key, value = record.key, record.value
    shown = whole = value.text()
    shown_key = whole_key = key.text()
    headers = record.headers
    if max_value_bytes is not None:
        shown = _shortened(value, whole, max_value_bytes)
        limit = max(max_value_bytes, _MIN_LIMIT)
        shown_key = _shortened(key, whole_key, _KEY_FACTOR * limit)
        headers = _shortened_headers(headers, limit)
    fields: dict[str, Any] = {
        "partition": record.partition,
        "offset": record.offset,
        "timestamp": None if record.timestamp is None else timestamp_text(record.timestamp),
        "key": shown_key,
        "value": shown,
        "encoding": "base64" if value.format == "binary" else "utf8",
        "format": value.format,
        "value_bytes": record.value_bytes,
        "truncated": len(shown) < len(whole),
    }
    if key.format != "text":
        fields["key_format"] = key.format
        _add_schema(fields, key, "key_")
    _add_schema(fields, value, "")
    if value.message_type:
        fields["message_type"] = value.message_type
    if len(shown_key) < len(whole_key):
        fields["key_truncated"] = True
    if headers:
        _add_headers(fields, headers)
    if headers != record.headers:
        fields["headers_truncated"] = True
    if record.transaction:
        fields["transaction"] = record.transaction
    return fields


def cut_bytes(text: str, max_bytes: int) -> str:
    """At most so many bytes of UTF-8, ending on a whole character."""
    return text[:max_bytes].encode(errors="replace")[:max_bytes].decode(errors="ignore")


def _shortened(value: Decoded, text: str, max_bytes: int) -> str:
    if value.format == "binary" and len(text) > max_bytes:
        # Base64 decodes only in groups of four.
        return text[: max_bytes - max_bytes % 4]
    return cut_bytes(text, max_bytes)


def _shortened_headers(headers: list[Header], each: int) -> list[Header]:
    """Of too many the last are kept, since the last of a name is the one that counts."""
    limit = _ALL_HEADERS_FACTOR * each
    kept = []
    for name, value, encoding in reversed(headers):
        if limit <= 0:
            break
        short = (
            value[: each // 4 * 3] if isinstance(value, bytes) else value and cut_bytes(value, each)
        )
        kept.append(header := Header(cut_bytes(name, each), short, encoding))
        limit -= len(header.name) + len(short or "") + _HEADER_OVERHEAD
    return kept[::-1]


def _add_schema(fields: dict[str, Any], part: Decoded, prefix: str) -> None:
    if part.schema_id is not None:
        fields[f"{prefix}schema_id"] = part.schema_id
    if part.schema_guid:
        fields[f"{prefix}schema_guid"] = part.schema_guid
    if part.error:
        fields[f"{prefix}decode_error"] = part.error


def _add_headers(fields: dict[str, Any], headers: list[Header]) -> None:
    fields["headers"] = {name: _header_text(value) or "" for name, value, _ in headers}
    if len(fields["headers"]) < len(headers) or any(h.encoding != "utf8" for h in headers):
        fields["header_list"] = [
            {"name": name, "value": _header_text(value), "encoding": encoding}
            for name, value, encoding in headers
        ]


def _header_text(value: str | bytes | None) -> str | None:
    return base64_text(value) if isinstance(value, bytes) else value
