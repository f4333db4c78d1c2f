"""The `~1` form of a log. It covers raw DEFLATE, which we write, and the playground's LZ-String."""

import base64
import binascii
import re
import string
import zlib

from clusters.errors import RequestError

PREFIX = "~1"
# A log of up to this many bytes stays readable in the link.
COMPRESSION_THRESHOLD = 1500
MAX_LOG_BYTES = 4 * 1024 * 1024

RAW_DEFLATE = -zlib.MAX_WBITS
BASE64URL = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
BITS = {ord(character): f"{value:06b}" for value, character in enumerate(BASE64URL)}


def compress(plain: str) -> str:
    packed = zlib.compress(plain.encode(), level=9, wbits=RAW_DEFLATE)
    return PREFIX + base64.urlsafe_b64encode(packed).decode().rstrip("=")


def expand(value: str) -> str:
    """The plain log behind an `actions` value, compressed or not."""
    plain = _unpack(value.removeprefix(PREFIX).rstrip("=")) if value.startswith(PREFIX) else value
    _check_size(len(plain.encode()))
    return plain


def _unpack(packed: str) -> str:
    if stray := re.search("[^A-Za-z0-9_-]", packed):
        raise RequestError(
            f"actions starts with {PREFIX}, but {stray[0]!r} in it is not base64url."
        )
    inflated = _inflate(packed)
    # Some LZ-String values inflate by chance, but not to something that starts like a code.
    if inflated and inflated[0] in string.ascii_uppercase:
        return inflated
    plain = _read_lz_string(packed) or inflated
    if plain is None:
        raise RequestError(
            f"actions starts with {PREFIX}, but is neither DEFLATE nor LZ-String data. "
            "The link may have been cut short."
        )
    return plain


def _inflate(packed: str) -> str | None:
    stream = zlib.decompressobj(RAW_DEFLATE)
    try:
        plain = stream.decompress(base64.urlsafe_b64decode(packed + "=="), MAX_LOG_BYTES + 1)
    except (binascii.Error, zlib.error):
        return None
    _check_size(len(plain))
    return plain.decode(errors="replace") if stream.eof else None


def _read_lz_string(packed: str) -> str | None:
    """LZW over UTF-16 code units. The `lzstring` packages have no size limit and break emoji."""
    bits, position = packed.translate(BITS), 0

    def take(width: int) -> int:
        nonlocal position
        position += width
        if position > len(bits):
            raise IndexError
        return int(bits[position - width : position][::-1], 2)

    # Codes 0 and 1 announce a new unit of 8 or 16 bits, and code 2 ends the data.
    table, previous, output = [b""] * 3, b"", bytearray()
    try:
        while (code := take(len(table).bit_length())) != 2:
            if code < 2:
                piece = take(16 if code else 8).to_bytes(2)
                table.append(piece)
            else:
                piece = previous + previous[:2] if code == len(table) and previous else table[code]
            if previous:
                table.append(previous + piece[:2])
            previous = piece
            output += piece
            _check_size(len(output) // 2)
    except IndexError:
        return None
    return output.decode("utf-16-be", errors="replace")


def _check_size(size: int) -> None:
    if size > MAX_LOG_BYTES:
        raise RequestError(
            f"actions is over the limit of 4 MiB as a plain log, with any {PREFIX} value expanded."
        )
