import logging
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import transaction

from clusters.secrets import UnreadableSecret
from endpoints.models import Endpoint
from endpoints.preview import PolicyPreview
from kafkamcp.config.exporting import export_yaml
from kafkamcp.config.loading import import_rows, load
from kafkamcp.config.reading import read_config
from kafkamcp.config.report import report
from kafkamcp.startup import prepare

NO_FILE = "There is no config file. Name one, or set CONFIG_FILE."


class Command(BaseCommand):
    help = "Check a config file, import it for editing in the admin, or export the admin's rows."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for action, does in (
            ("check", "say whether the server would start with the file; changes nothing"),
            ("import", "copy the file's clusters and endpoints into the admin"),
        ):
            actions.add_parser(action, help=does).add_argument("file", nargs="?", type=Path)
        actions.add_parser("export", help="print clusters and endpoints as YAML, without secrets")

    def handle(self, *, action: str, file: Path | None = None, **_: Any) -> None:
        prepare(load_config=action == "export")
        if action == "check":
            self._check()
        elif action == "import":
            self._import(file)
        else:
            try:
                self.stdout.write(export_yaml())
            except UnreadableSecret as error:
                raise CommandError(error) from None

    def _check(self) -> None:
        if settings.CONFIG_FILE is None:
            raise CommandError(NO_FILE)
        # Nothing is kept, so nothing is logged as having been loaded.
        logging.disable(logging.INFO)
        with transaction.atomic():
            load(settings.CONFIG_FILE, settings.CONFIG)
            endpoints = Endpoint.objects.filter(config_file=settings.CONFIG_FILE)
            previews = {endpoint: PolicyPreview.of(endpoint) for endpoint in endpoints}
            transaction.set_rollback(True)
        self.stdout.write(f"{settings.CONFIG_FILE} is valid.")
        for line in report(previews):
            self.stdout.write(line)

    def _import(self, file: Path | None) -> None:
        if file is None:
            raise CommandError(NO_FILE)
        path = file.expanduser().absolute()
        config = read_config(path)
        import_rows(path, config)
        self.stdout.write(
            f"Imported {', '.join(config.clusters)} and their endpoints. To edit them, move the "
            "file away or unset CONFIG_FILE, then run: kafka-mcp --server"
        )
        if config.model_fields_set & {"http", "output_dir"}:
            self.stdout.write("http and output_dir are not rows: set their KAFKA_MCP_ variables.")
