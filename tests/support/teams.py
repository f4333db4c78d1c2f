"""Two teams on one cluster. All that is the other team's has a marker in its name and content."""

from contextlib import contextmanager

from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource
from kafka import KafkaAdminClient
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)

from tests.support.groups import commit, commits_of, join_silently
from tests.support.rows import unique
from tests.support.serializers import Serializers, record_schema
from tests.support.state_records import connect_config
from tests.support.topics import Topics

MARKER = "zq7marker"


class Teams:
    """With `every_kind`, the scope names groups and subjects, which otherwise follow its topics."""

    def __init__(self, secured, registry_url, *, every_kind):
        self.topics, self.registry = Topics(secured.brokers), Serializers(registry_url)
        self.us, self.them = us, them = unique("us"), unique(MARKER)
        self.scope = {"topics": {"read": [f"rates-{us}"], "write": [f"{us}.*"], "deny": ["*.no"]}}
        if every_kind:
            self.scope |= {kind: {"write": [f"{us}*"]} for kind in ("groups", "subjects")}
        self._add_topics()
        self._add_groups(every_kind)
        for resource, ours, theirs in (
            ("TOPIC", self.topic, self.their_topic),
            ("GROUP", self.group, self.their_group),
            ("TRANSACTIONAL_ID", us, them),
        ):
            secured.allow(us, "DESCRIBE", resource, ours)
            secured.allow(us, "DESCRIBE", resource, theirs)
            secured.allow(them, "DESCRIBE", resource, them, "PREFIXED")

    @contextmanager
    def their_open_transaction(self):
        """On a topic of each team."""
        producer = Producer(self.topics.settings | {"transactional.id": self.them})
        producer.init_transactions(60)
        producer.begin_transaction()
        for topic in (self.shared_topic, self.their_other_topic):
            producer.produce(topic, "pending")
        producer.flush(60)
        yield
        producer.purge()

    def their_state(self):
        """All that a write outside the scope would change."""
        admin, client = self.topics.admin, self.registry.client
        known = admin.list_topics(timeout=30).topics
        names = sorted(name for name in known if MARKER in name)
        configs = admin.describe_configs([ConfigResource("topic", name) for name in names])
        logs = (self.their_topic, self.state_topic)
        return {
            "partitions": {
                name: len(known[name].partitions) for name in [*names, self.shared_topic]
            },
            "offsets": {name: [one.offset() for one in self.topics.read(name)] for name in logs},
            "values": [one.value() for one in self.topics.read(self.shared_topic)],
            "configs": {
                resource.name: {key: entry.value for key, entry in answer.result(60).items()}
                for resource, answer in configs.items()
            },
            "commits": {
                (group, address): offset
                for group in self.groups
                for address, offset in commits_of(self.topics, group).items()
                if MARKER in address[0]
            },
            "subjects": {s: client.get_versions(s) for s in client.get_subjects() if MARKER in s},
        }

    def _add_topics(self):
        us, them, topics, registry = self.us, self.them, self.topics, self.registry
        self.topic, self.other_topic = f"{us}.orders", f"{us}.copies"
        self.shared_topic = f"rates-{us}"
        self.their_topic, self.their_other_topic = f"{them}.orders", f"{us}.{MARKER}.no"
        # Only its records show that it is Kafka Connect's.
        self.state_topic = topics.create(
            name=f"{us}.{MARKER}", config={"cleanup.policy": "compact"}
        )
        key, value = connect_config(MARKER)
        topics.produce(self.state_topic, [{"key": key + MARKER.encode(), "value": value}])

        registry.register(f"{them}.money", record_schema("shop.Money", cents="int"))
        references = [("shop.Money", f"{them}.money", 1)]
        order = record_schema(total="shop.Money")
        ours = registry.avro(self.topic, order, {"total": {"cents": 1}}, references=references)
        self.schema_id = registry.register(f"{them}.archive-value", order, references=references)
        secret = record_schema(**{MARKER: "string"})
        theirs = registry.avro(self.their_topic, secret, {MARKER: MARKER})
        self.their_schema_id = int.from_bytes(theirs[1:5])

        for name in (self.topic, self.other_topic, self.shared_topic):
            topics.produce(topics.create(name=name), [{"key": "k", "value": ours}] * 3)
        record = {"key": MARKER, "value": theirs, "headers": {MARKER: MARKER}}
        for name in (self.their_topic, self.their_other_topic):
            topics.produce(topics.create(name=name), [record] * 3)

    def _add_groups(self, every_kind):
        us, them, both = self.us, self.them, [self.topic, self.their_topic]
        self.group, self.their_group = f"{us}-own", f"{them}-own"
        self.mixed_groups = [f"{us}-idle", f"{us}-running"]
        self.groups = {
            self.group: [self.topic],
            **dict.fromkeys(self.mixed_groups, both),
            self.their_group: [self.their_topic],
            # Where groups follow topics, one that reads ours may be seen.
            f"{them}-running": both if every_kind else [self.their_topic],
        }
        for group, names in self.groups.items():
            for name in names:
                commit(self.topics, name, {0: 1}, group)
            if group.endswith("running"):
                subscription = ConsumerProtocolSubscription(0, names, b"").encode()
                owned = ConsumerProtocolAssignment(0, [(name, [0]) for name in names], b"").encode()
                brokers = self.topics.settings["bootstrap.servers"]
                with KafkaAdminClient(bootstrap_servers=brokers, client_id=group) as client:
                    join_silently(client, group, "consumer", subscription, owned)
