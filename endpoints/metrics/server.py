"""This server's own figures: calls, scans and jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Count, Sum
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from endpoints.jobs.models import Job
from endpoints.metrics.calls import BUCKET_SECONDS, CallLabels, bucket_name, call_totals
from endpoints.metrics.cluster_view import ClusterView


def call_metrics(views: Sequence[ClusterView]) -> Iterator[Metric]:
    by_name = {view.cluster.name: view for view in views}
    calls = CounterMetricFamily("kafkamcp_calls", "Finished tool calls.", labels=CallLabels._fields)
    durations = HistogramMetricFamily(
        "kafkamcp_call_seconds", "How long tool calls took.", labels=["cluster", "tool"]
    )
    scanned = CounterMetricFamily(
        "kafkamcp_scanned_messages", "Messages read by searches, jobs aside.", labels=["cluster"]
    )
    by_tool: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    by_cluster: Counter[str] = Counter()
    for key, figures in sorted(call_totals().items()):
        if key.cluster in by_name and by_name[key.cluster].shows_endpoint(key.endpoint):
            calls.add_metric(key, figures["calls"])
            by_tool[key.cluster, key.tool].update(figures)
            by_cluster[key.cluster] += figures["scanned"]
    for labels, figures in by_tool.items():
        buckets = [(str(float(bound)), figures[bucket_name(bound)]) for bound in BUCKET_SECONDS]
        buckets.append(("+Inf", figures["calls"]))
        durations.add_metric(labels, buckets, figures["milliseconds"] / 1000)
    for name in sorted(by_name):
        scanned.add_metric([name], by_cluster[name])
    yield from (calls, durations, scanned)


def job_metrics(views: Sequence[ClusterView]) -> Iterator[Metric]:
    labels = ["cluster", "state"]
    jobs = GaugeMetricFamily("kafkamcp_jobs", "Search jobs on record.", labels=labels)
    scanned = GaugeMetricFamily(
        "kafkamcp_job_scanned_messages", "Messages read by those jobs.", labels=labels
    )
    for view in views:
        rows = Job.objects.filter(cluster=view.cluster)
        if not view.whole:
            rows = rows.filter(endpoint__in=[access.endpoint_id for access in view.endpoints])
        by_state = rows.order_by().values_list("state")
        found = {
            state: (count, messages)
            for state, count, messages in by_state.annotate(
                jobs=Count("pk"), messages=Sum("scanned_messages")
            )
        }
        for state in map(str, Job.State):
            count, messages = found.get(state, (0, 0))
            jobs.add_metric([view.cluster.name, state], count)
            scanned.add_metric([view.cluster.name, state], messages)
    yield from (jobs, scanned)
