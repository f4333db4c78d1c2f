"""Reading a config file, and loading it into the database."""

import json
import os
from datetime import timedelta

import pytest
import yaml
from django.db import transaction

from audit.models import AuditRecord
from clusters.models import Cluster
from endpoints.models import Endpoint
from endpoints.policy import access_to
from kafkamcp.config.errors import ConfigError
from kafkamcp.config.exporting import export_yaml
from kafkamcp.config.files import find_config_file
from kafkamcp.config.loading import import_rows, load
from kafkamcp.config.reading import default_data_dir, read_config
from tests.support.certificates import Authority
from tests.support.rows import add_cluster, add_endpoint, add_token

PROD = "clusters: {prod: {brokers: 'kafka:9092'}}\n"
AVRO = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}


def connection_of(access):
    return Cluster.objects.get(pk=access.cluster.id).connection()


@pytest.fixture(autouse=True)
def empty_database(database, monkeypatch):
    """Other tests' rows are out of sight here, and these tests leave none behind."""
    monkeypatch.setenv("PROD_PASSWORD", "from-the-environment")
    with transaction.atomic():
        Cluster.objects.all().delete()
        yield
        transaction.set_rollback(True)


@pytest.fixture
def loaded(tmp_path):
    def loaded(content, name="kafka-mcp.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        load(path, read_config(path))
        return {endpoint.name: access_to(endpoint) for endpoint in Endpoint.objects.all()}

    return loaded


def prod(cluster):
    return f"clusters: {{prod: {{brokers: 'kafka:9092', {cluster}}}}}\n"


def sasl(*entries):
    return prod(f"security: {{sasl: [{', '.join(entries)}]}}")


def endpoint(options):
    return f"{PROD}endpoints: {{main: {{cluster: prod, {options}}}}}"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "clusters:\n  prod:\n    brokers: [a:1, b:2]\n    read_only: yes\n"),
        ("a.YML", "\ufeffclusters:\r\n  prod:\r\n    brokers: a:1, b:2\r\n    read_only: True\r\n"),
        ("a.toml", '\ufeff[clusters.prod]\r\nbrokers = ["a:1", "b:2"]\r\nread_only = true\r\n'),
        ("a.json", '{"clusters": {"prod": {"brokers": ["a:1", "b:2"], "read_only": true}}}'),
    ],
)
def test_each_format_gives_one_endpoint_per_cluster(loaded, name, content):
    (access,) = loaded(content, name).values()

    assert (access.endpoint, access.path, access.read_only) == ("prod", "/mcp/prod", True)
    assert connection_of(access).brokers == ("a:1", "b:2")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("0123", "0123"),
        ("no", "no"),
        ("1e3", "1e3"),
        ("{env:PROD_PASSWORD}", "from-the-environment"),
        ("'{env:PROD_PASSWORD}'", "from-the-environment"),
        ("'x{env:PROD_PASSWORD}'", "x{env:PROD_PASSWORD}"),
    ],
)
def test_a_password_is_what_was_typed(loaded, typed, meant):
    access = loaded(sasl(f"{{plain: {{enabled: true, user: u, pass: {typed}}}}}"))["prod"]

    assert connection_of(access).sasl[0].password == meant


def test_sasl_keeps_its_order_and_skips_disabled_entries(loaded):
    access = loaded(
        sasl(
            "{plain: {enabled: false, zid: ignored}}",
            "{scram: {enabled: true, algorithm: scram-SHA-512, user: u, pass: p}}",
            "{oauth: {enabled: true, token_url: 'https://id.test/t', client_id: c,"
            " client_secret: s, scopes: [a, b], timeout: 1m30s, extensions: {pool: x}}}",
        )
    )["prod"]

    scram, oauth = connection_of(access).sasl
    assert (scram.mechanism, oauth.mechanism) == ("scram-sha-512", "oauthbearer")
    assert (oauth.scopes, oauth.timeout, oauth.extensions) == (("a", "b"), 90, (("pool", "x"),))


