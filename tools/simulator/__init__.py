"""Links to the Kafka playground."""

TOOLS = ("build_playground_url", "open_scenario", "validate_actions", "cluster_to_url")
