"""The operators' lag pages. They show no message content, so no endpoint's masks are needed."""

import json
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from audit.view_helpers import read_only_page
from clusters.codecs.masks.rules import Masking
from clusters.errors import Failure, Unreachable
from clusters.lag import history
from clusters.lag.charts import chart
from clusters.lag.diagnosis.checks import run_checks
from clusters.lag.diagnosis.findings import Finding
from clusters.lag.diagnosis.read_facts import read_facts
from clusters.lag.lookup import latest_summaries, read_group
from clusters.lag.ranking import MEASURES, SortBy, ranked
from clusters.lag.store import LagStore
from clusters.models import Cluster

GROUPS_PER_PAGE = 50
PARTITIONS_PER_PAGE = 200
SPANS = {
    "1 hour": timedelta(hours=1),
    "6 hours": timedelta(hours=6),
    "1 day": timedelta(days=1),
    "7 days": history.KEPT,
}

for_operators = read_only_page("clusters.view_cluster")


@for_operators
def index(request: HttpRequest) -> HttpResponse:
    clusters = list(Cluster.objects.all())
    context: dict[str, Any] = {"title": "Consumer lag", "clusters": clusters}
    if not clusters:
        return render(request, "lag/index.html", context)
    cluster = _chosen(request, clusters)
    store, search = LagStore(cluster.pk), request.GET.get("q", "").strip()
    sort: SortBy = next((name for name in MEASURES if name == request.GET.get("sort")), "lag")
    context |= {"cluster": cluster, "search": search, "sort": sort, "snapshot": store.snapshot}
    try:
        ranking = latest_summaries(cluster.connection(), store)
    except Failure as failure:
        return render(request, "lag/index.html", context | {"error": failure})
    matching = [s for s in ranking.summaries if search.casefold() in s.name.casefold()]
    page = Paginator(ranked(matching, sort), GROUPS_PER_PAGE).get_page(request.GET.get("page"))
    groups = store.groups([summary.name for summary in page]).values()
    recent = history.series(cluster.pk, groups, history.KEPT, history.RECENT_POINTS)
    rows = [(s, chart(recent.get(s.name, []), cluster.lag_interval)) for s in page]
    context |= {"ranking": ranking, "age": ranking.age_ms / 1000, "page": page, "rows": rows}
    return render(request, "lag/index.html", context)


@for_operators
def group(request: HttpRequest) -> HttpResponse:
    cluster, name = _chosen(request, list(Cluster.objects.all())), request.GET.get("group", "")
    span = next((label for label in SPANS if label == request.GET.get("span")), "1 hour")
    context: dict[str, Any] = {"title": name, "cluster": cluster, "spans": SPANS, "span": span}
    try:
        connection, store = cluster.connection(), LagStore(cluster.pk)
        observed = read_group(connection, store, name)
        facts = read_facts(connection, cluster.decoding(), Masking(), observed, store.interval)
    except Failure as failure:
        down = isinstance(failure, Unreachable)
        status = HTTPStatus.SERVICE_UNAVAILABLE if down else HTTPStatus.NOT_FOUND
        return render(request, "lag/group.html", context | {"error": failure}, status=status)
    report, now = run_checks(facts), facts.now
    partitions = sorted(observed.partitions, key=lambda partition: -(partition.lag or 0))
    page = Paginator(partitions, PARTITIONS_PER_PAGE).get_page(request.GET.get("page"))
    series = history.series(cluster.pk, [observed], SPANS[span])[name]
    context |= {
        "group": observed,
        "findings": [_shown(finding) for finding in report.findings],
        "notes": report.notes,
        "chart": chart(series, cluster.lag_interval),
        "page": page,
        "rows": [(p, p.time_lag(now), p.waited(now) if p.behind else None) for p in page],
    }
    return render(request, "lag/group.html", context)


def _chosen(request: HttpRequest, clusters: list[Cluster]) -> Cluster:
    for cluster in clusters:
        if request.GET.get("cluster", cluster.name) == cluster.name:
            return cluster
    raise Http404


def _shown(finding: Finding) -> dict[str, Any]:
    call = finding.next_calls[0] if finding.next_calls else None
    return {
        "finding": finding,
        "evidence": json.dumps(finding.evidence_without_content, indent=2, ensure_ascii=False),
        "next": f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)}" if call else "",
    }
