"""The server and its clusters."""

TOOLS: tuple[str, ...] = ()
