from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html


class ManagedByFileAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """For a model with `config_file`. A row that came from a file is read-only, and says so."""

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not _file_of(obj) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not _file_of(obj) and super().has_delete_permission(request, obj)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if not _file_of(obj):
            return fieldsets
        notice = format_html(
            "Managed by <code>{}</code>. To change it, edit that file and restart.", obj.config_file
        )
        return [("From a config file", {"fields": [], "description": notice}), *fieldsets]

    @admin.display(description="managed by", ordering="config_file")
    def managed_by(self, obj: Any) -> str:
        return _file_of(obj) or "the admin"


def _file_of(obj: Any) -> str:
    return obj.config_file if obj else ""
