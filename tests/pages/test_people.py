"""What nobody may do to users and groups, not even a superuser."""

import pytest
from django.contrib.auth.models import Group, User
from django.db import transaction

from audit.models import AuditRecord
from kafkamcp.roles import ROLES
from tests.support.admin_forms import OpenForm, admin_url, edit
from tests.support.page_clients import page_client
from tests.support.rows import add_user, unique

LAST = "no active superuser"


@pytest.fixture
def root(database):
    """The only active superuser."""
    with transaction.atomic():
        User.objects.filter(is_superuser=True).update(is_active=False)
        yield page_client(is_superuser=True, password="a long phrase")
        transaction.set_rollback(True)


def delete(client, row):
    return client.post(admin_url(row, "delete"), {"post": "yes"}, follow=True).text


def delete_selected(client, *rows):
    form = {"action": "delete_selected", "post": "yes", "_selected_action": [r.pk for r in rows]}
    return client.post(f"/admin/auth/{rows[0]._meta.model_name}/", form, follow=True).text


@pytest.mark.parametrize("box", ["is_superuser", "is_active"])
def test_the_last_superuser_can_step_down_only_once_there_is_another(root, box):
    add_user(is_superuser=True, is_active=False)
    (error,) = OpenForm.of(root, root.user).save(**{box: []})
    assert LAST in error
    assert User.objects.filter(pk=root.user.pk, **{box: True}).exists()

    add_user(is_superuser=True)
    root.post(admin_url(root.user), OpenForm.of(root, root.user).values | {box: []})
    assert User.objects.filter(pk=root.user.pk, **{box: False}).exists()


def test_the_last_superuser_keeps_a_password(root):
    form = {"usable_password": "false", "unset-password": "yes"}
    assert LAST in root.post(f"/admin/auth/user/{root.user.pk}/password/", form).text
    assert User.objects.get(pk=root.user.pk).has_usable_password()


def test_the_last_superusers_cannot_be_deleted_singly_or_together(root):
    assert LAST in delete(root, root.user)
    other = add_user(is_superuser=True)
    assert LAST in delete_selected(root, root.user, other)
    assert not AuditRecord.objects.filter(user=root.user.username, kind="config").exists()

    assert LAST not in delete_selected(root, other)
    assert list(User.objects.filter(is_superuser=True, is_active=True)) == [root.user]


@pytest.mark.parametrize("name", ROLES)
def test_a_built_in_group_keeps_its_name_and_its_permissions(root, name):
    group, team = Group.objects.get(name=name), Group.objects.create(name=unique("team"))

    assert f"{name} is built in" in delete(root, group)
    assert f"{name} is built in" in delete_selected(root, team, group)
    assert "cannot be renamed" in OpenForm.of(root, group).save(name="Other")[0]
    assert "keeps its permissions" in OpenForm.of(root, group).save(permissions=[])[0]

    edit(root, group)
    edit(root, team, name=unique("renamed"))
    delete(root, team)
    assert list(Group.objects.filter(pk__in=[group.pk, team.pk])) == [group]
