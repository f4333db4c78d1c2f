"""Links to the Kafka playground."""

TOOLS: tuple[str, ...] = ()
