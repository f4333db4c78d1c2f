from collections.abc import Iterator, Mapping
from typing import Any

from clusters.errors import ClusterError, unwrap_all
from clusters.kafka.topics import Topic
from clusters.results import Output
from clusters.scripting import Evaluation, Scripts
from clusters.scripting.advice import Advice
from clusters.wording import counted
from tools.arguments import Input, Integer, amount
from tools.context import ToolContext
from tools.declaration import read_tool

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
    first_script_error: str = ""
    next_after: str = ""
    warnings: list[str] = []


@read_tool
def list_topics(context: ToolContext, query: TopicQuery) -> TopicList:
    """List topics by name, with partition count, replication factor and config overrides.
    `count` is every match, even past `limit`. Next: describe_topic or sample_messages.

    `script` filters: a JavaScript function body over topic, partitions, replication_factor,
    internal and configs (overrides only, as strings), such as `return topic.includes('order')`.
    """
    cluster = context.here.cluster
    listed = unwrap_all(cluster.topics.all())
    matches = [topic for name, topic in listed.items() if name > query.after]
    script_errors, first_error = 0, ""
    warnings: list[str] = []
    if query.script.strip():
        overrides = cluster.topics.overrides(topic.name for topic in matches)
        rows = [_script_variables(topic, overrides) for topic in matches]
        evaluation = cluster.scans.filter_rows(
            query.script, rows, query.timeout_seconds, context.cancelled, context.caller.user
        )
        script_errors = len(evaluation.errors) + len(rows) - evaluation.evaluated
        if evaluation.errors:
            first_error = f"topic {matches[evaluation.errors[0]].name}: {evaluation.first_error}"
        warnings += _script_warnings(query.script, rows, evaluation)
        matches = [matches[index] for index in evaluation.matches]
    else:
        overrides = cluster.topics.overrides(topic.name for topic in matches[: query.limit])

    page = matches[: query.limit]
    next_after = page[-1].name if len(matches) > len(page) else ""
    if next_after:
        warnings.append(
            f"Only the first {len(page)} of {len(matches)} topics are shown. Narrow them with "
            "script, or send next_after as `after` for the rest."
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
        first_script_error=first_error,
        next_after=next_after,
        warnings=warnings,
    )


def _script_warnings(
    script: str, rows: list[dict[str, Any]], evaluation: Evaluation
) -> Iterator[str]:
    if evaluation.errors:
        yield (
            f"Left out: {counted(len(evaluation.errors), 'topic')} on which the script threw. "
            "See first_script_error."
        )
    if unreached := len(rows) - evaluation.evaluated:
        yield f"Left out: {counted(unreached, 'topic')} for which the script ran out of time."
    if rows:
        advice = Advice(Scripts(script), tuple(rows[0]), evaluation.kinds, evaluation.nearest)
        yield from advice.warnings("topic")


def _script_variables(topic: Topic, overrides: Overrides) -> dict[str, Any]:
    configs = overrides[topic.name]
    return {
        "topic": topic.name,
        "partitions": len(topic.partitions),
        "replication_factor": topic.replication_factor,
        "internal": topic.internal,
        # Null makes a script that needs them throw, where {} would give it a wrong answer.
        "configs": None if isinstance(configs, ClusterError) else configs,
    }


def _listed(topic: Topic, overrides: Overrides) -> ListedTopic:
    fields = _script_variables(topic, overrides)
    if fields["configs"] is None:
        fields |= {"configs": {}, "error": str(overrides[topic.name])}
    return ListedTopic(**fields)
