"""Single messages and their schemas."""

TOOLS: tuple[str, ...] = ("get_message",)
