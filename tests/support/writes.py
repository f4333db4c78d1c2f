"""One real request for each write tool, for the tests that sweep the catalogue."""

from confluent_kafka.admin import ConfigResource

from endpoints.catalogue import all_tools
from tests.support.groups import commit, commits_of
from tests.support.rows import unique

WRITE_TOOLS = [name for name, tool in all_tools().items() if tool.writes]


class Scene:
    """A topic of three records, a group that has read one, and an empty topic."""

    def __init__(self, topics):
        self.topics = topics
        self.content = unique("content")
        self.topic, self.other, self.new = topics.create(), topics.create(), unique("topic")
        record = {"key": self.content, "value": self.content, "headers": {"h": self.content}}
        topics.produce(self.topic, [record] * 3)
        self.group = commit(topics, self.topic, {0: 1})

    def item(self, tool):
        """A new write tool fails every sweep until it is listed here."""
        topic, lose = self.topic, {"acknowledge_data_loss": True}
        source = {"source_topic": topic, "source_partition": 0, "source_offset": 0}
        message = {"key": self.content, "value": self.content, "headers": {"h": self.content}}
        return {
            "add_partitions": {"topic": topic, "partitions": 2, "acknowledge_key_ordering": True},
            "alter_topic_config": {"topic": topic, "set": {"segment.bytes": "2097152"}},
            "commit_offset": {"topic": topic, "group": self.group, "position": "latest"},
            "copy_message": source | {"destination_topic": self.other},
            "create_topic": {"topic": self.new},
            "delete_consumer_group": {"group": self.group},
            "delete_records": {"topic": topic, "partition": 0, "before_offset": 2} | lose,
            "delete_topic": {"topic": topic} | lose,
            "produce_message": {"topic": self.other} | message,
        }[tool]

    def state(self):
        """All that any of those requests would change."""
        admin = self.topics.admin
        known = admin.list_topics(timeout=30).topics
        names = [name for name in (self.topic, self.other, self.new) if name in known]
        configs = admin.describe_configs([ConfigResource("topic", name) for name in names])
        return {
            "partitions": {name: len(known[name].partitions) for name in names},
            "offsets": {name: [one.offset() for one in self.topics.read(name)] for name in names},
            "segment": [future.result()["segment.bytes"].value for future in configs.values()],
            "commits": commits_of(self.topics, self.group),
        }
