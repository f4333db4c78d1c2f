from django import template

from clusters.lag.observations import REBALANCING
from clusters.wording import duration_text

register = template.Library()

UNKNOWN = "\N{EN DASH}"
_TONES = {
    **{"OK": "good", "INFO": "info", "WARNING": "warn", "CRITICAL": "bad"},
    **{"stable": "good", "empty": "warn", "not_ready": "warn"},
    **dict.fromkeys(REBALANCING, "info"),
}


@register.filter
def tone(state_or_severity: str) -> str:
    return _TONES.get(state_or_severity, "")


@register.filter
def figure(number: float | None, layout: str = ",") -> str:
    return UNKNOWN if number is None else format(number, layout)


@register.filter
def duration(seconds: float | None) -> str:
    return UNKNOWN if seconds is None or seconds < 0 else duration_text(seconds)
