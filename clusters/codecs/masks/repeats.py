"""Finds a record's masked values where its other texts repeat them, in time linear in its size."""

import heapq
import json
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from string import ascii_letters, digits
from typing import Any
from urllib.parse import quote, quote_plus

REDACTED = "[redacted]"

# Shorter values are everywhere by chance, and hiding them there would only give them away.
LEAST_LENGTH = 4
# Shorter values count only as whole words.
LEAST_LENGTH_WITHIN_WORD = 8
# A longer value is sought in pieces, which also finds a copy that was cut short.
PIECE_LENGTH = 32
# Beyond this many characters of masked values, they are sought only as they are spelt.
MAX_RESPELT = 4096
# Up to this many, searching for each is quicker than looking up each position of a text.
_FEW = 200
# The quick test passes over a text several times for each value, so it takes only so much of them.
_MAX_SOUGHT_SINGLY = 512

# Any piece of such a value in a URL or in JSON is either as it is, or has a whole escape.
_IS_PLAIN = re.compile(rf"[ -~]{{,{PIECE_LENGTH - 2}}}+|[\w.-]++", re.ASCII).fullmatch
_WORD = re.compile(r"\w{4,}")
_COMPOUND = re.compile(r"\w[\w@.+-]{2,}\w")
_JSON_ESCAPE = re.compile(r"\\{1,8}u([0-9a-fA-F]{4})")
_JSON_NAME = re.compile(r'"[\w.-]*+\\*+"\s*+:')

