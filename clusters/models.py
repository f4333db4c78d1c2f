import uuid
from datetime import timedelta
from typing import Any

from django.db import models

from clusters.codecs.settings import Decoding, RegistrySettings
from clusters.connection import Connection


class Cluster(models.Model):
    name = models.CharField(max_length=100, unique=True)
    brokers = models.TextField(help_text="HOST:PORT, separated by commas or lines.")
    registry_urls = models.TextField(blank=True)
    lag_enabled = models.BooleanField("collect lag history", default=True)
    lag_interval = models.DurationField(default=timedelta(seconds=60))
    lag_include = models.JSONField(default=list, blank=True)
    lag_exclude = models.JSONField(default=list, blank=True)
    config_file = models.TextField(blank=True, editable=False)
    revision = models.UUIDField(default=uuid.uuid4, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.revision = uuid.uuid4()
        super().save(*args, **kwargs)

    def connection(self) -> Connection:
        return Connection(self.name, tuple(self.brokers.replace(",", " ").split()))

    def decoding(self) -> Decoding:
        urls = tuple(self.registry_urls.replace(",", " ").split())
        return Decoding(RegistrySettings(urls) if urls else None)