def test_older_cluster_keys_bind_every_endpoint(loaded, tmp_path):
    (tmp_path / "password").write_text("secret\n")
    access = loaded(
        prod(
            "read_only: true, tools: {list_clusters: false}, tls: {enabled: true},"
            "sasl: {mechanism: PLAIN, user: u, password_file: password}"
        )
        + "endpoints: {rw: {cluster: prod, path: mcp/, tools: {list_clusters: true}}}"
    )["rw"]

    assert (access.path, access.read_only, "list_clusters" in access.tools) == ("/mcp", True, False)
    assert connection_of(access).security_protocol == "SASL_SSL"
    assert connection_of(access).sasl[0].password == "secret"


def test_the_environment_overrides_the_file(loaded, monkeypatch):
    monkeypatch.setenv("KAFKA_MCP_CLUSTERS_EU_WEST_BROKERS", "x:1, y:2")
    monkeypatch.setenv("KAFKA_MCP_CLUSTERS_EU_WEST_SECURITY_TLS_ENABLED", "true")

    found = loaded("clusters: {eu-west: &shared {brokers: 'a:1'}, us: *shared}")

    assert connection_of(found["eu-west"]).brokers == ("x:1", "y:2")
    assert connection_of(found["eu-west"]).tls is not None
    assert (connection_of(found["us"]).brokers, connection_of(found["us"]).tls) == (("a:1",), None)


@pytest.mark.parametrize("key", ["READONLY", "TOOLS_DELETE_TOPIC", "MASKING_0_TOPIC"])
def test_an_override_that_would_do_nothing_is_refused(loaded, monkeypatch, key):
    monkeypatch.setenv(f"KAFKA_MCP_ENDPOINTS_MAIN_{key}", "false")

    with pytest.raises(ConfigError, match=f"MAIN_{key}: overrides no key"):
        loaded(endpoint("tools: {list_acls: false}"))


def test_a_variable_for_a_reference_or_for_another_file_is_no_override(loaded, monkeypatch):
    monkeypatch.setenv("KAFKA_MCP_CLUSTERS_PROD_SECRET", "hunter2")
    monkeypatch.setenv("KAFKA_MCP_CLUSTERS_STAGING_BROKERS", "a:1")

    assert loaded(
        sasl("plain: {enabled: true, user: u, pass: '{env:KAFKA_MCP_CLUSTERS_PROD_SECRET}'}")
    )


def test_certificates_without_enabled_do_not_mean_plaintext(loaded):
    with pytest.raises(ConfigError, match=r"security\.tls: .*add enabled: true"):
        loaded(prod("security: {tls: {ca_file: ca.pem}}"))
    off = loaded(prod("security: {tls: {enabled: false, ca_file: ca.pem}}"))
    assert connection_of(off["prod"]).tls is None


def test_a_load_records_each_setting_that_it_changed_but_no_secret(loaded):
    loaded(endpoint("read_only: true, masking: [{topic: t, fields: card}]"))
    loaded(sasl(PLAIN) + "endpoints: {main: {cluster: prod}}")

    record = AuditRecord.objects.first()

    changes = {change.pop("field"): change for change in record.details["changes"]}
    assert changes["endpoints.main: read_only"] == {"before": True, "after": False}
    masks = changes["endpoints.main: masking rules"]
    assert (masks["before"][0]["fields"], masks["after"], len(changes)) == ("card", None, 3)
    assert "hunter2" not in str(vars(record))


def test_an_import_is_found_under_each_row_that_it_hands_to_the_admin(loaded, tmp_path):
    loaded(endpoint(""))

    import_rows(tmp_path / "kafka-mcp.yaml", read_config(tmp_path / "kafka-mcp.yaml"))

    subjects = AuditRecord.objects.filter(action="config file imported")[0].subjects
    assert set(subjects.values_list("kind", "name")) == {("cluster", "prod"), ("endpoint", "main")}


