"""The three groups that people are put in, and what each may do."""

from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db.models import Q

ROLES = {
    "Operators": Q(content_type__app_label__in=["clusters", "endpoints", "scans", "lag"])
    & ~Q(content_type__model="approval"),
    "Approvers": Q(content_type__app_label="endpoints", codename="decide_approval"),
    "Auditors": Q(content_type__app_label="audit", codename="view_auditrecord"),
}


def create_roles(**_: Any) -> None:
    for name, permissions in ROLES.items():
        group, _created = Group.objects.get_or_create(name=name)
        group.permissions.add(*Permission.objects.filter(permissions))
