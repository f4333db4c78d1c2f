import csv
import gzip
import json
import stat
from base64 import b64decode
from datetime import timedelta
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext
from django.test import Client
from django.utils import timezone

from audit.models import AuditRecord
from endpoints.jobs.lifecycle import delete_old
from endpoints.jobs.models import Export
from kafkamcp.sandbox import Registry
from tests.support.agent import Agent, CallFailed, bearer, http_client
from tests.support.rows import add_cluster, add_token, add_user, unique

SCHEMA = json.dumps({"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}]})


def export(agent, topic, suffix=".jsonl", **arguments):
    arguments = {"output_file": unique("export") + suffix, "direction": "oldest_first"} | arguments
    return agent.call("search_messages", topic=topic, **arguments)


def lines_of(result):
    return [json.loads(line) for line in Path(result["output_file"]).read_bytes().splitlines()]


def fetch(result, secret=None):
    with http_client() as client:
        return client.get(result["download_url"], headers=bearer(secret))


def fetch_logged_in(result, user):
    browser = Client()
    browser.force_login(user)
    with http_client(cookies={name: c.value for name, c in browser.cookies.items()}) as client:
        return client.get(result["download_url"])


def avro(registry_url, topic, number):
    serializer = AvroSerializer(SchemaRegistryClient({"url": registry_url}), SCHEMA)
    return serializer({"n": number}, SerializationContext(topic, "value"))


def rebuild(line):
    def part(name, format_name):
        if f"{name}_base64" in line:
            return b64decode(line[f"{name}_base64"])
        if format_name == "null":
            return None
        return b64decode(line[name]) if format_name == "binary" else line[name].encode()

    headers = [(name, value.encode()) for name, value in line.get("headers", {}).items()]
    if "header_list" in line:
        decode = {"utf8": str.encode, "base64": b64decode, "null": lambda _: None}
        headers = [(h["name"], decode[h["encoding"]](h["value"])) for h in line["header_list"]]
    return part("key", line.get("key_format")), part("value", line["format"]), headers


@pytest.mark.parametrize("direction", ["oldest_first", "newest_first"])
def test_every_match_is_exported_once_and_in_order(agent, numbers, direction):
    script = "return value % 7 === 0"

    result = export(agent, numbers, script=script, direction=direction, max_messages_scanned=10**6)

    sign = 1 if direction == "oldest_first" else -1
    expected = sorted(range(0, 60_000, 7), key=lambda n: (n % 3, sign * n))
    assert [int(line["value"]) for line in lines_of(result)] == expected
    assert result["written_messages"] == result["match_count"] == len(expected)
    assert (len(result["matches"]), result["complete"]) == (10, True)
    assert stat.S_IMODE(Path(result["output_file"]).stat().st_mode) == 0o600


def test_jsonl_rebuilds_each_record_byte_for_byte(agent, topics, kafka):
    topic = topics.create()
    framed = avro(kafka.schema_registry, topic, 2**60)
    values = [
        None,
        b"",
        b"null",
        b' { "a" : 1.0 }\n',
        b"\xff\x00",
        framed,
        "é\u2028".encode() * 999,
    ]
    headers = [[], [("b", b"1"), ("a", b"2")], [("a", b"1"), ("a", None), ("x", b"\xc3(")]]
    records = [
        (key, value, h) for key, h in zip(values, headers * 3, strict=False) for value in values
    ]
    topics.produce(topic, [{"key": k, "value": v, "headers": h} for k, v, h in records])

    result = export(agent, topic, max_value_bytes=4)

    assert [rebuild(line) for line in lines_of(result)] == records


def test_an_export_counts_what_it_could_not_decode_and_keeps_its_bytes(agent, topics, kafka):
    topic = topics.create()
    whole = avro(kafka.schema_registry, topic, 2**60)
    topics.produce(topic, [whole, whole[:-1]])

    result = export(agent, topic)

    assert (result["undecodable_messages"], result["complete"]) == (1, True)
    assert [rebuild(line)[1] for line in lines_of(result)] == [whole, whole[:-1]]


def test_a_masked_export_holds_no_stored_bytes(connect, topics, kafka):
    topic = topics.create()
    topics.produce(topic, [avro(kafka.schema_registry, topic, 4711)])

    [line] = lines_of(export(connect(masking=[{"topic": topic, "fields": ["n"]}]), topic))

    assert "value_base64" not in line
    assert "4711" not in line["value"]


def test_gzip_holds_the_same_lines(agent, numbers):
    plain, packed = (export(agent, numbers, suffix) for suffix in (".jsonl", ".jsonl.gz"))

    assert (
        gzip.decompress(fetch(packed, agent.secret).content) == fetch(plain, agent.secret).content
    )


def test_csv_cells_cannot_become_formulas(agent, topics):
    topic = topics.create()
    topics.produce(
        topic, [{"key": "@key", "value": "=1;=2"}, {"value": 'a,"b"\nc', "headers": {"h": "1"}}]
    )

    with Path(export(agent, topic, ".csv")["output_file"]).open(newline="") as file:
        rows = [(row["key"], row["value"], row["headers"]) for row in csv.DictReader(file)]

    assert rows == [("'@key", "'=1;'=2", ""), ("", 'a,"b"\nc', '{"h":"1"}')]


def test_a_name_that_is_taken_is_never_overwritten(agent, numbers):
    name = unique("é #1") + ".jsonl.gz"

    first, second = (export(agent, numbers, output_file=name, to_offset=n) for n in (1, 0))

    assert Path(first["output_file"]).name == name
    assert second["output_file"] != first["output_file"]
    assert second["output_file"].endswith(".jsonl.gz")
    assert gzip.decompress(fetch(first, agent.secret).content).count(b"\n") == 3
    assert gzip.decompress(fetch(second, agent.secret).content) == b""


def test_only_the_owner_or_an_operator_downloads_and_each_try_is_audited(connect, numbers):
    agent, operator = connect(), add_user("Operators")
    owner, result = agent.token.user, export(agent, numbers, to_offset=1)
    elsewhere = connect(user=owner)

    statuses = [
        fetch(result, agent.secret).status_code,
        fetch_logged_in(result, owner).status_code,
        fetch_logged_in(result, operator).status_code,
        fetch(result).status_code,
        fetch(result, elsewhere.secret).status_code,
        fetch(result, add_token(agent.endpoint).secret).status_code,
        fetch(result, add_token(agent.endpoint, user=operator).secret).status_code,
        fetch_logged_in(result, add_user("Auditors")).status_code,
    ]
    agent.token.revoke(by="test")
    statuses.append(fetch(result, agent.secret).status_code)

    assert statuses == [200, 200, 200, 401, 403, 403, 403, 403, 403]
    records = AuditRecord.objects.filter(kind="download", endpoint=agent.endpoint.name).reverse()
    assert [record.outcome for record in records] == ["ok"] * 3 + ["denied"] * 6
    assert records[0].user == owner.username


def test_an_export_made_without_a_token_lasts_only_while_none_is_needed(connect, numbers):
    known = connect(auth="none", read_only=True)
    with Agent.over_http(known.url) as anonymous:
        result = export(anonymous, numbers, to_offset=1)

    assert fetch(result).status_code == 200
    known.endpoint.auth = "token"
    known.endpoint.save()
    assert fetch(result).status_code == 401


def test_a_new_mask_closes_earlier_exports(connect, numbers):
    agent = connect()
    result = export(agent, numbers, to_offset=1)

    agent.endpoint.masking_rules.create(topic=numbers, key=True)

    assert "masks have changed" in fetch(result, agent.secret).text


def test_an_endpoint_can_have_exports_switched_off(connect, numbers):
    with pytest.raises(CallFailed, match="switched off"):
        export(connect(exports=False), numbers)


def test_an_expired_export_is_refused_and_then_deleted(agent, numbers):
    result = export(agent, numbers, to_offset=1)
    file = Path(result["output_file"])
    Export.objects.filter(name=file.name).update(expires_at=timezone.now() - timedelta(seconds=1))

    assert fetch(result, agent.secret).status_code == 404
    delete_old()
    assert not file.exists()


def test_a_registry_outage_is_not_complete_and_its_cursor_repeats_nothing(connect, topics, kafka):
    topic = topics.create(2)
    with Registry() as registry:
        agent = connect(add_cluster(kafka.brokers, registry.url))
        framed = avro(registry.url, topic, 1)
        topics.produce(topic, [{"value": framed, "partition": 0}, {"value": "x", "partition": 1}])
        registry.available = False
        found = agent.call("search_messages", topic=topic, script="return value.n === 1")
        first = export(agent, topic, script="return offset === 0")
        registry.available = True
        # Another spelling of its address, since a failure to reach it is remembered for a while.
        agent = connect(add_cluster(kafka.brokers, registry.url.replace("127.0.0.1", "localhost")))
        rest = export(agent, topic, script="return offset === 0", cursor=first["cursor"])

    assert (found["stopped_reason"], found["undecodable_messages"]) == ("registry_unavailable", 2)
    assert [each["cause"] for each in found["undecodable_causes"]] == [
        "registry_unavailable",
        "text",
    ]
    assert (found["complete"], first["complete"], rest["complete"]) == (False, False, True)
    assert [line["value"] for line in lines_of(first) + lines_of(rest)] == ["x", '{"n":1}']