def test_a_bad_override_names_its_variable(monkeypatch):
    monkeypatch.setenv("KAFKA_MCP_HTTP_ADDRESS", "8090")

    with pytest.raises(ConfigError, match=r"KAFKA_MCP_HTTP_ADDRESS.*HOST:PORT"):
        read_config(None)


PLAIN = "plain: {enabled: true, user: u, pass: hunter2}"
OAUTH = "{{oauth: {{enabled: true, {}}}}}".format
CREDENTIALS = "client_id: c, client_secret: hunter2"
FORMAT = "topic_formats: {{t: {{value: {{{}}}}}}}".format


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("", "clusters: at least one"),
        ("[]", "top level"),
        ("clusters:\n\tprod: hunter2", "line 2"),
        ("clusters:\n  prod:\n    brokers:\xa0a:1", "line 3: has a no-break space"),
        ("clusters: {prod: }", "clusters.prod: is empty"),
        ("clusters: {prod: {}}", "clusters.prod.brokers: is required"),
        ("clusters: {prod: {brokers: []}}", "clusters.prod.brokers"),
        ("clusters: {'': {brokers: 'a:1'}}", "clusters.: "),
        ("clusters: {a b: {brokers: 'a:1'}}", "space or /"),
        (prod("readonly: true"), "prod.readonly: unknown key; the nearest known one is read_only"),
        (prod("read_only: "), "read_only: must be true or false"),
        (prod("read_only: true, read_only: false"), "read_only is given twice"),
        (prod("tools: {list_topic: false}"), "clusters.prod.tools.list_topic: There is no tool"),
        (prod("security: {}, tls: {enabled: true}"), "security: cannot be combined"),
        (prod("tls: {enabled: true, ca_file: missing.pem}"), "tls.ca_file: Cannot read"),
        (prod("tls: {enabled: true, cert_file: kafka-mcp.yaml}"), "tls.key_file: Mutual TLS"),
        (prod("sasl: {mechanism: gssapi}"), "sasl.mechanism: must be"),
        (prod("lag: {interval: 60}"), "lag.interval: must be a duration with its unit"),
        (prod("lag: {interval: 10ms}"), "lag.interval"),
        (sasl(f"{{{PLAIN}, scram: {{enabled: true}}}}"), "sasl[0]: enables two"),
        (sasl(f"{{{PLAIN}}}", f"{{{PLAIN}}}"), "sasl[1].plain: This mechanism is listed twice"),
        (sasl("{plain: {enabled: true, user: u}}"), "plain.pass: PLAIN needs this"),
        (sasl("{plain: {enabled: true, pass: hunter2}}"), "plain.user"),
        (sasl("{plain: {enabled: true, pass: hunter2, password_file: f}}"), "not both"),
        (sasl("{plain: {enabled: true, user: u, password_file: f}}"), "password_file: Cannot read"),
        (sasl("{plain: {enabled: true, user: u, pass: {env:UNSET}}}"), "UNSET is unset or empty"),
        (sasl("{plain: {enabled: true, zid: z}}"), "plain.zid: zid is not supported"),
        (sasl("{scram: {enabled: true, is_token: true}}"), "is_token is not supported"),
        (sasl("{scram: {enabled: true, algorithm: md5}}"), "scram.algorithm"),
        (sasl(OAUTH("scopes: []")), "either a static token or client credentials"),
        (sasl(OAUTH(f"token: hunter2, {CREDENTIALS}")), "either a static token"),
        (sasl(OAUTH(CREDENTIALS)), "oauth.token_url: Client credentials need this"),
        (sasl(OAUTH(f"token_url: /token, {CREDENTIALS}")), "token_url: Expected an absolute URL"),
        (sasl(OAUTH("token: hunter2, timeout: -1s")), "oauth.timeout"),
        (prod("schema_registry: {}"), "schema_registry.urls"),
        (prod("schema_registry: {urls: 'http://r', password: hunter2}"), "schema_registry.user"),
        (prod("schema_registry: {urls: 'http://r', user: u, bearer_token: hunter2}"), "not both"),
        (prod("topic_formats: {t: {}}"), "topic_formats.t: needs a key or a value"),
        (prod("topic_formats: {'t[': {value: {format: json}}}"), "topic_formats.t[.value"),
        (prod(FORMAT("format: xml")), "t.value.format"),
        (prod(FORMAT("format: avro")), "schema_file: is required"),
        (prod(FORMAT("format: avro, schema_file: none.avsc")), "schema_file: cannot read"),
        (prod(FORMAT("format: protobuf, message_type: A")), ".proto files or a descriptor set"),
        (PROD + "endpoints:\n#  prod: {cluster: prod, read_only: true}", "endpoints: is empty"),
        (PROD + "endpoints: {main: {cluster: test}}", "main.cluster: no such cluster"),
        (PROD + "endpoints: {a: {cluster: prod}, b: {cluster: prod, path: mcp/a}}", "b.path"),
        (endpoint("path: /"), "main.path"),
        (endpoint("path: healthz"), "main.path"),
        (endpoint("path: 'a?b'"), "main.path"),
        (endpoint("tools: {server_config: false}"), "tools.server_config: server_config cannot"),
        (endpoint("auth: none, approval: true"), "main.approval"),
        (endpoint("auth: basic"), "main.auth"),
        (endpoint("masking: [{topic: t}]"), "main.masking[0]"),
        (PROD + "http: {base_path: 'a#b'}", "http.base_path"),
        (PROD + "http: {cors: {allow_origins: '*', allow_credentials: true}}", "http.cors"),
    ],
)
def test_a_refusal_names_the_file_and_the_key_and_loads_nothing(loaded, tmp_path, content, error):
    with pytest.raises(ConfigError) as refusal:
        loaded(content)

    assert str(refusal.value).startswith(f"{tmp_path}/kafka-mcp.yaml: ")
    assert error in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
    assert not Cluster.objects.exists()


