"""A topic's schema, pasted or uploaded."""

import io
import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from clusters.admin.fields import LinesField, UploadsField, lines_widget
from clusters.codecs.formats import TOPIC_FORMATS
from clusters.codecs.protobuf.imports import imported_paths

UNNAMED = "schema"

_FILE_HEADING = re.compile(r"^// file: *(\S.*?) *\n", re.MULTILINE)


class SourcesField(LinesField):
    """Several files in one text area, each under a `// file: PATH` line."""

    widget = lines_widget(10)

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if len(value) == 1:
            return next(iter(value.values()))
        return "\n".join(f"// file: {name}\n{text.strip()}\n" for name, text in value.items())

    def to_python(self, value: Any) -> dict[str, str]:
        first, *rest = _FILE_HEADING.split((value or "").replace("\r\n", "\n"))
        files = [(UNNAMED, first), *zip(rest[::2], rest[1::2], strict=True)]
        named = [(name, text.strip()) for name, text in files if text.strip()]
        if len(dict(named)) < len(named):
            raise ValidationError("Two files are under the same // file: line.")
        return dict(named)


class FormatSelect(forms.Select):
    """Says what schema each format takes, so that the style sheet can hide the other fields."""

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"]["data-schema"] = _schema_kind(value) or False
        return option


class TopicFormatForm(forms.ModelForm):  # type: ignore[type-arg]
    sources = SourcesField(
        label="Schema",
        required=False,
        help_text="An Avro schema, or .proto text. Begin each imported file with // file: PATH",
    )
    schema_files = UploadsField(
        label="Or upload", required=False, help_text="An .avsc file, or all the .proto files."
    )
    descriptor_file = UploadsField(
        label="Or a descriptor set",
        required=False,
        help_text="From protoc --include_imports --descriptor_set_out.",
    )

    class Meta:
        widgets = {"format": FormatSelect}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if size := len(self.instance.descriptor_set):
            self.fields["descriptor_file"].help_text = f"One of {size:,} bytes is stored."

    def clean_sources(self) -> Any:
        # A file's own `// file:` comment would otherwise rename it on the way through the page.
        edited = "sources" in self.changed_data
        return self.cleaned_data["sources"] if edited else self.instance.sources

    def clean_schema_files(self) -> dict[str, str]:
        texts = {}
        for name, content in self.cleaned_data["schema_files"].items():
            try:
                texts[name] = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
            except UnicodeDecodeError:
                raise ValidationError(f"{name} is not UTF-8 text.") from None
        return _named_as_imported(texts)

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        files, descriptors = data.get("schema_files"), data.get("descriptor_file")
        if files and descriptors:
            raise ValidationError("Upload either schema files or a descriptor set.")
        if files or descriptors:
            data["sources"] = files or {}
        # The page hides what a format does not use, so nobody could empty it.
        schema = _schema_kind(data.get("format"))
        if not schema:
            data["sources"] = {}
        if schema != "proto":
            data["message_type"], self.instance.descriptor_set = "", b""
        elif descriptors or data.get("sources"):
            # Descriptor sets that follow each other are one descriptor set.
            self.instance.descriptor_set = b"".join((descriptors or {}).values())

    def _post_clean(self) -> None:
        # The model would report a schema that failed to upload as missing, and would
        # compile every untouched one again.
        if not self.errors and self.has_changed():
            super()._post_clean()  # type: ignore[misc]


def _schema_kind(format_name: Any) -> str:
    return TOPIC_FORMATS[format_name].schema if format_name in TOPIC_FORMATS else ""


def _named_as_imported(files: Mapping[str, str]) -> dict[str, str]:
    """A browser sends only `money.proto` for the file that is imported as `shop/money.proto`."""
    imported = {path for text in files.values() for path in imported_paths(text)}
    paths = {path.rpartition("/")[2]: path for path in imported if not path.startswith("google/")}
    return {paths.get(name, name): text for name, text in files.items()}
