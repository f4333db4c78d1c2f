"""Single messages and their schemas."""

TOOLS: tuple[str, ...] = (
    "sample_messages",
    "get_message",
    "get_schema",
    "copy_message",
    "produce_message",
)
