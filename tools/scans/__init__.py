"""Searches, jobs and exports."""

TOOLS: tuple[str, ...] = ()
