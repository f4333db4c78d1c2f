"""The only code that deletes audit records."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from audit.models import AuditRecord, Kind
from audit.recorder import record_event

# Small, so that a call waiting to be recorded never waits long for the table.
ROWS_PER_DELETE = 500
PRUNED = "audit records pruned"


def prune() -> int:
    """Delete the records that are past the retention setting, and say how many."""
    days = settings.AUDIT_RETENTION_DAYS
    if not days:
        return 0
    # Whole days, so that pruning happens, and is itself recorded, once a day.
    today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    cutoff = today - timedelta(days=min(days, today.toordinal() - 1))
    expired = AuditRecord.objects.filter(time__lt=cutoff).order_by("time")
    count = 0
    while batch := list(expired.values_list("pk", flat=True)[:ROWS_PER_DELETE]):
        _, deleted = AuditRecord.objects.filter(pk__in=batch).only("pk").delete()
        count += deleted.get(AuditRecord._meta.label, 0)
    if count:
        record_event(Kind.CONFIG, PRUNED, targets=f"{count} from before {cutoff:%Y-%m-%d}")
    return count
