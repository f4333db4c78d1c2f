from typing import Any

from django.apps import apps
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import transaction

from audit.command_line import record_command
from clusters.secrets import Secret, UnreadableSecret, secret_fields
from kafkamcp.startup import prepare


class Command(BaseCommand):
    help = (
        "Encrypt every stored secret with KAFKA_MCP_SECRET_KEY, "
        "so that the keys in KAFKA_MCP_SECRET_KEY_FALLBACKS can be dropped."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["rotate"])

    def handle(self, **_: Any) -> None:
        prepare()
        count = 0
        with transaction.atomic():
            for model in apps.get_models():
                rows = model._base_manager
                for field in secret_fields(model):
                    stored = rows.select_for_update().exclude(**{field: ""})
                    for key, secret in stored.values_list("pk", field):
                        try:
                            rows.filter(pk=key).update(**{field: Secret.of(secret.reveal())})
                        except UnreadableSecret as error:
                            place = f"{model._meta.verbose_name} {key}, {field}"
                            raise CommandError(f"Nothing was changed. {place}: {error}") from None
                        count += 1
            record_command("secrets rotated", details={"secrets": count})
        self.stdout.write(f"Secrets encrypted with the current key: {count}.")
