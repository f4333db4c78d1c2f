from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import BaseCommand

from kafkamcp.server import serve
from kafkamcp.startup import prepare


class Command(BaseCommand):
    help = "Serve the admin, the audit page and every endpoint. The same as --server."

    def handle(self, **_: Any) -> None:
        prepare(serving=True)
        greeting = f"Admin: {settings.PUBLIC_URL}{settings.BASE_PATH}/admin/"
        greeting += f"\nData:  {settings.DATA_DIR}"
        if not User.objects.filter(is_superuser=True).exists():
            greeting += (
                "\nThere is no admin login yet. To add one, run this in the same folder and "
                "environment:\n  kafka-mcp createsuperuser"
            )
        serve(on_ready=lambda: print(greeting, flush=True))
