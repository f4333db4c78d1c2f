import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword

from audit.command_line import record_command
from kafkamcp.startup import prepare


class Command(changepassword.Command):
    """Django's command, audited."""

    def execute(self, *arguments: Any, **options: Any) -> Any:
        prepare(load_config=False)
        output = super().execute(*arguments, **options)
        name = options["username"] or getpass.getuser()
        changes = [{"field": "password", "secret": True}]
        record_command(
            "user changed",
            [("user", name)],
            targets=f"{name}: password",
            details={"changes": changes},
        )
        return output
