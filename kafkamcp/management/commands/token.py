import logging
import os
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import transaction
from django.utils import timezone

from audit.command_line import local_user, record_command
from endpoints.models import AccessToken, Endpoint
from kafkamcp.startup import prepare


class Command(BaseCommand):
    help = "Create an access token and print it. It is not shown again."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["create"])
        parser.add_argument("--user", required=True, help="created, without a login, if missing")
        parser.add_argument("--endpoint", required=True, nargs="+", action="extend")
        parser.add_argument("--name", default="command line", help="what the token is for")
        parser.add_argument("--days", type=int, help="days until it expires; by default never")
        parser.add_argument(
            "--made-by",
            metavar="LOGIN",
            help="your login, which then cannot approve the token's writes; by default the one "
            "named as your account on this machine",
        )

    def handle(
        self,
        *,
        user: str,
        endpoint: list[str],
        name: str,
        days: int | None,
        made_by: str | None,
        **_: Any,
    ) -> None:
        # Scripts capture what this prints. The audit table still gets its rows.
        logging.disable(logging.INFO)
        prepare()
        endpoints = Endpoint.objects.in_bulk(field_name="name")
        if unknown := sorted(set(endpoint) - endpoints.keys()):
            known = ", ".join(endpoints) or "none yet"
            raise CommandError(f"There is no endpoint {unknown[0]!r}. Endpoints: {known}.")
        if days is not None and not 0 < days <= 3650:
            raise CommandError("--days must be between 1 and 3650.")
        expires_at = timezone.now() + timedelta(days=days) if days else None
        token = AccessToken(name=name, expires_at=expires_at, issued_by=_maker(made_by))
        with transaction.atomic():
            try:
                token.user = _owner(user)
                token.clean_fields()
            except ValidationError as error:
                raise CommandError(" ".join(error.messages)) from None
            secret = token.issue([endpoints[one] for one in endpoint], by=local_user(), local=True)
        self.stdout.write(secret)


def _maker(login: str | None) -> User | None:
    """The server's account is often reached through sudo, which names the person."""
    names = [login] if login else [os.environ.get("SUDO_USER"), local_user()]
    for name in names:
        if maker := User.objects.filter(username=name).first():
            return maker
    if login:
        raise CommandError(f"--made-by: there is no login {login!r}.")
    return None


def _owner(username: str) -> User:
    user = User.objects.filter(username=username).first()
    if user is None:
        user = User(username=username)
        user.set_unusable_password()
        user.full_clean()
        user.save()
        record_command("user added", [("user", username)], targets=username)
    return user
