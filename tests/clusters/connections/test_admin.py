import html

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone
from google.protobuf import descriptor_pb2, timestamp_pb2

from audit.models import AuditRecord
from clusters.lag.models import TrackedGroup
from clusters.models import Cluster, SchemaRegistry
from kafkamcp.sandbox import Registry
from kafkamcp.sandbox.ports import free_port
from tests.clusters.connections.admin_form import ClusterPage
from tests.support.certificates import Authority
from tests.support.rows import add_cluster, add_endpoint, add_user, unique

AGAIN = "Enter this again: you changed where or how it is sent."
SUPERUSER_ONLY = "Only a superuser may use {env:...} or {file:...}."
CLIENT = Authority().issue("client")
MONEY = b'syntax = "proto3"; package shop; message Money { int64 cents = 1; }'
ORDER = b"""syntax = "proto3"; package shop; import "shop/money.proto";
message Order { Money total = 1; }"""


@pytest.fixture(scope="module")
def operator(database):
    return ClusterPage(add_user("Operators"))


@pytest.fixture(scope="module")
def superuser(database):
    return ClusterPage(add_user(is_superuser=True, is_staff=True))


@pytest.fixture
def stored(database):
    cluster = add_cluster("a:1\nb:2", tls_enabled=True, tls_ca=CLIENT.ca)
    cluster.sasl_entries.create(mechanism="scram-sha-512", user="reader", password="first")
    return cluster


def passwords(cluster):
    return [login.password for login in Cluster.objects.get(pk=cluster.pk).connection().sasl]


def test_an_operator_adds_a_secured_cluster_and_tests_it(operator, secured):
    login = {"mechanism": "scram-sha-512", "user": "admin", "password": secured.password("admin")}
    name = unique("prod")
    fields = {"brokers": secured.address(listener="SCRAMTLS"), "tls_ca": secured.authority.pem}
    with Registry(bearer_token="token", tls=secured.authority.server_context()) as registry:
        schemas = {"urls": registry.url, "bearer_token": "token", "tls_ca": secured.authority.pem}
        parts = {"sasl_entries": login, "registry": schemas}
        errors = operator.save(
            add=parts, name=name, tls_enabled="on", lag_enabled="", _test="1", **fields
        )
    assert errors == []
    assert f"Connected to 1 of 1 brokers of {name} with SCRAM-SHA-512." in operator.text
    assert f"The Schema Registry of {name} answers." in operator.text


def test_the_list_action_reports_each_cluster_and_its_registry(operator, kafka):
    dead = add_cluster(f"127.0.0.1:{free_port()}")
    with Registry(basic_auth=("reader", "right")) as registry:
        alive = add_cluster(kafka.brokers, registry.url)
        action = {"action": "test_connection", "_selected_action": [dead.pk, alive.pk]}
        url = reverse("admin:clusters_cluster_changelist")
        page = html.unescape(operator.client.post(url, action, follow=True).text)
    assert f"Cannot connect to Kafka cluster '{dead}'. Connection refused:" in page
    assert f"Connected to 1 of 1 brokers of {alive}." in page
    assert f"Cluster '{alive}': The Schema Registry refused this server's credentials" in page


def test_only_those_who_may_see_clusters_may_test_one(operator, stored):
    url = reverse("admin:clusters_cluster_test", args=[stored.pk])
    assert operator.client.get(url).status_code == 405
    response = ClusterPage(add_user("Auditors", is_staff=True)).client.post(url)
    assert response.status_code == 403 or "login" in response.url


@pytest.mark.parametrize("changes", [{}, {"lag_interval": "30"}, {"brokers": "b:2, a:1"}])
def test_a_secret_left_empty_is_kept(operator, stored, changes):
    assert operator.save(stored, **changes) == []
    assert passwords(stored) == ["first"]


@pytest.mark.parametrize(
    "changes",
    [
        {"brokers": "elsewhere:9092"},
        {"brokers": "a:1 b:2 elsewhere:9092"},
        {"tls_enabled": "", "tls_ca": ""},
        {"tls_ca": Authority().pem},
        {"sasl_entries-0-mechanism": "plain"},
    ],
    ids=["moved", "added", "plaintext", "authority", "mechanism"],
)
def test_a_password_does_not_follow_a_change_of_destination(operator, stored, changes):
    before = Cluster.objects.get(pk=stored.pk).connection()
    assert AGAIN in operator.save(stored, **changes)
    assert Cluster.objects.get(pk=stored.pk).connection() == before
    assert operator.save(stored, **changes, **{"sasl_entries-0-password": "second"}) == []
    assert passwords(stored) == ["second"]


