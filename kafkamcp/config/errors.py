from collections.abc import Iterable

from django.core.exceptions import ImproperlyConfigured

Key = tuple[str | int, ...]


class ConfigError(ImproperlyConfigured):
    """Names where a setting came from, its key and what is wrong with it, but never its value."""

    def __init__(self, source: object, key: Key, problem: str) -> None:
        super().__init__(": ".join(filter(None, [str(source or ""), dotted(key), problem])))


def dotted(key: Iterable[str | int]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in key)
    return "".join(steps).removeprefix(".")
