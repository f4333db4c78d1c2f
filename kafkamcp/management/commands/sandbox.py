import json
import signal
from contextlib import suppress
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from kafkamcp.sandbox import Sandbox, SandboxError


class Command(BaseCommand):
    help = "Run a throwaway Kafka and schema registry, and print their addresses as a JSON line."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--brokers", type=int, default=1, choices=[1, 3])
        parser.add_argument(
            "--benchmark", action="store_true", help="start more slowly, then run at full speed"
        )

    def handle(self, *, brokers: int, benchmark: bool, **_: Any) -> None:
        # SIGINT too: a shell starts its background jobs with that signal ignored.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        try:
            with (
                suppress(KeyboardInterrupt),
                Sandbox(brokers, registry=True, benchmark=benchmark) as sandbox,
            ):
                addresses = {"brokers": sandbox.brokers, "schema_registry": sandbox.schema_registry}
                self.stdout.write(json.dumps(addresses))
                self.stdout.flush()
                while True:
                    signal.pause()
        except SandboxError as error:
            raise CommandError(error) from None
