"""Keeps long lists from flooding an agent. A cut is always announced, with the way to the rest."""

from pydantic import WrapSerializer


def only_first(count: int) -> WrapSerializer:
    """For a write's result: the agent sees the start of the list, and the audit record all of it.

    groups: Annotated[list[str], only_first(100)]
    """
    return WrapSerializer(lambda entries, serialize: serialize(entries[:count]))


def cut_notice(field: str, total: int, shown: int, way_on: str) -> list[str]:
    """A warning, if a list had to be cut."""
    return [f"{field} shows {shown} of {total}. {way_on}"] if total > shown else []
