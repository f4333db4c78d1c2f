import json
import signal
from typing import Any

from django.core.management import BaseCommand, CommandParser

from kafkamcp.management.foreground import until_stopped
from kafkamcp.sandbox import Sandbox


class Command(BaseCommand):
    help = "Run a throwaway Kafka and schema registry, and print their addresses as a JSON line."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--brokers", type=int, default=1, choices=[1, 3])
        parser.add_argument(
            "--benchmark", action="store_true", help="start more slowly, then run at full speed"
        )

    def handle(self, *, brokers: int, benchmark: bool, **_: Any) -> None:
        with until_stopped(), Sandbox(brokers, registry=True, benchmark=benchmark) as sandbox:
            addresses = {"brokers": sandbox.brokers, "schema_registry": sandbox.schema_registry}
            self.stdout.write(json.dumps(addresses))
            self.stdout.flush()
            while True:
                signal.pause()
