from clusters.models.cluster import Cluster
from clusters.models.registry import SchemaRegistry
from clusters.models.sasl import SaslEntry
from clusters.models.topic_format import TopicFormat

__all__ = ["Cluster", "SaslEntry", "SchemaRegistry", "TopicFormat"]
