"""A scope as a table of text boxes, one pattern a line."""

from itertools import product
from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.urls import reverse

from clusters.scoped.rules import LISTS, SECTIONS, ScopeConfig, ScopeError, clean_scope
from endpoints.models import Endpoint

BOXES = list(product(SECTIONS, LISTS))


def scope_table(endpoint: Endpoint) -> str:
    """For an endpoint that cannot be changed."""
    url = reverse("admin:endpoints_scope_preview", args=[endpoint.pk])
    return _table(ScopeWidget().decompress(endpoint.scope), url)


def _table(texts: list[str], preview_url: str, field_name: str = "") -> str:
    boxes = [
        {"section": section, "list": name, "text": text or ""}
        for (section, name), text in zip(BOXES, texts, strict=True)
    ]
    context = {"boxes": boxes, "lists": LISTS, "field_name": field_name, "preview_url": preview_url}
    return render_to_string("admin/endpoints/endpoint/scope.html", context)


class ScopeWidget(forms.MultiWidget):
    def __init__(self) -> None:
        super().__init__({f"{section}_{name}": forms.Textarea for section, name in BOXES})

    def decompress(self, value: ScopeConfig | None) -> list[str]:
        return ["\n".join((value or {}).get(section, {}).get(name, ())) for section, name in BOXES]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        texts = value if isinstance(value, list) else self.decompress(value)
        return _table(texts, reverse("admin:endpoints_scope_preview"), name)


class ScopeField(forms.Field):
    widget = ScopeWidget

    def to_python(self, value: Any) -> ScopeConfig | None:
        scope: ScopeConfig = {}
        for (section, name), text in zip(BOXES, value, strict=True):
            lines = (text or "").removeprefix("\ufeff").splitlines()
            if patterns := [line for line in lines if line.strip()]:
                scope.setdefault(section, {})[name] = patterns
        try:
            return clean_scope(scope) if scope else None
        except ScopeError as error:
            raise forms.ValidationError(str(error)) from None


class ScopeForm(forms.Form):
    """The box keeps the removal of the last pattern from opening the whole cluster."""

    scoped = forms.BooleanField(
        label="Limit to a scope",
        required=False,
        help_text="Without a scope, agents can use the whole cluster.",
    )
    patterns = ScopeField(required=False)

    def clean(self) -> dict[str, Any]:
        chosen = self.cleaned_data
        if "patterns" not in self.errors and chosen.get("scoped") != bool(chosen.get("patterns")):
            self.add_error(
                "scoped",
                "The scope is empty. Name what may be read or written, or untick this box to "
                "allow everything."
                if chosen.get("scoped")
                else "The patterns apply only if this box is ticked. Tick it, or delete them to "
                "allow everything.",
            )
        return super().clean() or chosen
