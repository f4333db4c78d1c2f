"""Topics and their settings."""

TOOLS: tuple[str, ...] = ()
