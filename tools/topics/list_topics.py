from collections.abc import Mapping
from typing import Any

from clusters.errors import ClusterError
from clusters.kafka import topics
from clusters.kafka.answers import all_known
from clusters.kafka.configs import topic_overrides
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.scans.engine import filter_rows
from tools.shapes import Input, Integer, Output, amount
from tools.wording import counted

Overrides = Mapping[str, dict[str, str] | ClusterError]


class TopicQuery(Input):
    script: str = ""
    timeout_seconds: Integer = amount(30, ceiling=300)
    limit: Integer = amount(200, ceiling=100_000)
    after: str = ""
    """An earlier result's next_after."""


class ListedTopic(Output):
    topic: str
    partitions: int
    replication_factor: int
    internal: bool = False
    configs: dict[str, str] = {}
    error: str = ""


class TopicList(Output):
    topics: list[ListedTopic]
    count: int
    script_errors: int = 0
    next_after: str = ""
    warnings: list[str] = []


@read_tool
def list_topics(context: ToolContext, query: TopicQuery) -> TopicList:
    """List topics by name, with partition count, replication factor and config overrides.
    `count` is every match, even past `limit`. Next: describe_topic or sample_messages.

    `script` filters: a JavaScript function body over topic, partitions, replication_factor,
    internal and configs (overrides only, as strings), such as `return topic.includes('order')`.
    """
    connection = context.here.connection
    listed = all_known(topics.list_topics(connection))
    matches = [topic for name, topic in listed.items() if name > query.after]
    script_errors, warnings = 0, []
    if query.script.strip():
        overrides = topic_overrides(connection, (topic.name for topic in matches))
        rows = [_script_variables(topic, overrides) for topic in matches]
        kept, script_errors = filter_rows(
            query.script, rows, query.timeout_seconds, context.cancelled, context.caller.user
        )
        matches = [matches[index] for index in kept]
    else:
        overrides = topic_overrides(connection, (topic.name for topic in matches[: query.limit]))

    page = matches[: query.limit]
    next_after = page[-1].name if len(matches) > len(page) else ""
    if next_after:
        warnings.append(
            f"Only the first {len(page)} of {len(matches)} topics are shown. Narrow them with "
            "script, or send next_after as `after` for the rest."
        )
    if script_errors:
        warnings.append(
            f"Left out: {counted(script_errors, 'topic')} on which the script threw or ran out "
            "of time."
        )
    if unread := [error for error in overrides.values() if isinstance(error, ClusterError)]:
        warnings.append(
            f"The configs of {counted(len(unread), 'topic')} are unknown, and null in a script. "
            f"{unread[0]}"
        )
    return TopicList(
        topics=[_listed(topic, overrides) for topic in page],
        count=len(matches),
        script_errors=script_errors,
        next_after=next_after,
        warnings=warnings,
    )


def _script_variables(topic: topics.Topic, overrides: Overrides) -> dict[str, Any]:
    configs = overrides[topic.name]
    return {
        "topic": topic.name,
        "partitions": len(topic.partitions),
        "replication_factor": topic.replication_factor,
        "internal": topic.internal,
        # Null makes a script that needs them throw, where {} would give it a wrong answer.
        "configs": None if isinstance(configs, ClusterError) else configs,
    }


def _listed(topic: topics.Topic, overrides: Overrides) -> ListedTopic:
    fields = _script_variables(topic, overrides)
    if fields["configs"] is None:
        fields |= {"configs": {}, "error": str(overrides[topic.name])}
    return ListedTopic(**fields)
