import json

import pytest

from clusters.codecs.formats import compile_format
from clusters.codecs.masks.credentials import QuotedCredentials, names_a_credential
from clusters.codecs.masks.rules import Masking, MaskRule
from clusters.codecs.settings import Decoding
from clusters.scripting.columns import ColumnBuilder
from tests.support import state_records
from tests.support.payloads import batch, decoder, message
from tests.support.reshaping import shows
from tests.support.serializers import show

R = "[redacted]"
SECRET = "zq7marker9xk"
RECORDS = state_records.recognized_by_content(SECRET)
CREDENTIALS = """connection.password database.history.producer.sasl.jaas.config ssl.keystore.key
    aws.secret.access.key aws.access.key.id value.converter.basic.auth.user.info keyfile
    gcs.credentials.json snowflake.private.key snowflake.private.key.passphrase splunk.hec.token
    sasl.oauthbearer.client.secret azblob.account.key connect.cosmos.master.key datadog.api_key
    camel.kamelet.aws-s3-sink.secretKey salesforce.password.token PGPASSWORD redis.auth db.pwd
    confluent.license slack.webhook.url X-Api-Key Authorization password2"""
OTHERS = """key.converter key.ignore message.key.columns pk.fields connection.user connection.url
    basic.auth.credentials.source sasl.oauthbearer.token.endpoint.url ssl.keystore.location
    rabbitmq.routing.key s3.credentials.provider.class primaryKeyColumnNames resume_token
    InvalidTokenException Token.java bypass author sasl.mechanism"""


def test_a_credential_is_told_by_its_name():
    assert (
        list(filter(names_a_credential, f"{CREDENTIALS} {OTHERS}".split())) == CREDENTIALS.split()
    )


@pytest.mark.parametrize(
    "text",
    [
        "mongodb+srv://shop:<p@ss/w:rd>@db.example/shop",
        "https://<ghp_0123456789abcdef>@git.example",
        "jdbc:sqlserver://db;user=sa;password=<{a;b}>;encrypt=true",
        "jdbc:mysql://db/shop?password=<a&b>&useSSL=true",
        "jdbc:oracle:thin:scott/<tiger>@db:1521:shop",
        "Endpoint=sb://bus/;SharedAccessKeyName=root;SharedAccessKey=<a+b=>",
        'required username="shop" password=<"a \\" b">;',
        "Accept:application/json,Authorization:<Basic c2hvcDp4>,X-Trace:1",
        '{"private_key": <"abc">, "client_email": "a@b"}',
        "-----BEGIN RSA PRIVATE KEY-----<\nabc\n>-----END RSA PRIVATE KEY-----",
        "Invalid value <a b> for configuration connection.password: too short",
        "Value not specified for key <'abc'> in JAAS config",
        "ALTER USER app IDENTIFIED WITH caching_sha2_password AS <'a''b'> REQUIRE NONE",
        "CREATE ROLE app PASSWORD <'abc'>",
        "CREATE TABLE users (password VARCHAR(20), token TEXT)",
        "Access denied for user 'shop' (using password: YES)\n\tat Token.parse(Token.java:12)",
        "jdbc:mysql://shop:${env:PASSWORD}@db/shop?password=${file:/etc/db:password}",
        "Invalid value -1 for configuration tasks.max, see http://db:8083/connectors",
    ],
)
def test_only_the_credential_in_a_text_is_hidden(text):
    before, _, rest = text.partition("<")
    secret, _, after = rest.partition(">")
    expected = before + R + after if secret else text
    assert QuotedCredentials().hidden_in(before + secret + after) == expected


def test_the_rest_of_a_connectors_configuration_is_shown():
    key, value = state_records.connect_config(SECRET)
    assert show(value, key=key)["value"] == value.decode().replace(SECRET, R)


def test_a_placeholder_stays_and_a_common_word_is_not_given_away_by_its_absence():
    kept = {"connector.class": "io.debezium.postgres.Connector", "ssl.key.password": "${env:KEY}"}
    value = state_records.compact({"properties": kept | {"database.password": "postgres"}})
    shown = json.loads(show(value, key=b"connector-shop")["value"])
    assert shown == {"properties": kept | {"database.password": R}}


@pytest.mark.parametrize("format_name", ["", "json", "text", "binary", "msgpack"])
@pytest.mark.parametrize(("key", "value"), RECORDS)
def test_no_format_or_shortcut_shows_a_credential_among_ordinary_records(key, value, format_name):
    formats = [compile_format("t", "value", format_name)] if format_name else []
    assert not shows(str(show(value, Decoding(formats=tuple(formats)), key=key)), SECRET)
    records = batch([message(b'{"a":1}', b"k"), message(value, key), message(b"{}")])
    for fields in (None, *({name: None} for name in ("properties", "key", "trace", "ddl"))):
        text, attached = (
            ColumnBuilder(decoder(*formats), {"key": None, "value": fields}).columns(records).pack()
        )
        assert not shows(text + attached.decode("latin-1"), SECRET)


@pytest.mark.parametrize(
    "topic", ["_confluent-ksql-default__command_topic", "east._confluent-ksql-a_command_topic"]
)
def test_ksqldb_is_told_by_its_topics_name(topic):
    key, value = state_records.ksql_command(SECRET)
    shown = show(value, key=key, topic=topic)["value"]
    assert SECRET not in shown and "CREATE SINK CONNECTOR" in shown


def test_an_endpoint_with_masks_gets_no_trace_since_one_can_quote_a_record():
    key, value = b"status-task-a-0", b'{"state":"FAILED","trace":"bad row 4111"}'
    assert show(value, key=key)["value"] == value.decode()
    masking = Masking((MaskRule("orders", ("card",)),))
    assert json.loads(show(value, key=key, masking=masking)["value"])["trace"] == R


@pytest.mark.parametrize("key", [None, b"task-7-1", b"connector-usb", b"session-key"])
def test_an_ordinary_record_is_shown_whole_and_takes_the_shortcuts(key):
    value = b'{"password": "reset", "source": {}}'
    assert show(value, key=key)["value"] == value.decode()
    assert not decoder().may_hide("value", None, batch([message(value, key)]))
