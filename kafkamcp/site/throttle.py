"""Limits password guesses. The counts are in the database, so all processes share them.

Names and addresses are hashed into a fixed number of slots, so the table cannot grow.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from ipaddress import IPv6Address, IPv6Network

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac

from kafkamcp.models import LoginCounter

WINDOW = timedelta(minutes=15)
SLOTS = 2**16
# An attacker meets the first limit long before the last, which would lock the owner out too.
PER_NAME_AND_ADDRESS, PER_ADDRESS, PER_NAME = 5, 30, 50


class LoginThrottled(Exception):
    def __init__(self, until: datetime) -> None:
        self.seconds = max(1, round((until - timezone.now()).total_seconds()))


class LoginAttempt:
    """Counted before the password is checked, so that guesses sent at once gain nothing."""

    def __init__(self, name: str, address: str) -> None:
        network = _network(address)
        self._own_slot = _slot(0, f"{network} {name}")
        self._limits = {
            self._own_slot: PER_NAME_AND_ADDRESS,
            _slot(1, network): PER_ADDRESS,
            _slot(2, name): PER_NAME,
        }
        self._counters = LoginCounter.objects.filter(slot__in=self._limits)

    @transaction.atomic
    def begin(self) -> None:
        now = timezone.now()
        LoginCounter.objects.bulk_create(
            [LoginCounter(slot=slot, resets_at=now) for slot in self._limits], ignore_conflicts=True
        )
        locked_until = [
            counter.resets_at
            for counter in self._counters.select_for_update().order_by("slot")
            if counter.resets_at > now and counter.attempts >= self._limits[counter.slot]
        ]
        if locked_until:
            raise LoginThrottled(max(locked_until))
        self._counters.filter(resets_at__lte=now).update(attempts=0, resets_at=now + WINDOW)
        self._counters.update(attempts=F("attempts") + 1)

    def succeed(self) -> None:
        self._counters.filter(slot=self._own_slot).delete()
        # One row at a time, so that this cannot deadlock with the locks of `begin`.
        for slot in self._limits:
            self._counters.filter(slot=slot, attempts__gt=0).update(attempts=F("attempts") - 1)


def _slot(table: int, key: str) -> int:
    """Keyed, so that nobody can look for a name that shares another person's slot."""
    digest = salted_hmac("kafkamcp.login", key, algorithm="sha256").digest()
    return table * SLOTS + int.from_bytes(digest) % SLOTS


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    with suppress(ValueError):
        parsed = IPv6Address(address)
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return address
