import logging
import secrets
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import BaseCommand

from audit.command_line import local_user
from clusters.models import Cluster, SchemaRegistry
from endpoints.client_snippets import claude_command, curl_command, endpoint_url
from endpoints.models import AccessToken, Endpoint
from kafkamcp.management.foreground import until_stopped
from kafkamcp.sandbox import Sandbox, orders
from kafkamcp.sandbox.incidents import Incident, Incidents, running_incidents
from kafkamcp.server import serve
from kafkamcp.startup import prepare

FIRST_SEARCH = {
    "topic": orders.TOPIC,
    "script": "return value.items.some(item => item.quantity > 99)",
    "max_messages_scanned": 1_000_000,
}

GREETING = """
The demo is running. Ctrl-C stops it and deletes everything.

Admin:  {origin}/admin/   user admin, password {password}
Audit:  {origin}/audit/
Lag:    {origin}/lag/

Connect an agent, and ask it why the groups {groups} are behind:

{claude}

Or find the one order in {count:,} with an absurd quantity:

{curl}

One team's endpoint sees only the topics {team_topics}, with customers masked:

{team_claude}
"""


class Command(BaseCommand):
    help = "Run a throwaway Kafka with sample data and live incidents, and serve it."

    def handle(self, **_: Any) -> None:
        with until_stopped(), ExitStack() as running:
            prepare()
            self.stdout.write("Starting Kafka. The first run downloads it.")
            sandbox = running.enter_context(Sandbox(registry=True))
            self.stdout.write(f"Writing {orders.COUNT:,} orders.")
            orders.write_orders(sandbox.brokers)
            assert sandbox.schema_registry
            incidents = running.enter_context(
                running_incidents(sandbox.brokers, sandbox.schema_registry, prefix="shop-")
            )
            logging.disable(logging.INFO)
            greeting = _set_up(sandbox, incidents)
            logging.disable(logging.NOTSET)
            serve(on_ready=lambda: print(greeting, flush=True))


def _set_up(sandbox: Sandbox, incidents: Incidents) -> str:
    cluster = Cluster.objects.create(
        name="demo", brokers=sandbox.brokers, lag_interval=timedelta(seconds=2)
    )
    SchemaRegistry.objects.create(cluster=cluster, urls=sandbox.schema_registry or "")
    endpoint = Endpoint.objects.create(
        name="demo",
        path="/mcp/demo",
        cluster=cluster,
        description="A throwaway cluster. Writes wait for approval.",
        read_only=False,
        approval=True,
    )
    team = _team_endpoint(cluster, incidents.poison)
    password = secrets.token_hex(8)
    User.objects.create_superuser("admin", password=password)
    url, secret = _url_and_token(endpoint, "agent")
    return GREETING.format(
        origin=settings.PUBLIC_URL + settings.BASE_PATH,
        password=password,
        groups=", ".join(one.group for one in incidents if one != incidents.healthy),
        count=orders.COUNT,
        claude=claude_command(endpoint.name, url, secret),
        curl=curl_command(url, secret, "search_messages", FIRST_SEARCH),
        team_topics=f"{orders.TOPIC} and {incidents.poison.topic}",
        team_claude=claude_command(team.name, *_url_and_token(team, "billing-agent")),
    )


def _team_endpoint(cluster: Cluster, own: Incident) -> Endpoint:
    endpoint = Endpoint.objects.create(
        name="billing",
        path="/mcp/billing",
        cluster=cluster,
        description="The billing team's part of the cluster. Writes wait for approval.",
        read_only=False,
        approval=True,
        scope={
            "topics": {"read": [orders.TOPIC], "write": [f"{own.topic}*"]},
            "groups": {"write": [f"{own.group}*"]},
        },
    )
    endpoint.masking_rules.create(topic=orders.TOPIC, fields="customer.email\nshipping.city")
    endpoint.masking_rules.create(topic=orders.TOPIC, fields="customer.id", action="hash")
    return endpoint


def _url_and_token(endpoint: Endpoint, username: str) -> tuple[str, str]:
    token = AccessToken(name=endpoint.name, user=User.objects.create_user(username))
    secret = token.issue([endpoint], by=local_user(), local=True)
    return endpoint_url(endpoint, settings.PUBLIC_URL), secret
