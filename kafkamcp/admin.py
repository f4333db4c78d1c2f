"""Users and groups. Whoever can edit them can take any role, so only a superuser can."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest

admin.site.unregister([User, Group])


class SuperusersOnly:
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_add_permission = has_delete_permission = has_change_permission


@admin.register(User)
class UserAdmin(SuperusersOnly, auth_admin.UserAdmin):  # type: ignore[type-arg]
    list_display = ["username", "email", "roles", "is_active", "last_login"]
    list_filter = ["groups", "is_superuser", "is_active"]
    readonly_fields = ["last_login", "date_joined"]
    filter_horizontal = []
    fieldsets = [
        (None, {"fields": ["username", "password", "is_active"]}),
        ("Roles", {"fields": ["groups", "is_superuser"]}),
        ("About", {"fields": ["first_name", "last_name", "email", "last_login", "date_joined"]}),
    ]
    add_fieldsets = [
        (None, {"fields": ["username", "usable_password", "password1", "password2", "groups"]})
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return db_field.formfield(
            widget=CheckboxSelectMultiple,
            help_text="Operators set up clusters, endpoints and tokens. Approvers decide writes. "
            "Auditors read the audit log. Other groups can be granted endpoints.",
        )

    def roles(self, user: User) -> str:
        groups = [group.name for group in user.groups.all()]
        return ", ".join(["Superuser", *groups] if user.is_superuser else groups)


@admin.register(Group)
class GroupAdmin(SuperusersOnly, auth_admin.GroupAdmin):
    pass
