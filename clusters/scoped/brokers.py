"""The cluster as a whole: its brokers, its ACLs, and the settings by which it is reached."""

from collections import defaultdict
from typing import Any

from clusters.errors import ClusterError
from clusters.kafka.acls import Acl, list_acls
from clusters.kafka.brokers import ClusterDescription, describe_cluster
from clusters.kafka.client.throttling import quota_text, throttled_since
from clusters.kafka.configs import broker_settings
from clusters.kafka.quorum import active_controller
from clusters.kafka.topics import TopicPartition
from clusters.kafka.transactions import Producer, describe_producers
from clusters.scoped.base import ScopedApi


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

    def acls(self, resource_type: str, resource_name: str) -> list[Acl]:
        def visible(acl: Acl) -> bool:
            if acl.resource_type == "topic":
                return self._scope.allows("topic", acl.resource_name)
            return acl.resource_type != "group" or self._scope.allows("group", acl.resource_name)

        if resource_name and resource_type in ("topic", "group"):
            self._scope.check("topic" if resource_type == "topic" else "group", resource_name)
        return list(filter(visible, list_acls(self._connection, resource_type, resource_name)))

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
            "topic_formats": [formats[at] for at in sorted(self._scope.visible("topic", formats))],
            "masking": [r for r in self._masking.rules if self._scope.allows("topic", r.topic)],
        }
