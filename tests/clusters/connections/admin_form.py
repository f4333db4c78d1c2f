"""Fills in the cluster page as a browser would: from the values that the page itself holds."""

import html
import re
from html.parser import HTMLParser

from django.test import Client
from django.urls import reverse


class _Controls(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.values, self._open = {}, None
        self.feed(page[page.index('id="cluster_form"') :])

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name, kind = attributes.get("name", ""), attributes.get("type")
        if tag in ("textarea", "select"):
            self._open = (tag, name)
            self.values[name] = ""
        elif tag == "option" and "selected" in attributes:
            self.values[self._open[1]] = attributes["value"]
        elif tag == "input" and kind == "checkbox" and "checked" in attributes:
            self.values[name] = "on"
        elif tag == "input" and kind not in ("checkbox", "submit", "file"):
            self.values[name] = attributes.get("value") or ""

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = text.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self._open = None


class ClusterPage:
    def __init__(self, user):
        self.client = Client()
        self.client.force_login(user)

    def url(self, cluster=None):
        if cluster:
            return reverse("admin:clusters_cluster_change", args=[cluster.pk])
        return reverse("admin:clusters_cluster_add")

    def save(self, cluster=None, add=None, **changes):
        """`add` holds a new row for each inline. Returns the page's errors."""
        values = _Controls(self.client.get(self.url(cluster)).text).values
        for inline, row in (add or {}).items():
            number = values[f"{inline}-TOTAL_FORMS"]
            values[f"{inline}-TOTAL_FORMS"] = int(number) + 1
            blank = f"{inline}-__prefix__-"
            defaults = {k.removeprefix(blank): v for k, v in values.items() if k.startswith(blank)}
            values |= {f"{inline}-{number}-{k}": v for k, v in (defaults | row).items()}
        self.response = self.client.post(self.url(cluster), values | changes, follow=True)
        assert self.response.status_code == 200
        lists = re.findall(r'<ul class="errorlist.*?</ul>', self.response.text, re.DOTALL)
        errors = [html.unescape(text) for text in re.findall(r"<li>(.*?)</li>", "".join(lists))]
        assert errors or self.response.redirect_chain
        return errors

    @property
    def text(self):
        return html.unescape(self.response.text)
