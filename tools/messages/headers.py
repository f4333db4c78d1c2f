"""Encodes a caller's headers, given as `headers` or as `header_list`."""

from base64 import b64decode
from contextlib import suppress

from clusters.codecs.decoded import Unencodable
from clusters.codecs.headers import decode_header, encode_header, is_display_text
from clusters.errors import QuotingError, RequestError
from clusters.kafka.records import Headers
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import listed, quoted
from tools.arguments import Input


class GivenHeader(Input):
    name: str
    value: str | None = None
    encoding: str = "utf8"


def encode_headers(
    cluster: ScopedCluster, topic: str, by_name: dict[str, str], in_order: list[GivenHeader]
) -> Headers:
    # A result has both forms, so a caller may pass both on.
    if in_order and by_name and by_name != {it.name: it.value or "" for it in in_order}:
        raise RequestError("headers and header_list differ. Give only one of them.")
    if any("\0" in name for name in (*by_name, *(header.name for header in in_order))):
        raise RequestError("A header's name must not hold a NUL character.")
    if in_order:
        return [(header.name, _encoded(header)) for header in in_order]
    if binary := _binary_names(cluster, topic, by_name):
        raise QuotingError(
            "headers holds only text. Pass get_message's header_list, or give each encoding in "
            "header_list, for these binary headers",
            listed(binary),
        )
    return [(name, text.encode()) for name, text in by_name.items()]


def _encoded(header: GivenHeader) -> bytes | None:
    try:
        return encode_header(header.value, header.encoding)
    except Unencodable as error:
        quote = f"{quoted(header.name)}: {error}"
        raise QuotingError("A header in header_list cannot be encoded", quote) from None


def _binary_names(cluster: ScopedCluster, topic: str, headers: dict[str, str]) -> list[str]:
    """Those that are binary by their name, or in the destination's newest records."""
    binary = {name for name, text in headers.items() if is_display_text(name, text)}
    if suspects := {name for name, text in headers.items() if _may_be_base64(name, text)}:
        binary |= suspects & cluster.records.binary_header_names(topic)
    return sorted(binary)


def _may_be_base64(name: str, text: str) -> bool:
    with suppress(ValueError):
        return decode_header(name, b64decode(text, validate=True)).encoding == "base64"
    return False
