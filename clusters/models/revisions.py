"""Lets a process cache what it derives from a row and its parts until one of them is edited."""

import uuid
from typing import Any, ClassVar

from django.db import models
from django.db.models.signals import post_delete, post_save


class RevisionedModel(models.Model):
    revision = models.UUIDField(default=uuid.uuid4, editable=False)

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        self.revision = uuid.uuid4()
        if options.get("update_fields"):
            options["update_fields"] = {*options["update_fields"], "revision"}
        super().save(**options)


class ChildModel(models.Model):
    """Saving or deleting one revises the row that its foreign key `owner_field` names."""

    owner_field: ClassVar[str]

    class Meta:
        abstract = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Signals, unlike `delete`, also fire for a queryset's deletions.
        post_save.connect(_revise_owner, sender=cls)
        post_delete.connect(_revise_owner, sender=cls)


def _revise_owner(instance: Any, **_: Any) -> None:
    key = instance._meta.get_field(instance.owner_field)
    key.related_model.objects.filter(pk=key.value_from_object(instance)).update(
        revision=uuid.uuid4()
    )
