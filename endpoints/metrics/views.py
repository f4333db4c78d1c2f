from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import Metric

from clusters.models import Cluster
from endpoints.metrics.lag import lag_metrics
from endpoints.metrics.own import call_metrics, job_metrics
from endpoints.models import AccessToken


@dataclass(frozen=True)
class _Scrape:
    clusters: Sequence[Cluster]

    def collect(self) -> Iterator[Metric]:
        for metrics_of in (lag_metrics, call_metrics, job_metrics):
            yield from metrics_of(self.clusters)


@never_cache
@require_safe
@gzip_page
def metrics(request: HttpRequest) -> HttpResponse:
    """A token sees the clusters of its own endpoints."""
    token = AccessToken.in_header(request.headers.get("Authorization", ""))
    if token is None or token.state != "active":
        return HttpResponse(
            "Metrics need an active token: send Authorization: Bearer <token>.\n",
            content_type="text/plain",
            status=HTTPStatus.UNAUTHORIZED,
            headers={"WWW-Authenticate": "Bearer"},
        )
    token.note_use()
    clusters = Cluster.objects.filter(pk__in=token.endpoints.values("cluster"))
    return HttpResponse(generate_latest(_Scrape(list(clusters))), CONTENT_TYPE_PLAIN_0_0_4)
