"""Users and groups. Whoever can edit them can take any role, so only a superuser can."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminPasswordChangeForm, UserChangeForm
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from audit.changes import Snapshot, added_or_removed, subjects_of_kind
from audit.recorder import Subjects
from endpoints.models import Endpoint
from kafkamcp.roles import ROLES
from kafkamcp.site.edit_conflicts import lock_admin

admin.site.unregister([User, Group])


def check_superuser_remains(leaving: Iterable[User]) -> None:
    active = set(User.objects.filter(is_superuser=True, is_active=True))
    if active and active <= set(leaving):
        raise ValidationError(
            "That would leave no active superuser to manage people. Make another one first."
        )


class GrantsForm(forms.ModelForm):  # type: ignore[type-arg]
    """Grants seen from the person's side, which also reaches the endpoints of a config file."""

    granted_endpoints = forms.ModelMultipleChoiceField(
        Endpoint.objects.all(),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="They can create their own tokens for these.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["granted_endpoints"] = list(self.instance.granted_endpoints.all())


class UserForm(GrantsForm, UserChangeForm):  # type: ignore[type-arg]
    def clean(self) -> Any:
        if not (self.cleaned_data.get("is_superuser") and self.cleaned_data.get("is_active")):
            check_superuser_remains([self.instance])
        return super().clean()


class PasswordForm(AdminPasswordChangeForm):  # type: ignore[type-arg]
    def clean_usable_password(self) -> Any:
        if (usable := self.cleaned_data["usable_password"]) == "false":
            check_superuser_remains([self.user])
        return usable


class GroupForm(GrantsForm):
    """Each upgrade would bring a built-in group back, by its name and with its permissions."""

    def clean(self) -> Any:
        if role := ROLES.get(name := self.instance.name):
            if "name" in self.changed_data:
                self.add_error("name", f"{name} is built in, so it cannot be renamed.")
            held = self.instance.permissions.filter(role)
            if {*held} - {*self.cleaned_data.get("permissions", held)}:
                self.add_error(
                    "permissions",
                    f"{name} is built in, and keeps its permissions. For fewer, add another group.",
                )
        return super().clean()


def _showing_refusal(view: Callable[..., HttpResponse]) -> Any:
    """Django's deletion pages can only blame a permission or a foreign key."""

    @wraps(view)
    def guarded(self: "SuperuserOnlyAdmin", request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return view(self, request, *args, **kwargs)
        except ValidationError as refusal:
            messages.error(request, f"Nothing was deleted. {refusal.message}")
            return redirect(f"admin:auth_{self.opts.model_name}_changelist")

    return guarded


class SuperuserOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_add_permission = has_delete_permission = has_change_permission

    delete_view = _showing_refusal(admin.ModelAdmin.delete_view)
    changelist_view = _showing_refusal(admin.ModelAdmin.changelist_view)

    def check_deletion(self, rows: Any) -> None:
        raise NotImplementedError

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Both ways of deleting call this first, within their transaction."""
        lock_admin()
        self.check_deletion(objs)
        return super().get_deleted_objects(objs, request)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if isinstance(form, GrantsForm):
            form.instance.granted_endpoints.set(form.cleaned_data["granted_endpoints"])

    def recorded_facts(self, row: User | Group) -> dict[str, Any]:
        return {"granted_endpoints": [endpoint.name for endpoint in row.granted_endpoints.all()]}


@admin.register(User)
class UserAdmin(SuperuserOnlyAdmin, auth_admin.UserAdmin):  # type: ignore[type-arg]
    form = UserForm
    change_password_form = PasswordForm
    list_display = ["username", "email", "roles", "is_active", "last_login"]
    list_filter = ["groups", "is_superuser", "is_active"]
    readonly_fields = ["last_login", "date_joined"]
    filter_horizontal = []
    fieldsets = [
        (None, {"fields": ["username", "password", "is_active"]}),
        ("Roles", {"fields": ["groups", "is_superuser", "granted_endpoints"]}),
        ("About", {"fields": ["first_name", "last_name", "email", "last_login", "date_joined"]}),
    ]
    add_fieldsets = [
        (None, {"fields": ["username", "usable_password", "password1", "password2", "groups"]})
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return db_field.formfield(
            widget=forms.CheckboxSelectMultiple,
            help_text="Operators set up clusters, endpoints and tokens. Approvers decide writes. "
            "Auditors read the audit log. Other groups can be granted endpoints.",
        )

    def check_deletion(self, rows: Iterable[User]) -> None:
        check_superuser_remains(rows)

    def recorded_subjects(self, user: User, before: Snapshot, after: Snapshot) -> Subjects:
        """The endpoints that they gain or lose."""
        reached = Q(name__in=added_or_removed("granted_endpoints", before, after))
        reached |= Q(granted_groups__name__in=added_or_removed("groups", before, after))
        if before.get("is_active") != after.get("is_active"):
            reached |= Q(tokens__user=user) | Q(pk__in=Endpoint.objects.granted_to(user))
        return subjects_of_kind(
            "endpoint", Endpoint.objects.filter(reached).values_list("name", flat=True)
        )

    def roles(self, user: User) -> str:
        groups = [group.name for group in user.groups.all()]
        return ", ".join(["Superuser", *groups] if user.is_superuser else groups)


@admin.register(Group)
class GroupAdmin(SuperuserOnlyAdmin, auth_admin.GroupAdmin):
    form = GroupForm
    fields = ["name", "granted_endpoints", "permissions"]

    def check_deletion(self, rows: Iterable[Group]) -> None:
        for group in rows:
            if group.name in ROLES:
                raise ValidationError(f"{group.name} is built in.")

    def recorded_subjects(self, group: Group, before: Snapshot, after: Snapshot) -> Subjects:
        members = subjects_of_kind("user", group.user_set.values_list("username", flat=True))
        return members + subjects_of_kind(
            "endpoint", added_or_removed("granted_endpoints", before, after)
        )
