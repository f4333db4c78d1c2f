from django.apps import AppConfig
from django.conf import settings

from tools.scans.engine.pool import pool


class ScansConfig(AppConfig):
    name = "tools.scans"
    verbose_name = "Searches"

    def ready(self) -> None:
        pool.max_scans = settings.MAX_SCANS
