"""Puts counts, durations, a caller's values and long lists into messages that stay short."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from clusters.errors import RequestError

QUOTED_CHARACTERS = 100
LISTED_ITEMS = 10
# Room for any topic name and a few words. A group id can be a hundred times as long.
LISTED_CHARACTERS = 320


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def quoted(text: str) -> str:
    return repr(cut(text, QUOTED_CHARACTERS))


def listed(items: Iterable[object]) -> str:
    names = [cut(str(item), LISTED_CHARACTERS) for item in items]
    rest = len(names) - LISTED_ITEMS
    return ", ".join(names[:LISTED_ITEMS]) + (f" and {rest} more" if rest > 0 else "")


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Begin any error from the block with the input that it is about."""
    try:
        yield
    except RequestError as error:
        raise RequestError(f"{subject} {error}") from None


def duration_text(seconds: float, separator: str = " ") -> str:
    """Whole seconds, from the largest unit that is needed: `1h 0m 5s`."""
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (seconds, "s")]
    while len(parts) > 1 and not parts[0][0]:
        del parts[0]
    return separator.join(f"{count}{unit}" for count, unit in parts)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
