"""Topics and their settings."""

TOOLS: tuple[str, ...] = (
    "list_topics",
    "describe_topic",
    "create_topic",
    "add_partitions",
    "alter_topic_config",
    "delete_topic",
    "delete_records",
)
