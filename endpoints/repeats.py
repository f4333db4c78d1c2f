"""Keeps a retried call from appending the same record twice."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from django.db import DatabaseError
from django.utils import timezone
from django.utils.crypto import salted_hmac

from clusters.errors import Failure, OutcomeUnknown, RequestError
from clusters.wording import duration_text
from endpoints.context import CallContext
from endpoints.models import SentRecord
from tools.arguments import Input
from tools.writes import EarlierWrite, Preview, Previews, RecordInput, WriteResult

logger = logging.getLogger(__name__)

State = SentRecord.State

WINDOW = timedelta(hours=1)
# After this long, the process that was sending a record is taken to have died.
LONGEST_SEND = timedelta(minutes=1)
POLL_SECONDS = 0.1


def item_keys(context: CallContext, items: Sequence[Input], previews: Previews) -> list[str]:
    """Each is the same when the same caller sends the same item again. Empty for a failed item.

    Equal items within one call are meant as separate records, so they are numbered.
    """
    caller = context.caller
    sender = caller.user_id or caller.user or [context.here.endpoint_id, caller.remote_address]
    counts: Counter[str] = Counter()

    def key(item: Input, preview: Preview[Any]) -> str:
        what = preview.fingerprint.hex() or json.dumps(
            [context.here.endpoint_id, item.model_dump(mode="json"), dict(preview.conditions)],
            sort_keys=True,
        )
        counts[what] += 1
        text = json.dumps([sender, context.tool, what, counts[what]])
        return salted_hmac("kafkamcp.repeats", text, algorithm="sha256").hexdigest()

    return [
        key(item, preview) if isinstance(preview, Preview) else ""
        for item, preview in zip(items, previews, strict=True)
    ]


def wants_again(item: Input) -> bool:
    return isinstance(item, RecordInput) and item.again


def mark_sent(items: Sequence[Input], previews: Previews, keys: Sequence[str]) -> Previews:
    """The previews, in which a record that was already sent changes nothing."""
    sent = SentRecord.objects.filter(sent_at__gt=timezone.now() - WINDOW).in_bulk(keys)
    return [
        _as_repeat(preview, sent[key])
        if isinstance(preview, Preview) and key in sent and not wants_again(item)
        else preview
        for item, preview, key in zip(items, previews, keys, strict=True)
    ]


def write_once(
    context: CallContext,
    item: Input,
    preview: Preview[Any],
    key: str,
    write: Callable[[], WriteResult],
) -> WriteResult | Preview[Any]:
    """The result of `write`, or a preview that changes nothing if the record was already sent."""
    if not preview.fingerprint:
        return write()
    if not wants_again(item) and (earlier := _claim(context, key)):
        return _as_repeat(preview, earlier)
    outcome: dict[str, Any] | None = {"state": State.UNKNOWN, "partition": None, "offset": None}
    try:
        result = write()
        facts = result.audit_facts()
        outcome = {name: facts[name] for name in ("partition", "offset")} | {"state": State.WRITTEN}
        return result
    except Failure as failure:
        if not isinstance(failure, OutcomeUnknown):
            outcome = None
        raise
    finally:
        _store_outcome(key, outcome)


def _claim(context: CallContext, key: str) -> SentRecord | None:
    """None if this call is the first. Waits for one that is sending, to keep the items in order."""
    while True:
        now = timezone.now()
        try:
            SentRecord.objects.filter(sent_at__lte=now - WINDOW).delete()
            row, first = SentRecord.objects.get_or_create(key=key, defaults={"sent_at": now})
        except DatabaseError:
            raise RequestError("Not applied: the server's database is unavailable.") from None
        if first:
            return None
        sending = row.state == State.SENDING and now < row.sent_at + LONGEST_SEND
        if not sending or context.cancelled.wait(POLL_SECONDS):
            return row


def _store_outcome(key: str, outcome: dict[str, Any] | None) -> None:
    """None releases the claim. If this fails, a retry is told that the outcome is unknown."""
    try:
        if outcome:
            SentRecord.objects.update_or_create(
                key=key, defaults=outcome | {"sent_at": timezone.now()}
            )
        else:
            SentRecord.objects.filter(key=key, state=State.SENDING).delete()
    except DatabaseError as error:
        logger.error("a write's outcome was not stored", extra={"fields": {"error": str(error)}})


def _as_repeat(preview: Preview[Any], earlier: SentRecord) -> Preview[Any]:
    ago = duration_text((timezone.now() - earlier.sent_at).total_seconds())
    outcome = (
        f"it is at offset {earlier.offset} of partition {earlier.partition}"
        if earlier.state == State.WRITTEN
        else "Kafka has not confirmed it, so look for it with search_messages"
    )
    return preview.as_repeat(
        f"Not written again: you sent the same record {ago} ago, and {outcome}. "
        "To write another, pass again=true.",
        repeat_of=EarlierWrite(
            sent_at=earlier.sent_at, partition=earlier.partition, offset=earlier.offset
        ),
    )