def test_leaving_a_login_out_of_the_request_does_not_move_it(operator, stored):
    hidden = {"sasl_entries-TOTAL_FORMS": 0, "sasl_entries-INITIAL_FORMS": 0}
    [error] = operator.save(stored, brokers="elsewhere:9092", **hidden)
    assert "has a login that the form lacks" in error


def test_a_cluster_may_move_once_its_login_is_deleted(operator, stored):
    assert operator.save(stored, brokers="elsewhere:9092", **{"sasl_entries-0-DELETE": "on"}) == []
    assert passwords(stored) == []


def test_other_secrets_do_not_follow_their_address_either(operator):
    files = {"tls_certificate": CLIENT.certificate, "tls_key": CLIENT.key}
    cluster = add_cluster("a:1", tls_enabled=True, **files)
    oauth = {"token_url": "https://login.test", "client_id": "a", "client_secret": "b"}
    cluster.sasl_entries.create(mechanism="oauthbearer", **oauth)
    SchemaRegistry.objects.create(cluster=cluster, urls="https://registry.test", bearer_token="c")
    assert operator.save(cluster) == []
    assert operator.save(cluster, brokers="elsewhere:1") == [AGAIN, AGAIN]
    assert operator.save(cluster, **{"sasl_entries-0-token_url": "https://other.test"}) == [AGAIN]
    assert operator.save(cluster, **{"registry-0-urls": "https://other.test"}) == [AGAIN]
    moved = {"registry-0-urls": "https://other.test", "registry-0-bearer_token-remove": "on"}
    assert operator.save(cluster, **moved) == []
    assert not SchemaRegistry.objects.get(cluster=cluster).bearer_token


def test_only_a_superuser_may_refer_to_the_servers_variables_and_files(
    operator, superuser, stored, monkeypatch
):
    monkeypatch.setenv("KAFKA_PASSWORD", "from the environment")
    reference = {"sasl_entries-0-password": "{env:KAFKA_PASSWORD}"}
    assert operator.save(stored, **reference) == [SUPERUSER_ONLY]
    file = {"tls_ca": " {file:/no/such} ", "sasl_entries-0-password": "second"}
    assert operator.save(stored, **file) == [SUPERUSER_ONLY]
    assert superuser.save(stored, **reference) == []
    assert operator.save(stored, lag_interval="30") == []
    assert passwords(stored) == ["from the environment"]


def test_only_a_superuser_may_lend_the_servers_aws_role(operator, superuser):
    cluster = add_cluster("msk:9098", tls_enabled=True)
    iam = {"sasl_entries": {"mechanism": "aws-msk-iam", "region": "eu-west-1"}}
    refused = ["Only a superuser may set up or move an IAM login."]
    assert operator.save(cluster, add=iam) == refused
    assert superuser.save(cluster, add=iam) == []
    assert operator.save(cluster, lag_interval="30") == []
    assert operator.save(cluster, brokers="elsewhere:9098") == refused


def test_switching_the_mechanism_drops_the_fields_that_it_hides(operator, stored):
    changes = {"mechanism": "oauthbearer", "token": "static", "extensions": "pool = a=b"}
    assert operator.save(stored, **{f"sasl_entries-0-{k}": v for k, v in changes.items()}) == []
    [login] = Cluster.objects.get(pk=stored.pk).connection().sasl
    assert (login.user, login.password, login.token) == ("", "", "static")
    assert login.extensions == (("pool", "a=b"),)


def test_a_cluster_from_a_file_is_read_only_and_says_which(superuser):
    cluster = add_cluster("a:1", config_file="/etc/<kafka-mcp>.yaml")
    cluster.sasl_entries.create(mechanism="plain", user="reader", password="first")
    cluster.topic_formats.create(topic="orders", format="int64")
    page = superuser.client.get(superuser.url(cluster)).text
    assert "Managed by <code>/etc/&lt;kafka-mcp&gt;.yaml</code>" in page
    assert 'name="_save"' not in page
    delete = reverse("admin:clusters_cluster_delete", args=[cluster.pk])
    for url in (superuser.url(cluster), delete):
        assert superuser.client.post(url, {"post": "yes"}).status_code == 403


def test_uploaded_proto_files_find_each_other_and_decode_the_topic(
    operator, kafka, topics, connect
):
    cluster, topic = add_cluster(kafka.brokers), topics.create()
    topics.produce(topic, [b"\x0a\x02\x08\x07"])
    files = [
        SimpleUploadedFile("order.proto", b"\xef\xbb\xbf" + ORDER.replace(b"\n", b"\r\n")),
        SimpleUploadedFile("money.proto", MONEY),
    ]
    row = {"topic": topic, "format": "protobuf", "message_type": "shop.Order"}
    assert operator.save(cluster, add={"topic_formats": row | {"schema_files": files}}) == []
    assert operator.save(cluster, **{"topic_formats-0-topic": f"{topic}*"}) == []
    read = connect(cluster).one("get_message", topic=topic, partition=0, offset=0)
    assert read["message"]["value"] == '{"total":{"cents":"7"}}'


