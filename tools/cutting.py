"""Truncates long lists in results, always with a warning that says how to get the rest."""

from pydantic import WrapSerializer


def only_first(count: int) -> WrapSerializer:
    """For a write's result: the agent sees the start of the list, and the audit record all of it.

    groups: Annotated[list[str], only_first(100)]
    """
    return WrapSerializer(lambda entries, serialize: serialize(entries[:count]))


def cut_notice(field: str, total: int, shown: int, how_to_get_more: str) -> list[str]:
    """A warning, if a list had to be cut."""
    return [f"{field} shows {shown} of {total}. {how_to_get_more}"] if total > shown else []
