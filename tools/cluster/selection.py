"""Choosing topics by name, and saying when an answer was cut."""

from collections.abc import Mapping

from clusters.errors import ClusterError
from clusters.kafka.topics import Topic
from tools.shapes import Input, Integer, amount


class TopicSelection(Input):
    search: str = ""
    """Part of a topic name, in any case."""
    include_internal: bool = False
    limit: Integer = amount(100, ceiling=100_000)

    def among(self, topics: Mapping[str, Topic | ClusterError]) -> dict[str, Topic | ClusterError]:
        return {
            name: topic
            for name, topic in topics.items()
            if self.search.strip().lower() in name.lower()
            and (self.include_internal or isinstance(topic, ClusterError) or not topic.internal)
        }


def cut_notice(field: str, total: int, limit: int, narrow_by: str = "search") -> list[str]:
    """A warning, if a list had to be cut."""
    if total <= limit:
        return []
    return [
        f"{field} shows {limit} of {total}. For the rest, narrow by {narrow_by} or raise limit."
    ]
