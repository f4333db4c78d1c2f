"""Consumer groups and transactions."""

TOOLS: tuple[str, ...] = (
    "list_consumer_groups",
    "describe_consumer_group",
    "consumer_lag",
    "open_transactions",
    "commit_offset",
    "delete_consumer_group",
)
