"""The server and its clusters."""

TOOLS: tuple[str, ...] = (
    "server_config",
    "list_clusters",
    "compare_clusters",
    "cluster_health",
    "list_acls",
)
