from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.models import User

from audit.command_line import record_command
from kafkamcp.startup import prepare


class Command(createsuperuser.Command):
    """Django's command, made to work before the server has ever run, and audited."""

    def execute(self, *arguments: Any, **options: Any) -> Any:
        prepare(load_config=False)
        earlier = list(User.objects.filter(is_superuser=True).values_list("pk", flat=True))
        output = super().execute(*arguments, **options)
        for user in User.objects.filter(is_superuser=True).exclude(pk__in=earlier):
            record_command("superuser added", [("user", user.username)], targets=user.username)
        return output
