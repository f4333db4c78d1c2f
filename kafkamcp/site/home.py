"""The operators' overview. It asks Kafka nothing: each cluster's health is fetched afterwards."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from audit.search import AuditSearch
from audit.view_helpers import read_only_page
from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.errors import ClusterError
from clusters.models import Cluster
from clusters.scoped.cluster import ScopedCluster
from clusters.scoped.scope import Scope
from endpoints.jobs.models import Job
from endpoints.jobs.status import BULKY, progress_of
from endpoints.models import AccessToken, Approval, Endpoint
from tools.cluster.cluster_health import check_health
from tools.cluster.selection import TopicSelection

SHOWN = 8


def next_step() -> str:
    """What a new install lacks before an agent can connect, or nothing."""
    if not Endpoint.objects.exists():
        return "endpoint" if Cluster.objects.exists() else "cluster"
    usable = AccessToken.objects.exists() or Endpoint.objects.filter(auth=Endpoint.Auth.NONE)
    return "" if usable else "token"


def overview() -> dict[str, Any]:
    jobs = Job.objects.filter(state__in=Job.ACTIVE).defer(*BULKY)
    waiting = Approval.objects.waiting()
    return {
        "clusters": Cluster.objects.all(),
        "endpoints": Endpoint.objects.select_related("cluster").prefetch_related("masking_rules"),
        "step": next_step(),
        "jobs": [(job, progress_of(job).percent) for job in jobs[:SHOWN]],
        "job_count": jobs.count(),
        "approvals": waiting.defer("payload").order_by("expires_at")[:SHOWN],
        "approval_count": waiting.count(),
        "writes": AuditSearch({"writes": True, "confirm": True}).page(SHOWN),
    }


@read_only_page("clusters.view_cluster")
def cluster_health(request: HttpRequest, pk: int) -> HttpResponse:
    connection = get_object_or_404(Cluster, pk=pk).connection()
    cluster = ScopedCluster(pk, connection, Decoding(), Masking(), Scope())
    context: dict[str, Any]
    try:
        context = {"health": check_health(cluster, TopicSelection(include_internal=True))}
    except ClusterError as error:
        context = {"error": error}
    return render(request, "site/health.html", context)
