"""Users and groups. Whoever can edit them can take any role, so only a superuser can."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from endpoints.models import Endpoint

admin.site.unregister([User, Group])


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
    pass


class PeopleAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_add_permission = has_delete_permission = has_change_permission

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if isinstance(form, GrantsForm):
            form.instance.granted_endpoints.set(form.cleaned_data["granted_endpoints"])

    def recorded_facts(self, row: User | Group) -> dict[str, Any]:
        return {"granted_endpoints": [endpoint.name for endpoint in row.granted_endpoints.all()]}


@admin.register(User)
class UserAdmin(PeopleAdmin, auth_admin.UserAdmin):  # type: ignore[type-arg]
    form = UserForm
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

    def roles(self, user: User) -> str:
        groups = [group.name for group in user.groups.all()]
        return ", ".join(["Superuser", *groups] if user.is_superuser else groups)


@admin.register(Group)
class GroupAdmin(PeopleAdmin, auth_admin.GroupAdmin):
    form = GrantsForm
    fields = ["name", "granted_endpoints", "permissions"]
