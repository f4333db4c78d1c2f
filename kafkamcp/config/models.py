from django.db import models


class LoadedConfig(models.Model):
    """What a config file last put in the database, so that a start-up rewrites only changes."""

    path = models.TextField(unique=True)
    # A keyed digest for each cluster and endpoint, by its key in the file.
    digests = models.JSONField(default=dict)

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return self.path
