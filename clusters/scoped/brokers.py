"""The cluster as a whole: its brokers, its ACLs, and the settings by which it is reached."""

from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from clusters.errors import ClusterError
from clusters.kafka.acls import Acl, list_acls
from clusters.kafka.brokers import ClusterDescription, describe_cluster
from clusters.kafka.client.throttling import quota_text, throttled_since
from clusters.kafka.configs import broker_settings
from clusters.kafka.groups import OFFSETS_TOPIC
from clusters.kafka.quorum import active_controller
from clusters.kafka.topics import Topic, TopicPartition, describe_topics, list_topics
from clusters.kafka.transactions import Producer, describe_producers
from clusters.scoped.acls import AclFilter
from clusters.scoped.base import ScopedApi
from clusters.scoped.groups import ScopedGroups
from clusters.scoped.rules import has_wildcard

T = TypeVar("T")

_COORDINATOR_TOPICS = (OFFSETS_TOPIC, "__transaction_state")


class ScopedBrokers(ScopedApi):
    @property
    def addresses(self) -> tuple[str, ...]:
        return self._connection.brokers

    @property
    def principal(self) -> str:
        return self._connection.principal

    def describe(self) -> ClusterDescription:
        return describe_cluster(self._connection)

    def active_controller(self) -> int | None:
        return active_controller(self._connection)

    def settings(self, keys: list[str]) -> dict[str, str]:
        return broker_settings(self._connection, keys)

    def quota_warning(self, since: float) -> str:
        """Empty unless a broker has throttled this server since that `time.monotonic()`."""
        return quota_text(self._connection) if throttled_since(self._connection, since) else ""

    def hidden_internal_offline(self) -> bool:
        """Every team's groups and transactions depend on these topics, in scope or not."""
        hidden = [name for name in _COORDINATOR_TOPICS if not self._scope.allows("topic", name)]
        found = describe_topics(self._connection, hidden).values() if hidden else ()
        return any(p.offline for one in found if isinstance(one, Topic) for p in one.partitions)

    def comparable(self, topics: Mapping[str, T]) -> dict[str, T]:
        """Those of another cluster's topics of which this endpoint may say whether it has them."""
        return self._scope.visible("topic", topics)

    def acls(self, resource_type: str, resource_name: str) -> list[Acl]:
        """With a name, they are its own entries and the prefixes and `*` that cover it."""
        if resource_name and resource_type in ("topic", "group"):
            self._scope.check("topic" if resource_type == "topic" else "group", resource_name)
            if resource_type == "group" and self._scope.follows_topics("group"):
                ScopedGroups._beside(self).describe(resource_name)
            return list_acls(self._connection, resource_type, resource_name)
        found = list_acls(self._connection, resource_type, resource_name)
        if not self._scope.limited:
            return found
        shows = AclFilter(
            self._scope,
            topics=lambda: self._scope.visible("topic", list_topics(self._connection)),
            groups=lambda: ScopedGroups._beside(self).listing().groups,
            every_acl=lambda: list_acls(self._connection) if resource_type else found,
        )
        return list(filter(shows, found))

    def producers(
        self, partitions: list[TopicPartition]
    ) -> dict[TopicPartition, list[Producer] | ClusterError]:
        self._scope.check_all("topic", {address.topic for address in partitions})
        return describe_producers(self._connection, partitions)

    def public_settings(self) -> dict[str, Any]:
        """The cluster's fields of `server_config`. They hold no secret."""
        connection, registry = self._connection, self._decoding.registry
        sasl, tls = connection.sasl, connection.tls
        formats: dict[str, dict[str, str]] = defaultdict(dict)
        for rule in self._decoding.formats:
            formats[rule.topic] |= {"topic": rule.topic, rule.part: rule.format}
        without_sasl = "mtls" if tls and tls.certificate else "none"
        return {
            "brokers": connection.brokers,
            "authentication": sasl[0].mechanism if sasl else without_sasl,
            "principal": connection.principal,
            "sasl_user": sasl[0].user if sasl else "",
            "sasl_options": [
                {"mechanism": one.mechanism, "user": one.user, "client_id": one.client_id}
                for one in sasl
            ],
            "tls": tls is not None,
            "schema_registry": registry.urls if registry else [],
            "topic_formats": [formats[at] for at in sorted(formats) if self._covers_scope(at)],
            "masking": [r for r in self._masking.rules if self._covers_scope(r.topic)],
        }

    def _covers_scope(self, pattern: str) -> bool:
        """A topic pattern that lies within the scope, or takes in one of its names or patterns."""
        if self._scope.rules is None or self._scope.allows("topic", pattern):
            return True
        readable = self._scope.rules.kinds["topic"].read.names
        return has_wildcard(pattern) and any(fnmatchcase(one, pattern) for one in readable)
