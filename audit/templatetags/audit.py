from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils.html import format_html
from django.utils.text import capfirst

from audit.models import AuditRecord, Kind, Outcome

register = template.Library()

BADGES = {
    Outcome.OK: ("", "OK"),
    Outcome.PARTIAL: ("warn", "Partly failed"),
    Outcome.FAILED: ("bad", "Failed"),
    Outcome.TOOL_ERROR: ("bad", "Tool error"),
    Outcome.ERROR: ("bad", "Error"),
    Outcome.DENIED: ("bad", "Denied"),
    Outcome.PENDING_APPROVAL: ("info", "Sent for approval"),
    Outcome.STARTED: ("warn", "End unknown"),
}


@register.filter
def outcome_badge(record: AuditRecord) -> str:
    if record.outcome == Outcome.OK and record.kind != Kind.CALL:
        return ""
    tone, label = BADGES[Outcome(record.outcome)]
    if record.outcome == Outcome.OK and record.writes:
        if not record.confirm:
            label = "Preview"
        elif record.details.get("applied") == 0:
            label = "No change"
        else:
            tone, label = "good", "Applied"
    return format_html('<span class="badge {}">{}</span>', tone, label)


@register.simple_tag
def narrowed(query: Mapping[str, str], **filters: str) -> str:
    """The query string with more filters."""
    return "?" + urlencode({**(query or {}), **filters})


@register.filter
def plain(value: Any) -> str:
    """A stored detail in words."""
    match value:
        case bool():
            return "yes" if value else "no"
        case None | [] | "":
            return "none"
        case {"before": dict(before), "after": dict(after), **rest} if not rest:
            return "\n".join(
                f"{name}: {plain(before.get(name))} → {plain(after.get(name))}"
                for name in before | after
            )
        case {"before": before, "after": after, **rest} if not rest:
            return f"{plain(before)} → {plain(after)}"
        case dict():
            return ", ".join(f"{name}: {plain(entry)}" for name, entry in value.items()) or "none"
        case [dict(), *_]:
            return "\n".join(map(plain, value))
        case list():
            return ", ".join(map(plain, value))
    return str(value)


@register.filter
def pairs(mapping: Mapping[str, Any]) -> list[tuple[str | None, Any]]:
    """`mapping.items` in a template would find a key of that name first."""
    return [
        (capfirst(name.replace("_", " ")) if name.isidentifier() else name, value)
        for name, value in mapping.items()
    ]


@register.filter
def milliseconds(duration: float) -> str:
    return f"{duration:.0f} ms" if duration < 1000 else f"{duration / 1000:.1f} s"


@register.filter
def url_time(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat().removesuffix(":00")
