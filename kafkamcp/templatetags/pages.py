from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django import template
from django.utils import timezone
from django.utils.timesince import timesince

from audit.models import AuditRecord
from clusters.models import Cluster
from endpoints.catalogue import all_tools
from endpoints.models import Endpoint
from kafkamcp.site import home, navigation

register = template.Library()
register.simple_tag(navigation.links, name="navigation_links")
register.simple_tag(home.next_step)


@register.simple_tag
def known_names() -> dict[str, Iterable[str]]:
    """Suggestions for the audit filters, whose own package knows nothing of these."""
    return {
        "tools": all_tools(),
        "endpoints": Endpoint.objects.values_list("name", flat=True),
        "clusters": Cluster.objects.values_list("name", flat=True),
    }


@register.inclusion_tag("site/record_links.html", takes_context=True)
def record_links(context: template.Context, record: AuditRecord) -> dict[str, Any]:
    """From an audit record to the pages of other packages."""
    return {"approval": record.details.get("approval"), "perms": context["perms"]}


@register.filter
def ago(time: datetime) -> str:
    recent = timezone.now() - time < timedelta(minutes=1)
    return "just now" if recent else f"{timesince(time, depth=1)} ago"
