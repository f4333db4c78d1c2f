from django.db import models


class SettledCalls(models.Model):
    """One row: the totals of all calls before `until`, which outlive their audit records."""

    until = models.DateTimeField(null=True)
    totals = models.JSONField(default=list)

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"Calls until {self.until}"
