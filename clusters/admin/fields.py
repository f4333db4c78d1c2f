"""Form fields for secrets, lists and uploads."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile

from clusters.codecs.formats import MAX_SCHEMA_BYTES
from clusters.references import is_reference
from clusters.secrets import Secret, UnreadableSecret

REMOVE = object()


def lines_widget(rows: int = 2) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "code", "spellcheck": "false"})


class SecretInput(forms.Widget):
    """Says that a secret is stored, and never sends it or a typed one back to the browser."""

    template_name = "clusters/secret_input.html"
    stored = Secret()
    multiline = False

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        context = super().get_context(name, None, attrs)
        return context | {
            "note": self._note(),
            "multiline": self.multiline,
            # There is a value only when the form comes back with errors.
            "removed": value is REMOVE,
            "lost": isinstance(value, str),
        }

    def format_value(self, value: Any) -> None:
        return None

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        return data.get(name) or (REMOVE if f"{name}-remove" in data else None)

    def _note(self) -> str:
        try:
            text = self.stored.reveal()
        except UnreadableSecret:
            return "Encrypted with a key that this server lacks. Enter it again."
        if not text:
            return ""
        return f"{f'Read from {text}' if is_reference(text) else 'Stored'}. Leave empty to keep it."


class SecretFormField(forms.Field):
    """Cleans to a `Secret`: what was typed, an empty one if removed, else the stored one."""

    widget: SecretInput = SecretInput  # type: ignore[assignment]

    def to_python(self, value: Any) -> Secret:
        if value is None:
            return self.widget.stored
        return Secret() if value is REMOVE else Secret.of(value)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return data is not None


class TextField(forms.CharField):
    """Browsers send CRLF, which would make every untouched text area count as changed."""

    widget = lines_widget(3)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class LinesField(forms.Field):
    widget = lines_widget()

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        try:
            return bool(self.to_python(data) != self.to_python(self.prepare_value(initial)))
        except ValidationError:
            return True


class PairsField(LinesField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map("=".join, value.items())) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> dict[str, str]:
        pairs = [line.partition("=") for line in super().to_python(value)]
        if not all(equals for _, equals, _ in pairs):
            raise ValidationError("Write each line as name=value.")
        return {name.strip(): text.strip() for name, _, text in pairs}


class _ManyFilesInput(forms.FileInput):
    template_name = "clusters/files_input.html"
    allow_multiple_selected = True

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return super().get_context(name, value, attrs) | {"lost": bool(value)}


class UploadsField(forms.Field):
    """Cleans to the content of each file, by its name."""

    widget = _ManyFilesInput

    def to_python(self, value: "list[UploadedFile[bytes]] | None") -> dict[str, bytes]:
        uploads = value or []
        if sum(upload.size or 0 for upload in uploads) > MAX_SCHEMA_BYTES:
            raise ValidationError(f"The upload is over the limit of {MAX_SCHEMA_BYTES:,} bytes.")
        if len({upload.name for upload in uploads}) < len(uploads):
            raise ValidationError("Two files have the same name. Upload a descriptor set instead.")
        return {upload.name or "": upload.read() for upload in uploads}

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)
