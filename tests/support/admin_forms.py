"""Fills in an admin page as a browser would: from the values that the page itself holds."""

import html
import re
from html.parser import HTMLParser

from django.urls import reverse


class _Controls(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.values, self._open = {}, None
        self.feed(page[re.search(r'method="post" id="\w+_form"', page).start() :])

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name, kind = attributes.get("name", ""), attributes.get("type")
        if tag in ("textarea", "select"):
            self._open = (tag, name)
            self.values[name] = [] if "multiple" in attributes else ""
        elif tag == "option" and "selected" in attributes:
            name, value = self._open[1], attributes["value"]
            chosen = self.values[name]
            self.values[name] = [*chosen, value] if isinstance(chosen, list) else value
        elif tag == "input" and kind == "checkbox":
            if "checked" in attributes and "disabled" not in attributes:
                self.values.setdefault(name, []).append(attributes.get("value", "on"))
        elif tag == "input" and kind not in ("submit", "file"):
            self.values[name] = attributes.get("value") or ""

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = re.sub(r"\r?\n", "\r\n", text.removeprefix("\n"))

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self._open = None


def admin_url(row, page="change"):
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_{page}", args=[row.pk])


class OpenForm:
    """A page that is open in a browser. After a refused save, it is the page that came back."""

    def __init__(self, client, url):
        self.client, self.url = client, url
        self.response = client.get(url)

    @classmethod
    def of(cls, client, row):
        return cls(client, admin_url(row))

    @property
    def values(self):
        return _Controls(self.response.text).values

    @property
    def text(self):
        return html.unescape(self.response.text)

    def save(self, add=None, **changes):
        """`add` holds a new row for each inline. Returns the page's errors."""
        values = self.values
        for inline, row in (add or {}).items():
            number = values[f"{inline}-TOTAL_FORMS"]
            values[f"{inline}-TOTAL_FORMS"] = int(number) + 1
            blank = f"{inline}-__prefix__-"
            defaults = {k.removeprefix(blank): v for k, v in values.items() if k.startswith(blank)}
            values |= {f"{inline}-{number}-{k}": v for k, v in (defaults | row).items()}
        self.response = self.client.post(self.url, values | changes, follow=True)
        assert self.response.status_code == 200
        lists = re.findall(r'<ul class="errorlist.*?</ul>', self.response.text, re.DOTALL)
        errors = [html.unescape(text) for text in re.findall(r"<li>(.*?)</li>", "".join(lists))]
        assert errors or self.response.redirect_chain
        return errors


def edit(client, row, **changes):
    assert OpenForm.of(client, row).save(**changes) == []
