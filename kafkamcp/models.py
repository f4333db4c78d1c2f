from django.db import models


class LoginCounter(models.Model):
    """Recent login attempts of whichever names and addresses hash to this slot."""

    slot = models.IntegerField(primary_key=True)
    attempts = models.IntegerField(default=0)
    resets_at = models.DateTimeField()

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return f"{self.attempts} attempts in slot {self.slot}"
