"""From the headers that a caller gives, in either of the forms that results have, to bytes."""

from base64 import b64decode
from contextlib import suppress

from clusters.codecs.decoded import Unfit
from clusters.codecs.decoder import decoder_for
from clusters.codecs.headers import decode_header, encode_header, is_display_text
from clusters.errors import ClusterError, QuotingError, RequestError
from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.fetch.last_records import newest_records
from clusters.kafka.offsets import topic_ranges
from clusters.kafka.records import Headers
from clusters.wording import listed, quoted
from tools.arguments import Input
from tools.messages.destination import Destination

_SAMPLED_RECORDS, _SAMPLED_BYTES = 20, 16 * 2**20


class GivenHeader(Input):
    name: str
    value: str | None = None
    encoding: str = "utf8"


def given_headers(
    destination: Destination, by_name: dict[str, str], in_order: list[GivenHeader]
) -> Headers:
    # A result has both forms, so a caller may pass both on.
    if in_order and by_name and by_name != {it.name: it.value or "" for it in in_order}:
        raise RequestError("headers and header_list differ. Give only one of them.")
    if any("\0" in name for name in (*by_name, *(header.name for header in in_order))):
        raise RequestError("A header's name must not hold a NUL character.")
    if in_order:
        return [(header.name, _encoded(header)) for header in in_order]
    if binary := _binary_names(destination, by_name):
        raise QuotingError(
            "headers holds only text. Pass get_message's header_list, or give each encoding in "
            "header_list, for these binary headers",
            listed(binary),
        )
    return [(name, text.encode()) for name, text in by_name.items()]


def _encoded(header: GivenHeader) -> bytes | None:
    try:
        return encode_header(header.value, header.encoding)
    except Unfit as error:
        quote = f"{quoted(header.name)}: {error}"
        raise QuotingError("A header in header_list cannot be encoded", quote) from None


def _binary_names(destination: Destination, headers: dict[str, str]) -> list[str]:
    """Those that are binary by their name, or in the destination's newest records."""
    binary = {name for name, text in headers.items() if is_display_text(name, text)}
    if suspects := {name for name, text in headers.items() if _could_show_bytes(name, text)}:
        binary |= suspects & _stored_as_binary(destination)
    return sorted(binary)


def _could_show_bytes(name: str, text: str) -> bool:
    with suppress(ValueError):
        return decode_header(name, b64decode(text, validate=True)).encoding == "base64"
    return False


def _stored_as_binary(destination: Destination) -> set[str]:
    access, topic = destination.access, destination.topic.name
    try:
        held = topic_ranges(access.connection, topic)
        spans = {number: range(each.start, each.end) for number, each in held.items()}
        budget = ByteBudget(_SAMPLED_BYTES)
        found = newest_records(access.connection, topic, spans, _SAMPLED_RECORDS, budget)
    except ClusterError:
        # Writing does not need READ.
        return set()
    decoder = decoder_for(access.decoding, access.masking, topic)
    headers = [
        header
        for records in found.values()
        if not isinstance(records, ClusterError)
        for record in records
        for header in decoder.headers(record.headers, record.key, record.value)
    ]
    binary = {name for name, value, _ in headers if isinstance(value, bytes)}
    text = {name for name, value, _ in headers if isinstance(value, str) and value.isprintable()}
    return binary - text
