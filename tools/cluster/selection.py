"""Choosing topics by name."""

from collections.abc import Mapping

from clusters.errors import ClusterError
from clusters.kafka.topics import Topic
from tools.arguments import Input, Integer, amount
from tools.cutting import cut_notice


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

    def cut_notice(self, field: str, total: int) -> list[str]:
        return cut_notice(
            field, total, self.limit, "For the rest, narrow by search or raise limit."
        )
