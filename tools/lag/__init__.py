"""Lag history and diagnosis."""

TOOLS: tuple[str, ...] = ("diagnose", "get_consumer_group_lag", "find_lagging_groups")
