import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta
from typing import Self

from django.contrib.auth.models import User
from django.db import models, transaction
from django.utils import timezone

from audit.models import Kind
from audit.recorder import record_event
from endpoints.models.endpoint import Endpoint

PREFIX = "kmcp_"


def bearer_secret(authorization: str) -> str:
    scheme, _, secret = authorization.strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _digest(secret: str) -> str:
    """A token is 256 random bits, so its digest needs neither salt nor stretching."""
    return hashlib.sha256(secret.encode()).hexdigest()


class AccessToken(models.Model):
    """Lets one user's agents call some endpoints. Only a digest of the secret is stored."""

    name = models.CharField(max_length=100, help_text="What it is for, such as 'laptop'.")
    user = models.ForeignKey(User, models.CASCADE, related_name="access_tokens")
    endpoints = models.ManyToManyField(Endpoint, related_name="tokens")
    hint = models.CharField("begins with", max_length=16, blank=True, editable=False)
    digest = models.CharField(max_length=64, unique=True, blank=True, editable=False)
    # Made by its owner under a grant, and so valid only as long as that grant.
    self_issued = models.BooleanField(default=False, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True, help_text="Leave empty for never.")
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)
    last_used_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"{self.name} ({self.hint}…)"

    @classmethod
    def in_header(cls, authorization: str) -> Self | None:
        """The token that an Authorization header holds, whatever its state."""
        secret = bearer_secret(authorization)
        try:
            return cls.objects.select_related("user").get(digest=_digest(secret))
        except cls.DoesNotExist:
            return None

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        return "active" if self.user.is_active else "suspended"

    @transaction.atomic
    def issue(self, endpoints: Iterable[Endpoint], *, by: str, local: bool = False) -> str:
        """Save a new token and return its secret, which cannot be recovered later."""
        secret = PREFIX + secrets.token_hex(32)
        self.hint, self.digest = secret[: len(PREFIX) + 6], _digest(secret)
        self.save()
        self.endpoints.set(endpoints)
        self._record("token created", by, local=local)
        return secret

    @transaction.atomic
    def revoke(self, *, by: str) -> None:
        if not self.revoked_at:
            self.revoked_at = timezone.now()
            self.save(update_fields=["revoked_at"])
            self._record("token revoked", by)

    def note_use(self) -> None:
        """At most one write a minute, however busy the token is."""
        now = timezone.now()
        if not self.last_used_at or now - self.last_used_at > timedelta(minutes=1):
            self.last_used_at = now
            AccessToken.objects.filter(pk=self.pk).update(last_used_at=now)

    def _record(self, event: str, by: str, *, local: bool = False) -> None:
        endpoints = list(self.endpoints.values_list("name", flat=True))
        record_event(
            Kind.TOKEN,
            event,
            [("user", self.user.username), *(("endpoint", name) for name in endpoints)],
            user=by,
            local_user=local,
            token=str(self),
            targets=f"{self.user.username}: {', '.join(endpoints)}",
            details={"owner": self.user.username, "endpoints": endpoints},
        )
