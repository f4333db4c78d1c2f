"""Debugging guides."""

TOOLS: tuple[str, ...] = ()
