import base64
import io
import logging
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.conf import settings
from django.core import serializers
from django.core.management import call_command
from django.test import override_settings
from django.urls import reverse

from clusters.models import Cluster, SaslEntry
from clusters.secrets import Secret, UnreadableSecret
from kafkamcp.sandbox import Registry
from tests.clusters.connections.admin_form import ClusterPage
from tests.support.agent import CallFailed, ItemFailed
from tests.support.rows import add_cluster, add_user, unique
from tests.support.server import run
from tests.support.topics import Topics

CONFIG = """\
clusters:
  prod:
    brokers: kafka:9092
    security: {sasl: [{plain: {enabled: true, user: reader, pass: marker-password}}]}
"""


def printed(*command):
    output = io.StringIO()
    call_command(*command, stdout=output)
    return output.getvalue()


def tool_results(agent, topic):
    calls = [
        *((tool, {}) for tool in ("server_config", "list_clusters", "list_topics")),
        ("get_message", {"items": [{"topic": topic, "partition": 0, "offset": 0}]}),
        ("get_schema", {"items": [{"id": 1}]}),
        ("search_messages", {"topic": topic, "script": "return true"}),
    ]
    for tool, arguments in calls:
        try:
            yield repr(agent.call(tool, **arguments))
        except (CallFailed, ItemFailed) as error:
            yield str(error)


def exported_by_a_job(agent, topic):
    """The worker is another process, which must log in to the cluster by itself."""
    name = f"{unique('all')}.jsonl"
    started = agent.call("search_messages", topic=topic, output_file=name, background=True)
    job = agent.call("get_job", id=started["job"]["id"], wait_seconds=60)
    assert job["result"]["written_messages"] == 1
    return repr(job) + Path(job["result"]["output_file"]).read_text()


def test_planted_secrets_show_up_nowhere(secured, server, connect, caplog):
    caplog.set_level(logging.DEBUG, "clusters")
    user, topic = secured.new_user(), Topics(secured.brokers).create()
    secured.allow(user, "READ", "TOPIC", topic)
    Topics(secured.brokers).produce(topic, [b"\0\0\0\0\1\0"])
    plain = Topics(secured.brokers).create()
    secured.allow(user, "READ", "TOPIC", plain)
    Topics(secured.brokers).produce(plain, ["no schema"])
    client = secured.authority.issue("client")
    password, client_secret, token, wrong = secured.password(user), *map(unique, ["marker"] * 3)
    name, page, seen = unique("prod"), ClusterPage(add_user(is_superuser=True, is_staff=True)), {}

    with Registry(bearer_token="another") as registry:
        tls = {"tls_certificate": client.certificate, "tls_key": client.key}
        parts = {
            "sasl_entries": {"mechanism": "plain", "user": user, "password": password},
            "registry": {"urls": registry.url, "bearer_token": token, **tls},
        }
        fields = {"brokers": secured.address(listener="SASL"), "lag_enabled": "", "_test": "1"}
        assert page.save(add=parts, name="not valid", **fields)
        seen["a form with an error"] = page.text
        assert not page.save(add=parts, name=name, **fields)
        seen["the connection test"] = page.text
        cluster = Cluster.objects.get(name=name)
        oauth = {"token_url": registry.url, "client_id": "a", "client_secret": client_secret}
        agent = connect(cluster)
        seen["tool results"] = "".join(tool_results(agent, topic))
        assert '"offset": 0' in seen["tool results"].replace("'", '"')
        seen["a job and its export"] = exported_by_a_job(agent, plain)

        second = {"sasl_entries": {"mechanism": "oauthbearer", **oauth}}
        assert not page.save(cluster, second, **{"sasl_entries-0-password": wrong, "_test": "1"})
        assert "Credentials rejected" in page.text
        seen["a failed test"] = page.text
        seen["tool errors"] = "".join(tool_results(agent, topic))

    for view in ("change", "history", "delete"):
        url = reverse(f"admin:clusters_cluster_{view}", args=[cluster.pk])
        seen[view] = page.client.get(url).text
    seen["list"] = page.client.get(reverse("admin:clusters_cluster_changelist")).text
    seen["audit"] = page.client.get("/audit/").text
    seen["config export"] = printed("config", "export")
    seen["dumpdata"] = printed("dumpdata", "clusters")
    assert name in seen["config export"]
    Cluster.objects.filter(pk=cluster.pk).update(config_file="kafka-mcp.yaml")
    seen["read-only page"] = page.client.get(page.url(cluster)).text
    Cluster.objects.filter(pk=cluster.pk).update(config_file="")
    with closing(sqlite3.connect(settings.DATABASES["default"]["NAME"])) as database:
        seen["database"] = "".join(database.iterdump())
    seen["logs"] = server.log + caplog.text
    seen["repr"] = repr([cluster.connection(), cluster.decoding(), vars(cluster.registry)])

    for marker in (password, client_secret, token, wrong, client.key.splitlines()[2]):
        forms = (marker, base64.b64encode(marker.encode()).decode())
        assert not [place for place, text in seen.items() for form in forms if form in text]


def test_a_secret_reads_with_a_fallback_key_and_not_without():
    with override_settings(SECRET_KEY="old"):
        secret = Secret.of("pässword")
    with override_settings(SECRET_KEY_FALLBACKS=["old"]):
        assert secret.reveal() == "pässword"
    with pytest.raises(UnreadableSecret):
        secret.reveal()


def test_a_lost_key_is_named_and_destroys_nothing(database):
    cluster = add_cluster("kafka:9092")
    login = cluster.sasl_entries.create(mechanism="plain", user="reader", password="first")
    with override_settings(SECRET_KEY="another"):
        assert "encrypted with another key" in cluster.connection().fault
        SaslEntry.objects.get(pk=login.pk).save()
    assert cluster.connection().sasl[0].password == "first"


def test_a_dump_can_be_loaded_again(database):
    login = add_cluster("kafka:9092").sasl_entries.create(mechanism="plain", password="first")
    [loaded] = serializers.deserialize("json", serializers.serialize("json", [login]))
    assert loaded.object.password.reveal() == "first"


def test_after_a_rotation_the_old_key_is_not_needed(tmp_path):
    (tmp_path / "kafka-mcp.yaml").write_text(CONFIG)
    run(tmp_path, "config", "import", tmp_path / "kafka-mcp.yaml")
    old = (tmp_path / "secret-key").read_text().strip()
    rotate = (tmp_path, "secrets", "rotate")
    refused = run(*rotate, check=False, KAFKA_MCP_SECRET_KEY="new")
    assert "Nothing was changed. SASL login 1, password:" in refused.stderr
    run(*rotate, KAFKA_MCP_SECRET_KEY="new", KAFKA_MCP_SECRET_KEY_FALLBACKS=old)
    with closing(sqlite3.connect(tmp_path / "kafkamcp.sqlite3")) as database:
        [(sealed,)] = database.execute("SELECT password FROM clusters_saslentry")
    with override_settings(SECRET_KEY="new"):
        assert Secret(sealed).reveal() == "marker-password"
