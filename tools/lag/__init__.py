"""Lag history and diagnosis."""

TOOLS: tuple[str, ...] = ()
