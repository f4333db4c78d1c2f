"""Figures are kept as MessagePack: they are only ever read whole, and a cycle rewrites them all."""

from datetime import timedelta
from hashlib import sha256

from django.db import models
from django.utils import timezone

from clusters.lag.stats import age_ms
from clusters.models import Cluster

_GRACE = timedelta(seconds=5)


class Snapshot(models.Model):
    """The collector's latest cycle over one cluster."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    # What it was taken with, so that an edit of the cluster takes effect at once.
    source = models.CharField(max_length=64, blank=True)
    started_at = models.DateTimeField(null=True)
    leased_until = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # Why the latest cycle failed. The figures are then still those of `taken_at`.
    error = models.TextField(blank=True)
    taken_at = models.DateTimeField(null=True)
    duration = models.DurationField(default=timedelta)
    warnings = models.JSONField(default=list)
    summaries = models.BinaryField(default=b"\x90")

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Lag snapshot of {self.cluster}"

    @property
    def lifetime(self) -> timedelta:
        """Figures expire once two cycles have been missed."""
        return 2 * max(self.cluster.lag_interval, self.duration) + self.duration + _GRACE

    @property
    def collecting(self) -> bool:
        """A collector has tried lately, with the cluster's present settings."""
        return (
            self.cluster.lag_enabled
            and self.source == settings_digest(self.cluster)
            and self.finished_at is not None
            and timezone.now() - self.finished_at <= self.lifetime
        )

    @property
    def fresh(self) -> bool:
        return self.collecting and not self.error

    @property
    def age_ms(self) -> int | None:
        return age_ms(self.taken_at.timestamp()) if self.taken_at else None


class TrackedGroup(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    # A group id may be longer than an index allows, and may hold a NUL.
    name_digest = models.CharField(max_length=64)
    saved_at = models.DateTimeField()
    observation = models.BinaryField()

    class Meta:
        default_permissions = []
        constraints = [
            models.UniqueConstraint(fields=["cluster", "name_digest"], name="one_row_per_group")
        ]

    def __str__(self) -> str:
        return self.name_digest


class HistoryPoint(models.Model):
    """Every group's lag on each of its topics, at one cycle."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    taken_at = models.DateTimeField()
    lags = models.BinaryField()

    class Meta:
        default_permissions = []
        indexes = [models.Index(fields=["cluster", "taken_at"])]

    def __str__(self) -> str:
        return f"Lag of {self.cluster} at {self.taken_at}"


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def settings_digest(cluster: Cluster) -> str:
    return digest(repr((cluster.brokers, cluster.lag_include, cluster.lag_exclude)))
