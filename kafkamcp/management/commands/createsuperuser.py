from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from kafkamcp.startup import prepare


class Command(createsuperuser.Command):
    """Django's command, made to work before the server has ever run."""

    def execute(self, *arguments: Any, **options: Any) -> Any:
        prepare(load_config=False)
        return super().execute(*arguments, **options)
