from django.apps import AppConfig
from django.conf import settings

from clusters.scan.pool import pool


class ScansConfig(AppConfig):
    name = "endpoints.jobs"
    label = "scans"
    verbose_name = "Searches"

    def ready(self) -> None:
        pool.max_scans = settings.MAX_SCANS
