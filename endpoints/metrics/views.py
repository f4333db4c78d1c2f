from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import Metric

from clusters.errors import PolicyError
from endpoints.metrics.cluster_view import ClusterView
from endpoints.metrics.lag import lag_metrics
from endpoints.metrics.server import call_metrics, job_metrics
from endpoints.models import AccessToken
from endpoints.policy import access_to, check_token


@dataclass(frozen=True)
class _Scrape:
    clusters: Sequence[ClusterView]

    def collect(self) -> Iterator[Metric]:
        yield from lag_metrics(view for view in self.clusters if view.cluster.lag_enabled)
        for metrics_of in (call_metrics, job_metrics):
            yield from metrics_of(self.clusters)


@never_cache
@require_safe
@gzip_page
def metrics(request: HttpRequest) -> HttpResponse:
    """A token sees what any of its own endpoints' scopes allows."""
    token = AccessToken.in_header(request.headers.get("Authorization", ""))
    if token is None or token.state != "active":
        return HttpResponse(
            "Metrics need an active token: send Authorization: Bearer <token>.\n",
            content_type="text/plain",
            status=HTTPStatus.UNAUTHORIZED,
            headers={"WWW-Authenticate": "Bearer"},
        )
    token.note_use()
    return HttpResponse(generate_latest(_Scrape(_clusters_of(token))), CONTENT_TYPE_PLAIN_0_0_4)


def _clusters_of(token: AccessToken) -> list[ClusterView]:
    """A token may still name an endpoint for which its owner has lost the grant."""
    by_cluster = defaultdict(list)
    for endpoint in token.endpoints.select_related("cluster"):
        with suppress(PolicyError):
            check_token(token, endpoint)
            by_cluster[endpoint.cluster].append(access_to(endpoint))
    return [ClusterView(cluster, endpoints) for cluster, endpoints in by_cluster.items()]
