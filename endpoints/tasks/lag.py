"""The lag collector's tasks. Each cluster gets its own, so that one cannot hold up another."""

from celery import shared_task

from clusters.lag import collector
from clusters.models import Cluster

SCHEDULE = {"lag.tick": 1.0}


@shared_task(name="lag.tick")
def tick() -> None:
    for cluster_id in collector.due_clusters():
        collect.apply_async((cluster_id,), expires=collector.LEASE.total_seconds())


@shared_task(name="lag.collect")
def collect(cluster_id: int) -> None:
    if Cluster.objects.filter(pk=cluster_id, lag_enabled=True).exists():
        collector.collect(cluster_id)
