import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models, transaction
from django.http import HttpRequest
from django.utils import timezone

from audit.models import Kind
from audit.recorder import record_event
from audit.view_helpers import request_audit_fields
from endpoints.models.endpoint import Endpoint, EndpointQuerySet, get_or_none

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
    # Who made it in the admin or on the command line, and so has seen its secret.
    issued_by = models.ForeignKey(
        User, models.SET_NULL, null=True, blank=True, editable=False, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True, help_text="Leave empty for never.")
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)
    last_used_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"{self.name} ({self.hint}…)"

    @staticmethod
    def in_header(authorization: str) -> "AccessToken | None":
        """The token that an Authorization header holds, whatever its state."""
        return get_or_none(
            AccessToken.objects.select_related("user"), digest=_digest(bearer_secret(authorization))
        )

    @staticmethod
    def with_id(pk: int) -> "AccessToken | None":
        return get_or_none(AccessToken.objects.select_related("user"), pk=pk)

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        return "active" if self.user.is_active else "suspended"

    def allows(self, endpoint: Endpoint) -> bool:
        return self.allowed_endpoints().contains(endpoint)

    def allowed_endpoints(self) -> EndpointQuerySet:
        listed = Endpoint.objects.filter(tokens=self)
        return listed.granted_to(self.user) if self.self_issued else listed

    @transaction.atomic
    def issue(
        self,
        endpoints: Iterable[Endpoint],
        *,
        by: str,
        local: bool = False,
        request: HttpRequest | None = None,
    ) -> str:
        """Save a new token and return its secret, which cannot be recovered later."""
        secret = PREFIX + secrets.token_hex(32)
        self.hint, self.digest = secret[: len(PREFIX) + 6], _digest(secret)
        self.save()
        self.endpoints.set(endpoints)
        self._record("token created", by, request, local=local)
        return secret

    @transaction.atomic
    def revoke(self, *, by: str, request: HttpRequest | None = None) -> None:
        if not self.revoked_at:
            self.revoked_at = timezone.now()
            self.save(update_fields=["revoked_at"])
            self._record("token revoked", by, request)

    def note_use(self) -> None:
        """At most one write a minute, however busy the token is."""
        now = timezone.now()
        if not self.last_used_at or now - self.last_used_at > timedelta(minutes=1):
            self.last_used_at = now
            AccessToken.objects.filter(pk=self.pk).update(last_used_at=now)

    def _record(
        self, event: str, by: str, request: HttpRequest | None, *, local: bool = False
    ) -> None:
        endpoints = list(self.endpoints.values_list("name", flat=True))
        maker = [self.issued_by.username] if local and self.issued_by else []
        record_event(
            Kind.TOKEN,
            event,
            [("user", name) for name in (self.user.username, *maker)]
            + [("endpoint", name) for name in endpoints],
            local_user=local,
            token=str(self),
            targets=f"{self.user.username}: {', '.join(endpoints)}",
            details={"owner": self.user.username, "endpoints": endpoints},
            **(request_audit_fields(request) if request else {}) | {"user": by},
        )
