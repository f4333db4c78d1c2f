"""Records what is added, changed and deleted in the admin."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.contrib.admin import ModelAdmin
from django.contrib.admin.utils import NestedObjects
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Field, Model
from django.http import HttpRequest

from audit.models import Kind
from audit.recorder import Subjects, record_event
from audit.view_helpers import request_audit_fields

if TYPE_CHECKING:
    Admin = ModelAdmin[Any]
else:
    Admin = object

# Fields of our own say so with `secret = True`.
SECRET_NAMES = {"password"}
# The kinds of subject, each with the field that names a row of that kind.
NAME_FIELDS = {"endpoint": "name", "cluster": "name", "user": "username", "topic": "topic"}
Snapshot = dict[str, Any]


@dataclass(frozen=True)
class SecretValue:
    """Can be compared, but is never written down."""

    value: Any


class AuditedAdminMixin(Admin):
    """Compares a row as it was read with the row, its links and its inlines once saved.

    An admin whose form saves anything else describes that in a method `recorded_facts(row)`.
    One whose changes reach other endpoints or users names them, for the audit filters, in a method
    `recorded_subjects(row, before, after)`.
    """

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if row and request.method == "POST":
            self._before(request, row)
        return row

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            self._before(request, obj)
        super().save_model(request, obj, form, change)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._record(request, obj, "added", {}, self.snapshot(obj))
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._record(request, obj, "changed", self._before(request, obj), self.snapshot(obj))
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        collector: Any = NestedObjects(DEFAULT_DB_ALIAS)
        collector.collect(queryset)
        for model, rows in collector.model_objs.items():
            if self.admin_site.is_registered(model):
                its_admin: Any = self.admin_site.get_model_admin(model)
                for row in rows:
                    its_admin._record(request, row, "deleted", its_admin.snapshot(row), {})
        return super().log_deletions(request, queryset)

    def _record(
        self, request: HttpRequest, row: Model, verb: str, before: Snapshot, after: Snapshot
    ) -> None:
        if not (changes := differences(before, after)):
            return
        owners = _owners(row, after or before)
        # After a rename or a move, the record is found under the old name too.
        subjects: Subjects = {*_owners(row, before).items(), *owners.items()}
        if more := getattr(self, "recorded_subjects", None):
            subjects = [*subjects, *more(row, before, after)]
        changed = ", ".join(change["field"] for change in changes)
        record_event(
            Kind.CONFIG,
            f"{row._meta.verbose_name} {verb}",
            subjects,
            endpoint=owners.get("endpoint", ""),
            cluster=owners.get("cluster", ""),
            targets=f"{row}: {changed}" if verb == "changed" else str(row),
            details={"changes": changes},
            **request_audit_fields(request),
        )

    def _before(self, request: HttpRequest, row: Model) -> Snapshot:
        """The row as this request first saw it."""
        seen: dict[Model, Snapshot] = vars(request).setdefault("rows_before", {})
        if row not in seen:
            seen[row] = self.snapshot(row)
        return seen[row]

    def snapshot(self, row: Model) -> Snapshot:
        stored = type(row)._default_manager.get(pk=row.pk)
        snapshot = fields_of(stored)
        if more := getattr(self, "recorded_facts", None):
            snapshot |= {name: value for name, value in more(stored).items() if value}
        children = {inline.model for inline in self.inlines}
        for relation in stored._meta.related_objects:
            if relation.related_model in children:
                child_model: Any = relation.related_model
                for child in child_model._default_manager.filter(**{relation.field.name: stored}):
                    label = f"{child._meta.verbose_name} {child.pk}"
                    fields = fields_of(child, exclude=relation.field)
                    snapshot |= {f"{label}: {name}": value for name, value in fields.items()}
        return snapshot


def differences(before: Snapshot, after: Snapshot) -> list[dict[str, Any]]:
    changes: list[dict[str, Any]] = []
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if isinstance(old or new, SecretValue) and old != new:
            changes.append({"field": name, "secret": True})
        elif old != new:
            changes.append({"field": name, "before": old, "after": new})
    return changes


def added_or_removed(field: str, before: Snapshot, after: Snapshot) -> set[str]:
    return {*before.get(field, ())} ^ {*after.get(field, ())}


def subjects_of_kind(kind: str, names: Iterable[str]) -> list[tuple[str, str]]:
    return [(kind, name) for name in names]


def fields_of(row: Model, exclude: Any = None) -> Snapshot:
    fields: Iterable[Field[Any, Any]] = [*row._meta.concrete_fields, *row._meta.many_to_many]
    return {
        field.name: value
        for field in fields
        if field.editable and not field.primary_key and field is not exclude
        if (value := _value(row, field)) not in (None, "", [])
    }


def _value(row: Model, field: "Field[Any, Any]") -> Any:
    value = getattr(row, field.name)
    if field.name in SECRET_NAMES or getattr(field, "secret", False):
        return SecretValue(value) if value else None
    if field.many_to_many:
        return sorted(map(str, value.all()))
    return value if isinstance(value, bool | int | list | dict | None) else str(value)


def _owners(row: Model, snapshot: Snapshot) -> dict[str, str]:
    """The endpoint, cluster, user and topic that a row is or belongs to."""
    fields = {
        kind: own_name if row._meta.model_name == kind else kind
        for kind, own_name in NAME_FIELDS.items()
    }
    return {kind: snapshot[field] for kind, field in fields.items() if field in snapshot}
