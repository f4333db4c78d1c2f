"""Masked fields as a text may quote them: ssn=1, "ssn": 1 or <ssn>1</ssn>."""

import re

from clusters.codecs.masks.paths import MaskPath, fold
from clusters.codecs.masks.repeats import REDACTED

_LOWER = bytes(range(256)).lower()
_NEVER = "(?!)"
_BEFORE_NAME = r"(?<![a-z0-9])(?<!</)"
_AFTER_NAME = r"""\\*+["']? *+[:=>]++\s*+"""
# To the end of the line, or of the text if the value may take several lines.
_VALUE = r"""(?!\\*+["']?(?:\[redacted]|hash:))(?:[{\[<](?s:.*)|.+)"""


class QuotedFields:
    def __init__(self, paths: list[MaskPath]) -> None:
        named = [path.names for path in paths if path.names and path.names[-1]]
        # The last name, alone or run together with those before it.
        forms = {
            "[_.-]?".join(map(re.escape, "".join(names[first:])))
            for names in named
            for first in range(len(names))
        }
        any_name = "|".join(sorted(forms)) or _NEVER
        self._field = re.compile(f"({_BEFORE_NAME}(?:{any_name}){_AFTER_NAME}){_VALUE}", re.I)
        self._last_names = {names[-1] for names in named}
        lasts = "|".join(map(re.escape, sorted(self._last_names))) or _NEVER
        self._within_string = re.compile(rf"(?:{lasts})[':=>]".encode())

    def may_be_in_json(self, text: bytes) -> bool:
        # As `fold` does, but bytes are translated many times as fast as text.
        lower = text if text.isascii() else text.decode().casefold().encode()
        return bool(self._within_string.search(lower.translate(_LOWER, b"_- ")))

    def hidden_in(self, text: str) -> str:
        if not any(map(fold(text).__contains__, self._last_names)):
            return text
        return self._field.sub(rf"\1{REDACTED}", text)
