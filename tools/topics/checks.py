"""What the writes to topics check before they change anything."""

from collections.abc import Mapping

from clusters.errors import RequestError
from clusters.kafka.topics import Topic
from clusters.wording import quoted
from tools.context import ToolContext
from tools.state_warnings import state_warnings
from tools.topics.batch_reads import find_topic, ranges_of

MAX_CONFIG_BYTES = 2**15 - 1
_WHITESPACE = "".join(map(chr, range(ord(" ") + 1)))
NOT_YET_VISIBLE = (
    "Kafka accepted the change, but it could not be read back yet. Check with describe_topic."
)


def find_user_topic(context: ToolContext, name: str) -> Topic:
    """Refuses an internal topic."""
    topic = find_topic(context, name)
    if topic.internal:
        raise RequestError(
            f"Topic {name!r} is internal: Kafka keeps its own state there, and this change would "
            "corrupt it. No flag overrides this."
        )
    return topic


def check_configs(configs: Mapping[str, str | None]) -> None:
    for key, value in configs.items():
        if not key.strip():
            raise RequestError("A config key must not be empty.")
        if max(len(text.encode()) for text in (key, value or "")) > MAX_CONFIG_BYTES:
            raise RequestError(
                f"Config {quoted(key)} is over Kafka's limit of {MAX_CONFIG_BYTES} bytes."
            )


def trimmed(value: str) -> str:
    """Kafka drops spaces and control characters around a value, and each element of a list."""
    return ",".join(element.strip(_WHITESPACE) for element in value.split(","))


def state_warnings_of(context: ToolContext, topic: Topic) -> list[str]:
    state = context.here.cluster.topics.state(topic, ranges_of(context, topic))
    return state_warnings(topic.name, state)
