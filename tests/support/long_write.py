"""A write of many items, which lasts long enough for a fault to strike in the middle."""

from tests.support.groups import commit, commits_of, fill

ITEMS, PARTITIONS = 100, 10


class LongWrite:
    def __init__(self, topics):
        self._topics, topic = topics, fill(topics, [1] * PARTITIONS)
        everywhere = dict.fromkeys(range(PARTITIONS), 0)
        self._groups = [commit(topics, topic, everywhere) for _ in range(ITEMS // PARTITIONS)]
        items = [
            {"topic": topic, "group": group, "partition": number, "offset": 1}
            for group in self._groups
            for number in everywhere
        ]
        self.tool, self.arguments = "commit_offset", {"items": items, "confirm": True}

    def applied(self):
        """As Kafka tells it."""
        return sum(sum(commits_of(self._topics, group).values()) for group in self._groups)