def test_loading_again_changes_nothing(loaded):
    loaded(PROD)
    revision, events = Cluster.objects.get().revision, AuditRecord.objects.count()

    loaded(PROD)

    assert (Cluster.objects.get().revision, AuditRecord.objects.count()) == (revision, events)


def test_a_reference_is_checked_at_every_start(loaded, monkeypatch):
    content = sasl("{plain: {enabled: true, user: u, pass: {env:PROD_PASSWORD}}}")
    loaded(content)
    monkeypatch.delenv("PROD_PASSWORD")

    with pytest.raises(ConfigError, match="PROD_PASSWORD"):
        loaded(content)


def test_an_edited_file_keeps_tokens_and_drops_what_it_no_longer_names(loaded):
    three = "{{a: {{cluster: prod, path: {}}}, b: {{cluster: prod, path: {}}}, {}}}".format
    loaded(f"{PROD}endpoints: {three('x', 'y', 'c: {cluster: prod}')}")
    token = add_token(Endpoint.objects.get(name="a"))

    found = loaded(f"{PROD}endpoints: {three('y', 'x', '')}")

    assert {name: access.path for name, access in found.items()} == {"a": "/y", "b": "/x"}
    assert token.endpoints.get().name == "a"
    assert AuditRecord.objects.first().details["removed"] == ["endpoints.c"]


def test_a_file_never_overwrites_or_removes_what_the_admin_made(loaded):
    add_cluster("admin:1", name="made-here")
    with pytest.raises(ConfigError, match="managed in the admin"):
        loaded("clusters: {made-here: {brokers: 'file:1'}}")

    loaded(PROD)
    add_endpoint(Cluster.objects.get(name="prod"), name="extra")
    with pytest.raises(ConfigError, match="endpoint extra uses it"):
        loaded("clusters: {other: {brokers: 'a:1'}}")