# By a value's length, the least run of base64 or hex digits that is sought for it.
_ENCODED = [
    b"\1" * min(PIECE_LENGTH, max(LEAST_LENGTH_WITHIN_WORD, length * 4 // 3 - 2))
    for length in range(_MAX_SOUGHT_SINGLY + 1)
]
_BASE64_AS_ONES = bytes(chr(byte) in f"{ascii_letters}{digits}+/" for byte in range(256))
# Mail addresses come in any letter case, and a form writes a space as a plus.
_FOLDED = bytes(range(256)).lower().replace(b"+", b" ")

Hide = Callable[[Any], str]


def redact(_: Any) -> str:
    return REDACTED


def may_repeat(values: Collection[str], json: bytes) -> bool:
    """False only if `Repeats` finds nothing in a JSON text's strings, but far quicker.

    The text may have no escapes but those of line breaks and tabs.
    """
    if sum(map(len, values)) > _MAX_SOUGHT_SINGLY:
        return True
    # With bytes, `find` is several times as fast as `in`.
    text, runs = json.translate(_FOLDED), json.translate(_BASE64_AS_ONES)
    is_quoted = json.find(b"%") >= 0
    for value in values:
        if (length := len(value)) < LEAST_LENGTH:
            continue
        if is_quoted or not _IS_PLAIN(value):
            found = _has_any(_unescaped(json), _spellings(value))
        elif runs.find(_ENCODED[length]) >= 0:
            found = _has_any(json.decode(), [value, *_encodings(value.encode())])
        elif length > PIECE_LENGTH:
            found = _has_any(json.decode(), [value])
        else:
            found = text.find(value.encode().translate(_FOLDED)) >= 0
        if found:
            return True
    return False


def _unescaped(json: bytes) -> str:
    return json.decode().replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t")


def _has_any(text: str, spellings: Iterable[str]) -> bool:
    return any(map(_folded(text).__contains__, chain.from_iterable(map(_pieces, spellings))))


def _folded(text: str) -> str:
    """Each character stays in its place."""
    if text.isascii():
        return text.lower().replace("+", " ")
    return text.encode(errors="surrogatepass").translate(_FOLDED).decode(errors="surrogatepass")


def _pieces(spelling: str) -> list[str]:
    spelling = _folded(spelling)
    if (last := len(spelling) - PIECE_LENGTH) <= 0:
        return [spelling]
    return [
        spelling[start : start + PIECE_LENGTH] for start in (*range(0, last, PIECE_LENGTH), last)
    ]


class Repeats:
    def __init__(self, values: dict[str, Hide]) -> None:
        """Takes each masked value's text, with how it is hidden."""
        self._values = values
        # A long value may be repeated in many pieces, and must not be hashed for each.
        self._shown: dict[str, str] = {}
        # From each text that is sought to the value which it stands for.
        self._sought: dict[str, str] = {}
        respell = sum(map(len, values)) <= MAX_RESPELT
        for value in values:
            if len(value) >= LEAST_LENGTH and value.lower() not in f"{REDACTED}hash:":
                for spelling in _spellings(value) if respell else (value,):
                    self._seek(spelling, value)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        if len(self._sought) > _FEW:
            for sought in self._sought:
                self._lengths[sought[:LEAST_LENGTH]].add(len(sought))

    def _seek(self, spelling: str, value: str) -> None:
        for piece in _pieces(spelling):
            if piece not in self._sought or self._values[value] is redact:
                self._sought[piece] = value

    def found_in(self, text: str) -> set[str]:
        return {value for _, _, value in self._spans(text)}

    def hidden_in(self, text: str, least_length: int = LEAST_LENGTH) -> str:
        if not (self._lengths or any(map(_folded(text).__contains__, self._sought))):
            return text
        parts: list[str] = []
        done, previous = 0, ""
        for start, end, value in self._spans(text):
            if end - start < least_length:
                continue
            if start > done or not parts:
                if value not in self._shown:
                    self._shown[value] = self._values[value](value)
                parts += [text[done:start], self._shown[value]]
                previous = value
            elif end > done and value != previous:
                parts[-1] = REDACTED
            done = max(done, end)
        return "".join((*parts, text[done:]))

    def _spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        for start, sought in self._occurrences(_folded(text)):
            end = start + len(sought)
            if len(sought) >= LEAST_LENGTH_WITHIN_WORD or _stands_apart(text, start, end):
                yield start, end, self._sought[sought]

    def _occurrences(self, text: str) -> Iterator[tuple[int, str]]:
        """In the order of their positions."""
        if not self._lengths:
            present = filter(text.__contains__, self._sought)
            yield from heapq.merge(*map(partial(_occurrences_of, text=text), present))
            return
        for start in range(len(text) - LEAST_LENGTH + 1):
            for length in self._lengths.get(text[start : start + LEAST_LENGTH], ()):
                if (sought := text[start : start + length]) in self._sought:
                    yield start, sought


def _occurrences_of(sought: str, text: str) -> Iterator[tuple[int, str]]:
    start = -len(sought)
    while (start := text.find(sought, start + len(sought))) >= 0:
        yield start, sought


def _stands_apart(text: str, start: int, end: int) -> bool:
    """The 1234 of "pin1234" does, and that of "12345" does not."""

    def joined(pair: str) -> bool:
        return len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit())

    return not (joined(text[max(0, start - 1) : start + 1]) or joined(text[end - 1 : end + 1]))


def _spellings(value: str) -> set[str]:
    data = value.encode(errors="replace")
    spellings = {value, value.lower(), value.upper(), data.decode("latin-1")}
    spellings |= {quote(data, ""), quote_plus(data), json.dumps(value)[1:-1]}
    return spellings.union(_encodings(data))


def _encodings(data: bytes) -> list[str]:
    encodings = [data.hex()]
    # Base64 spells the same bytes in three ways, according to where they begin. The characters at
    # either end also depend on the neighbours.
    for lead, mixed in enumerate((0, 2, 3)):
        whole = b64encode(bytes(lead) + data).decode()
        if len(core := whole[mixed : (lead + len(data)) * 4 // 3]) >= LEAST_LENGTH_WITHIN_WORD:
            encodings.append(core)
    return encodings


def shared_words(texts: Iterable[str], unread: Iterable[str]) -> set[str]:
    """The words of the texts that also occur in content of which any part might be masked."""
    joined = "\n".join(texts)
    words: dict[str, Hide] = dict.fromkeys(
        _WORD.findall(joined) + _COMPOUND.findall(joined), redact
    )
    content = _JSON_ESCAPE.sub(lambda found: chr(int(found[1], 16)), "\n".join(unread))
    return Repeats(words).found_in(_JSON_NAME.sub(" ", content))
