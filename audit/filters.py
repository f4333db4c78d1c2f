"""The filters of the audit page, as they are written in its URL."""

from datetime import UTC, datetime
from typing import Any, cast

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from audit.models import AuditRecord, Kind, Outcome
from audit.search import FILTER_FIELDS, AuditSearch, PageCursor

URL_TIME = "%Y-%m-%dT%H:%M"
BOOLEAN_WORDS = {
    **dict.fromkeys(["on", "true", "yes", "1"], True),
    **dict.fromkeys(["off", "false", "no", "0", ""], False),
}


class IsoDateTimeInput(forms.DateTimeInput):
    input_type = "datetime-local"

    def format_value(self, value: Any) -> str | None:
        """The browser's input drops a value in any other form than its own."""
        try:
            moment = IsoDateTimeField().clean(value)
        except ValidationError:
            return None
        return format(moment, URL_TIME + (":%S" if moment.second else "")) if moment else None


class IsoDateTimeField(forms.DateTimeField):
    widget = IsoDateTimeInput
    default_error_messages = {"invalid": "Write a time such as 2027-01-31T14:00."}

    def __init__(self, **options: Any) -> None:
        # Only ISO 8601: 01/02/2027 means different days to different people.
        super().__init__(required=False, input_formats=[], **options)

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and not 1970 <= moment.year < 3000:
            raise ValidationError(self.error_messages["invalid"])
        return moment and moment.astimezone(UTC)


class StrictCheckboxInput(forms.CheckboxInput):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        """Django's own reads any text but "false" as ticked."""
        text = data.get(name, "")
        return BOOLEAN_WORDS.get(text.strip().lower(), text)


class StrictBooleanField(forms.BooleanField):
    widget = StrictCheckboxInput(check_test=lambda value: value is True)

    def to_python(self, value: Any) -> bool:
        if not isinstance(value, bool):
            raise ValidationError("Write on or off.")
        return value


def _name(label: str, suggestions: str = "", *, strip: bool = True) -> forms.CharField:
    attributes = {"list": suggestions or False, "autocomplete": "off", "spellcheck": "false"}
    return forms.CharField(
        label=label, required=False, strip=strip, widget=forms.TextInput(attributes)
    )


class FilterForm(forms.Form):
    since = IsoDateTimeField(label="From (UTC)")
    until = IsoDateTimeField(label="Before (UTC)")
    user = _name("Person")
    tool = _name("Tool or event", "tools")
    topic = _name("Topic")
    # Kafka allows spaces around a group's id.
    group = _name("Group", strip=False)
    endpoint = _name("Endpoint", "endpoints")
    cluster = _name("Cluster", "clusters")
    outcome = forms.ChoiceField(choices=[("", "Any"), *Outcome.choices], required=False)
    kind = forms.ChoiceField(choices=[("", "Any"), *Kind.choices], required=False)
    session = _name("Session")
    writes = StrictBooleanField(label="Writes only", required=False)
    # Where the previous page ended: a record's id.
    before = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def clean_before(self) -> PageCursor | None:
        if (last := self.cleaned_data["before"]) is None:
            return None
        position = AuditRecord.objects.filter(pk=last).values_list("time", "id").first()
        if position is None:
            raise ValidationError("The record that this page follows no longer exists.")
        return PageCursor(*position)

    def clean(self) -> dict[str, Any]:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until <= since:
            self.add_error("until", "This must be later than From.")
        # A misspelt filter would otherwise pass for one that matched everything.
        if unknown := sorted(self.data.keys() - self.fields.keys()):
            known = ", ".join(field.name for field in self.visible_fields())
            self.add_error(None, f"There is no filter {unknown[0]!r}. The filters are {known}.")
        # Django would use only the last.
        for name in self.fields:
            if len(set(cast(QueryDict, self.data).getlist(name))) > 1:
                self.add_error(None, f"The filter {name!r} is given twice. It takes one value.")
        return self.cleaned_data

    def search(self) -> AuditSearch:
        chosen = self.cleaned_data
        filters = {name: value for name, value in chosen.items() if name in FILTER_FIELDS and value}
        return AuditSearch(filters, chosen["since"], chosen["until"])

    def in_use(self) -> dict[str, str]:
        """The query of the first page."""
        return {
            field.name: self.data[field.name]
            for field in self.visible_fields()
            if field.errors or self.cleaned_data[field.name]
        }
