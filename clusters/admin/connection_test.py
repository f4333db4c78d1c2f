"""The findings of "Test connection", as admin messages."""

from collections.abc import Iterator

from django.contrib import messages

from clusters.errors import ClusterError
from clusters.models import Cluster


def findings(cluster: Cluster) -> Iterator[tuple[int, str]]:
    from clusters.kafka.client.probe import probe
    from clusters.registry.client import registry_for

    try:
        reached = probe(cluster.connection(), every_broker=True)
    except ClusterError as error:
        yield messages.ERROR, str(error)
    else:
        working = reached.brokers - len(reached.problems)
        login = f" with {reached.sasl.wire_name}" if reached.sasl else ""
        level = messages.WARNING if reached.problems else messages.SUCCESS
        yield level, f"Connected to {working} of {reached.brokers} brokers of {cluster}{login}."
        for problem in reached.problems:
            yield messages.WARNING, str(problem)
    if settings := cluster.decoding().registry:
        try:
            registry_for(settings).check()
        except ClusterError as error:
            yield messages.ERROR, f"Cluster {cluster.name!r}: {error}"
        else:
            yield messages.SUCCESS, f"The Schema Registry of {cluster} answers."
