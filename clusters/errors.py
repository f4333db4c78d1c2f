"""What can go wrong with a cluster, in words that are fit to show an agent."""


class ClusterError(Exception):
    """Names the cause, and holds neither a secret nor message content."""


class Unreachable(ClusterError):
    """No answer came in time. Asking again may help."""


class Denied(ClusterError):
    """The server's principal lacks a Kafka permission."""


class NotFound(ClusterError):
    """The topic, partition, group, record or schema does not exist."""


class OutcomeUnknown(ClusterError):
    """A write was sent and no answer came, so it may or may not have happened."""