def test_a_file_takes_over_from_a_moved_file_but_not_from_another(loaded, tmp_path):
    loaded(PROD, "old.yaml")
    with pytest.raises(ConfigError, match=r"managed by .*old\.yaml"):
        loaded(PROD, "new.yaml")

    (tmp_path / "old.yaml").unlink()

    assert loaded(PROD, "new.yaml")["prod"].config_file.endswith("new.yaml")


def test_discovery_prefers_the_variable_then_the_working_directory(tmp_path, monkeypatch):
    user_file = tmp_path / "home" / "kafka-mcp" / "kafka-mcp.toml"
    user_file.parent.mkdir(parents=True)
    user_file.touch()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    assert os.environ["CONFIG_FILE"] == os.devnull
    assert find_config_file() is None

    monkeypatch.delenv("CONFIG_FILE")
    assert find_config_file() == user_file
    (tmp_path / "kafka-mcp.json").touch()
    assert find_config_file() == tmp_path / "kafka-mcp.json"
    monkeypatch.setenv("CONFIG_FILE", "named.yaml")
    assert find_config_file() == tmp_path / "named.yaml"
    assert default_data_dir(user_file) != default_data_dir(tmp_path / "kafka-mcp.toml")


def test_an_export_holds_no_secret_and_loads_back_to_the_same(loaded, tmp_path, monkeypatch):
    client = Authority().issue("agent")
    (tmp_path / "order.avsc").write_text(json.dumps(AVRO))
    (tmp_path / "protos" / "shop").mkdir(parents=True)
    (tmp_path / "protos/shop/money.proto").write_text('syntax = "proto3"; message Money {}')
    (tmp_path / "protos/shop/order.proto").write_text(
        'syntax = "proto3"; import "shop/money.proto"; import "google/protobuf/any.proto";'
        "message Order { Money total = 1; google.protobuf.Any more = 2; }"
    )
    protobuf = {"format": "Protobuf", "message_type": "Order", "import_paths": ["protos"]}
    cluster = {
        "brokers": "kafka:9092",
        "security": {
            "tls": {"enabled": True, "cert": client.certificate, "key": client.key},
            "sasl": [{"plain": {"enabled": True, "user": "u", "pass": "hunter2"}}],
        },
        "schema_registry": {"urls": ["http://r:1"], "bearer_token": "{env:PROD_PASSWORD}"},
        "topic_formats": {
            "a*": {"value": {"format": "avro", "schema_file": "order.avsc"}},
            "p": {"value": protobuf | {"proto_files": ["shop/order.proto"]}},
        },
        "lag": {"interval": "5s", "exclude": ["tmp-*"]},
    }
    main = {"cluster": "prod", "approval": True, "masking": [{"topic": "a*", "fields": ["id"]}]}
    document = {"clusters": {"prod": cluster}, "endpoints": {"main": main}}
    before = loaded(yaml.safe_dump(document))["main"]
    import_rows(tmp_path / "kafka-mcp.yaml", read_config(tmp_path / "kafka-mcp.yaml"))
    assert Cluster.objects.get().config_file == Endpoint.objects.get().config_file == ""

    exported = export_yaml()
    Cluster.objects.all().delete()
    monkeypatch.setenv("KAFKA_PROD_PLAIN_PASS", "hunter2")
    monkeypatch.setenv("KAFKA_PROD_TLS_KEY", client.key)
    after = loaded(exported, "exported.yaml")["main"]

    assert not any(text in exported for text in ("hunter2", "PRIVATE KEY", "from-the-environment"))
    for part in ("_connection", "_decoding", "_masking"):
        assert getattr(after.cluster.topics, part) == getattr(before.cluster.topics, part)
    for part in ("tools", "approval", "read_only", "path"):
        assert getattr(after, part) == getattr(before, part)
    assert Cluster.objects.get().lag_interval == timedelta(seconds=5)
