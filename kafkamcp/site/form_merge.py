"""Lays what one person changed in a form over what another has saved since it was opened.

Everything here is as a browser sends it: a list of values for each input's name.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from django import forms

Inputs = dict[str, list[Any]]
Digests = dict[str, list[str]]


@dataclass
class FormMerge:
    # The inputs as they were first shown, by `_key` of their form.
    opened: Mapping[str, Digests]
    sent: Inputs
    # The labels of the fields that both people changed. They hold the sender's value.
    clashes: list[str] = field(default_factory=list)

    def onto(self, form: Any, formsets: Iterable[Any]) -> Inputs:
        """What to send to these unbound forms to get both people's changes."""
        merged = self._fields(form, self.sent)
        for formset in formsets:
            prefix, rows = formset.prefix, list(self._rows(formset))
            merged = {
                name: one for name, one in merged.items() if not name.startswith(f"{prefix}-")
            }
            merged[f"{prefix}-TOTAL_FORMS"] = [str(len(rows))]
            merged[f"{prefix}-INITIAL_FORMS"] = [str(len(formset.initial_forms))]
            for index, row in enumerate(rows):
                merged |= {f"{prefix}-{index}-{name}": values for name, values in row.items()}
        return {name: values for name, values in merged.items() if values}

    def _rows(self, formset: Any) -> Iterator[Inputs]:
        """Rows are matched by primary key, since the other person's may have moved them."""
        pk, sent = formset.model._meta.pk.name, self._sent_rows(formset.prefix)
        for form in formset.initial_forms:
            row = next((row for row in sent if row.get(pk) == [str(form.instance.pk)]), None)
            yield self._fields(form, row) if row else _shown(form)
            sent = [other for other in sent if other is not row]
        for row in sent:
            opened = self.opened.get(_key(formset.model, row.get(pk, [""])[0]))
            if opened is None:
                yield row
            elif "DELETE" not in row and _digests(row) != opened:
                self.clashes.append(f"A {formset.model._meta.verbose_name} that they deleted")
                yield row | {pk: []}

    def _sent_rows(self, prefix: str) -> list[Inputs]:
        rows: dict[str, Inputs] = {}
        for full_name, values in self.sent.items():
            index, _, name = full_name.removeprefix(f"{prefix}-").partition("-")
            if full_name.startswith(f"{prefix}-") and index.isdecimal():
                rows.setdefault(index, {})[name] = values
        return list(rows.values())

    def _fields(self, form: Any, sent: Inputs) -> Inputs:
        opened, merged = self.opened.get(_key(type(form.instance), form.instance.pk), {}), {**sent}
        for bound in form:
            for name, theirs in _inputs(bound).items():
                mine, before = sent.get(name, []), opened.get(name, [])
                if isinstance(
                    bound.field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField
                ):
                    merged[name] = [
                        value
                        for value in dict.fromkeys(mine + theirs)
                        if (value in mine and value in theirs) or _digest([value])[0] not in before
                    ]
                elif _digest(mine) == before:
                    merged[name] = theirs
                elif _digest(theirs) not in (before, _digest(mine)):
                    self.clashes.append(f"{bound.label} of {form.instance}")
        return merged


def digests_of(form: Any, formsets: Iterable[Any]) -> dict[str, Digests]:
    """Enough of these unbound forms to tell later which inputs were changed."""
    rows = [row for formset in formsets for row in formset.initial_forms]
    return {
        _key(type(one.instance), one.instance.pk): _digests(_shown(one)) for one in [form, *rows]
    }


def _key(model: Any, pk: object) -> str:
    return f"{model._meta.label} {pk}"


def _shown(form: Any) -> Inputs:
    return {name: values for bound in form for name, values in _inputs(bound).items()}


def _inputs(bound: forms.BoundField) -> Inputs:
    """What a browser sends for a field that nobody touches."""
    widget: Any = bound.field.widget
    value = bound.value()
    if bound.field.disabled:
        return {}
    if isinstance(widget, forms.CheckboxInput):
        return {bound.name: ["on"] if value else []}
    parts: Any = [("", widget, value)]
    if hasattr(widget, "widgets_names"):
        parts = zip(widget.widgets_names, widget.widgets, widget.decompress(value), strict=True)
    # The admin wraps a relation's widget to add its buttons.
    texts = {end: getattr(one, "widget", one).format_value(part) for end, one, part in parts}
    return {
        bound.name + end: [text] if isinstance(text, str) else list(text or [])
        for end, text in texts.items()
    }


def _digests(inputs: Inputs) -> Digests:
    return {name: digest for name, values in inputs.items() if (digest := _digest(values))}


def _digest(values: Iterable[Any]) -> list[str]:
    """Browsers send CRLF, and Django strips text."""
    texts = (str(value).replace("\r\n", "\n").strip() for value in values)
    return [sha256(text.encode()).hexdigest()[:16] for text in texts if text]