def test_uploaded_files_keep_their_paths_whatever_comments_they_begin_with(operator, stored):
    files = [
        SimpleUploadedFile("my order.proto", b"// file: order.proto\n" + ORDER),
        SimpleUploadedFile("money.proto", b"// file: money.proto\n" + MONEY),
    ]
    row = {"topic": "t", "format": "protobuf", "message_type": "shop.Order", "schema_files": files}
    assert operator.save(stored, add={"topic_formats": row}) == []

    assert operator.save(stored, lag_interval="30") == []
    assert operator.save(stored, **{"topic_formats-0-part": "key"}) == []
    assert stored.topic_formats.get().sources.keys() == {"my order.proto", "shop/money.proto"}


def test_a_second_format_for_the_same_part_is_refused(operator, stored):
    stored.topic_formats.create(topic="orders", format="int64")
    assert operator.save(stored, add={"topic_formats": {"topic": "orders", "format": "text"}})
    assert stored.topic_formats.get().format == "int64"


def test_a_form_that_comes_back_with_errors_says_what_it_could_not_keep(operator, stored):
    upload = SimpleUploadedFile("a.avsc", b'"int"')
    row = {"topic": "t", "format": "avro", "schema_files": upload}
    typed = {"sasl_entries-0-password": "not-to-be-shown"}

    assert operator.save(stored, name="")
    assert "was not saved" not in operator.text
    assert operator.save(stored, add={"topic_formats": row}, name="", **typed)
    assert operator.text.count("was not saved") == 2
    assert "not-to-be-shown" not in operator.text


def test_deleting_a_cluster_lists_its_endpoints_and_not_each_row_of_history(operator, stored):
    endpoint = add_endpoint(stored)
    TrackedGroup.objects.create(cluster=stored, name_digest="d1ge57", saved_at=timezone.now())
    url = reverse("admin:clusters_cluster_delete", args=[stored.pk])

    page = operator.client.get(url).text
    operator.client.post(url, {"post": "yes"})

    assert endpoint.name in page and "d1ge57" not in page
    assert not Cluster.objects.filter(pk=stored.pk).exists()


def test_the_list_action_deletes_nothing_that_a_file_manages(operator, stored):
    from_file = add_cluster("a:1", config_file="/etc/kafka-mcp.yaml")
    add_endpoint(stored, config_file="/etc/kafka-mcp.yaml")
    url = reverse("admin:clusters_cluster_changelist")

    for cluster in (from_file, stored):
        action = {"action": "delete_selected", "_selected_action": [cluster.pk], "post": "yes"}
        assert operator.client.post(url, action).status_code == 403


def test_a_descriptor_set_is_kept_until_text_replaces_it(operator, stored):
    files = descriptor_pb2.FileDescriptorSet()
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    upload = SimpleUploadedFile("set.pb", files.SerializeToString())
    row = {"topic": "t", "format": "protobuf", "message_type": "google.protobuf.Timestamp"}
    assert operator.save(stored, add={"topic_formats": row | {"descriptor_file": upload}}) == []
    assert operator.save(stored, **{"topic_formats-0-part": "key"}) == []
    assert stored.topic_formats.get().descriptor_set
    files.file[0].message_type.add(name="Added")
    upload = SimpleUploadedFile("set.pb", files.SerializeToString())
    assert operator.save(stored, **{"topic_formats-0-descriptor_file": upload}) == []
    assert "descriptor set" in AuditRecord.objects.filter(cluster=stored.name).first().targets
    text = {"topic_formats-0-sources": MONEY.decode(), "topic_formats-0-message_type": "shop.Money"}
    assert operator.save(stored, **text) == []
    assert not stored.topic_formats.get().descriptor_set


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"sources": '{"type": "record"'}, "JSON"),
        ({"schema_files": SimpleUploadedFile("a.avsc", b"\xff\xfe{")}, "a.avsc is not UTF-8"),
    ],
)
def test_a_schema_that_does_not_load_is_not_saved(operator, stored, schema, expected):
    row = {"topic": "orders", "format": "avro", **schema}
    [error] = operator.save(stored, add={"topic_formats": row})
    assert expected in error
    assert not stored.topic_formats.exists()
