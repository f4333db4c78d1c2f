"""What the writes to topics check before they change anything."""

from collections.abc import Mapping

from clusters.kafka.topics import Topic
from tools.context import ToolContext
from tools.errors import ToolError
from tools.topics.survey import delete_is_denied, find_topic
from tools.wording import quoted

MAX_CONFIG_BYTES = 2**15 - 1
NOT_YET_VISIBLE = (
    "Kafka accepted the change, but it could not be read back yet. Check with describe_topic."
)


def find_ordinary_topic(context: ToolContext, name: str) -> Topic:
    topic = find_topic(context, name)
    if topic.internal:
        raise ToolError(
            f"Topic {name!r} is internal: Kafka keeps its own state there, and this change would "
            "corrupt it. No flag overrides this."
        )
    return topic


def check_configs(configs: Mapping[str, str | None]) -> None:
    for key, value in configs.items():
        if not key.strip():
            raise ToolError("A config key must not be empty.")
        if max(len(text.encode()) for text in (key, value or "")) > MAX_CONFIG_BYTES:
            raise ToolError(
                f"Config {quoted(key)} is over Kafka's limit of {MAX_CONFIG_BYTES} bytes."
            )


def delete_permission_warnings(context: ToolContext, topic: Topic) -> list[str]:
    """Kafka cannot validate a deletion, but it can say what the principal may do."""
    connection = context.here.connection
    if not delete_is_denied(context, topic):
        return []
    return [
        f"Kafka will probably refuse: this server's principal ({connection.principal}) lacks "
        f"DELETE on topic {topic.name!r}."
    ]
