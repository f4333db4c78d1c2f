from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from endpoints.mcp.stdio import serve_stdio
from endpoints.models import Endpoint
from kafkamcp.startup import prepare
from kafkamcp.worker import embedded_worker


class Command(BaseCommand):
    help = "Serve one endpoint over stdio. The same as kafka-mcp with no subcommand."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--endpoint", default="", help="optional if there is only one")

    def handle(self, *, endpoint: str, **_: Any) -> None:
        prepare(serving=True)
        ids = dict(Endpoint.objects.values_list("name", "id"))
        if not ids:
            raise CommandError(
                "There is no endpoint yet. Name a config file in CONFIG_FILE, or add one in the "
                "admin (kafka-mcp --server)."
            )
        if not endpoint and len(ids) == 1:
            (endpoint,) = ids
        if endpoint not in ids:
            problem = f"There is no endpoint {endpoint!r}" if endpoint else "There are several"
            raise CommandError(f"{problem}. Choose an --endpoint from: {', '.join(ids)}.")
        with embedded_worker(on_demand=True):
            serve_stdio(ids[endpoint])
