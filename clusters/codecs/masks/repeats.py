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
# What a mask leaves in place of what it hides.
PLACEHOLDER = re.compile(rf"{re.escape(REDACTED)}|\bhash:[0-9a-f]{{24}}\b")

# Shorter values are everywhere by chance, and hiding them there would only give them away.
MIN_LENGTH = 4
# Shorter values count only as whole words.
MIN_LENGTH_WITHIN_WORD = 8
# A longer value is searched for in pieces, which also finds a copy that was cut short.
PIECE_LENGTH = 32
# Beyond this many characters of masked values, no escaped or encoded form is searched for.
MAX_ENCODED_CHARACTERS = 4096
# Up to this many, searching for each is quicker than looking up each position of a text.
_FEW = 200
# The quick test passes over a text several times for each value, so it takes only so much of them.
_MAX_QUICK_CHARACTERS = 512

# Any piece of such a value in a URL or in JSON is either as it is, or has a whole escape.
_IS_PLAIN = re.compile(rf"[ -~]{{,{PIECE_LENGTH - 2}}}+|[\w.-]++", re.ASCII).fullmatch
_WORD = re.compile(r"\w{4,}")
_COMPOUND = re.compile(r"\w[\w@.+-]{2,}\w")
_JSON_ESCAPE = re.compile(r"\\{1,8}u([0-9a-fA-F]{4})")
_JSON_NAME = re.compile(r'"[\w.-]*+\\*+"\s*+:')

# By a value's length, the least run of base64 or hex digits that can hold it.
_ENCODED = [
    b"\1" * min(PIECE_LENGTH, max(MIN_LENGTH_WITHIN_WORD, length * 4 // 3 - 2))
    for length in range(_MAX_QUICK_CHARACTERS + 1)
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
    if sum(map(len, values)) > _MAX_QUICK_CHARACTERS:
        return True
    # With bytes, `find` is several times as fast as `in`.
    text, runs = json.translate(_FOLDED), json.translate(_BASE64_AS_ONES)
    is_quoted = json.find(b"%") >= 0
    for value in values:
        if (length := len(value)) < MIN_LENGTH:
            continue
        if is_quoted or not _IS_PLAIN(value):
            found = _has_any(_unescaped(json), _forms(value))
        elif runs.find(_ENCODED[length]) >= 0:
            found = _has_any(json.decode(), [value, *_encodings(value.encode())])
        elif length > PIECE_LENGTH:
            found = _has_any(json.decode(), [value])
        else:
            found = text.find(value.encode().translate(_FOLDED)) >= 0
        if found:
            return True
    return False


def may_fit(values: Iterable[str], rows: list[bytes]) -> bool:
    """False only if each text of the JSON rows is too short to repeat any of the values.

    No form of a value is shorter than the value. The rows may have no escaped quotes.
    """
    lengths = set(map(len, values)).difference(range(MIN_LENGTH))
    longest = max(map(len, b'"'.join(rows).split(b'"')))
    return bool(lengths) and longest >= min(PIECE_LENGTH, *lengths)


def _unescaped(json: bytes) -> str:
    return json.decode().replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t")


def _has_any(text: str, forms: Iterable[str]) -> bool:
    return any(map(_folded(text).__contains__, chain.from_iterable(map(_pieces, forms))))


def _folded(text: str) -> str:
    """Keeps each character's position."""
    if text.isascii():
        return text.lower().replace("+", " ")
    return text.encode(errors="surrogatepass").translate(_FOLDED).decode(errors="surrogatepass")


def _pieces(form: str) -> list[str]:
    form = _folded(form)
    if (last := len(form) - PIECE_LENGTH) <= 0:
        return [form]
    return [form[start : start + PIECE_LENGTH] for start in (*range(0, last, PIECE_LENGTH), last)]


class Repeats:
    def __init__(self, values: dict[str, Hide]) -> None:
        """Takes each masked value's text, with how it is hidden."""
        self._values = values
        # A long value may be repeated in many pieces, and must not be hashed for each.
        self._shown: dict[str, str] = {}
        # From each text that is searched for to the value which it stands for.
        self._needles: dict[str, str] = {}
        with_forms = sum(map(len, values)) <= MAX_ENCODED_CHARACTERS
        for value in values:
            if len(value) >= MIN_LENGTH and value.lower() not in f"{REDACTED}hash:":
                for form in _forms(value) if with_forms else (value,):
                    self._add_needles(form, value)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        if len(self._needles) > _FEW:
            for needle in self._needles:
                self._lengths[needle[:MIN_LENGTH]].add(len(needle))

    def _add_needles(self, form: str, value: str) -> None:
        for piece in _pieces(form):
            if piece not in self._needles or self._values[value] is redact:
                self._needles[piece] = value

    def found_in(self, text: str) -> set[str]:
        return {value for _, _, value in self._spans(text)}

    def hidden_in(self, text: str, min_length: int = MIN_LENGTH) -> str:
        if not (self._lengths or any(map(_folded(text).__contains__, self._needles))):
            return text
        parts: list[str] = []
        done, previous = 0, ""
        for start, end, value in self._spans(text):
            if end - start < min_length:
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
        for start, needle in self._occurrences(_folded(text)):
            end = start + len(needle)
            if len(needle) >= MIN_LENGTH_WITHIN_WORD or _is_whole_word(text, start, end):
                yield start, end, self._needles[needle]

    def _occurrences(self, text: str) -> Iterator[tuple[int, str]]:
        """In the order of their positions."""
        if not self._lengths:
            present = filter(text.__contains__, self._needles)
            yield from heapq.merge(*map(partial(_occurrences_of, text=text), present))
            return
        for start in range(len(text) - MIN_LENGTH + 1):
            for length in self._lengths.get(text[start : start + MIN_LENGTH], ()):
                if (needle := text[start : start + length]) in self._needles:
                    yield start, needle


def _occurrences_of(needle: str, text: str) -> Iterator[tuple[int, str]]:
    start = -len(needle)
    while (start := text.find(needle, start + len(needle))) >= 0:
        yield start, needle


def _is_whole_word(text: str, start: int, end: int) -> bool:
    """The 1234 of "pin1234" does, and that of "12345" does not."""

    def joined(pair: str) -> bool:
        return len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit())

    return not (joined(text[max(0, start - 1) : start + 1]) or joined(text[end - 1 : end + 1]))


def _forms(value: str) -> set[str]:
    data = value.encode(errors="replace")
    forms = {value, value.lower(), value.upper(), data.decode("latin-1")}
    forms |= {quote(data, ""), quote_plus(data), json.dumps(value)[1:-1]}
    return forms.union(_encodings(data))


def _encodings(data: bytes) -> list[str]:
    encodings = [data.hex()]
    # Base64 encodes the same bytes in three ways, according to where they begin. The characters at
    # either end also depend on the neighbours.
    for lead, mixed in enumerate((0, 2, 3)):
        whole = b64encode(bytes(lead) + data).decode()
        if len(core := whole[mixed : (lead + len(data)) * 4 // 3]) >= MIN_LENGTH_WITHIN_WORD:
            encodings.append(core)
    return encodings


def shared_words(texts: Iterable[str], unparsed: Iterable[str]) -> set[str]:
    """The words of the texts that also occur in content of which any part might be masked."""
    joined = "\n".join(texts)
    words: dict[str, Hide] = dict.fromkeys(
        _WORD.findall(joined) + _COMPOUND.findall(joined), redact
    )
    content = _JSON_ESCAPE.sub(lambda found: chr(int(found[1], 16)), "\n".join(unparsed))
    return Repeats(words).found_in(_JSON_NAME.sub(" ", content))
