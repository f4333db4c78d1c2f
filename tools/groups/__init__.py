"""Consumer groups and transactions."""

TOOLS: tuple[str, ...] = ()
