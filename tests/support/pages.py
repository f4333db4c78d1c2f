"""Every URL of the application, for the sweep of roles and for the benchmark."""

import re

from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

# Parts of Django's admin that lead nowhere here, or that would end the visit.
UNUSED = (
    r"admin/(r/|autocomplete/|logout/|%\(url\)s)|admin/scans/\w+/add/|admin/scans/job/.*/delete/"
)


def page_templates():
    """Such as `audit/%(pk)s/`."""
    return sorted({text for text in _templates(get_resolver()) if not re.match(UNUSED, text)})


def filled(template, values):
    """`values` holds what goes into the placeholders of the URLs that begin with each key."""
    value = next((value for start, value in values.items() if template.startswith(start)), None)
    names = re.findall(r"%\((\w+)\)s", template)
    path = "/" + template % (value if isinstance(value, dict) else dict.fromkeys(names, value))
    return path + values["lag query"] if template.startswith("lag/") else path


def _templates(resolver, prefix=""):
    for pattern in resolver.url_patterns:
        for text, _ in normalize(pattern.pattern.regex.pattern):
            if isinstance(pattern, URLResolver):
                yield from _templates(pattern, prefix + text)
            else:
                yield prefix + text
