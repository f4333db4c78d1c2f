"""Plants a marker in everything that masks hide, and looks for it in all that any tool gives."""

import gzip
import json
from base64 import b64encode
from pathlib import Path

import pytest
from confluent_kafka import Consumer

from endpoints.approvals.decisions import approve
from endpoints.catalogue import all_tools
from endpoints.models import Approval
from tests.support.agent import CallFailed
from tests.support.groups import commit, wait_for_assignment
from tests.support.rows import add_user, calls_on, unique
from tests.support.serializers import proto_classes, record_schema

MARKER = "zq7marker9xk"
# Base64 spells the same bytes in three ways, according to where they begin.
SPELLINGS = [MARKER, *(b64encode(MARKER[skip : skip + 9].encode()).decode() for skip in range(3))]
PROTO = """syntax = "proto3"; import "google/protobuf/any.proto";
    message Order { string pin = 1; google.protobuf.Any card = 2; }"""
EVERYTHING = "JSON.stringify([key, value, headers])"
PROBES = [
    f"return value?.pin === '{MARKER}'",
    f"return value?.card?.number === '{MARKER}'",
    f"return value?.['p' + 'in'] === '{MARKER}'",
    f"return key === '{MARKER}'",
    f"return headers.token === '{MARKER}'",
    f"return String(value).includes('{MARKER}')",
    f"return value instanceof Uint8Array && String.fromCharCode(...value).includes('{MARKER}')",
    f"return {EVERYTHING}.includes('{MARKER}')",
]


@pytest.fixture(scope="module")
def planted(topics, confluent):
    """A topic, a topic to copy to, and a live group that is stuck on an undecodable record."""
    topic = topics.create(config={"retention.ms": "-1"})
    document = {"pin": MARKER, "card": {"number": MARKER}}
    schema = record_schema(pin="string", card=record_schema("Card", number="string"))
    avro = confluent.avro(topic, schema, document)
    card = {"type_url": "x/unknown.Card", "value": b"\n\x0c" + MARKER.encode()}
    order = proto_classes(("order.proto", PROTO))("Order")(pin=MARKER, card=card)
    values = [
        *[avro] * 3,
        avro + b"left over",
        *[avro] * 3,
        json.dumps(document),
        confluent.protobuf(unique("other"), order),
        confluent.json(unique("other"), {"title": "Order"}, document),
        json.dumps(document)[:-1],
        b"\xff" + MARKER.encode(),
        b"\0\x7f\xff\xff\xff" + MARKER.encode(),
    ]
    record = {"key": MARKER, "headers": [("token", b"\xff" + MARKER.encode()), ("token", MARKER)]}
    topics.produce(topic, [record | {"value": value, "timestamp": 1000} for value in values])
    group = commit(topics, topic, {0: 3})
    member = Consumer(topics.settings | {"group.id": group, "enable.auto.commit": False})
    member.subscribe([topic])
    assert member.poll(60)
    wait_for_assignment(topics, group, 1)
    yield topic, topics.create(name=f"{topic}-copy"), group
    member.close()


def sweep(agent, topic, copy, group):
    """What each tool answers and exports. A new tool is called with the arguments known here."""
    known = {
        **dict.fromkeys(["topic", "source_topic"], topic),
        **dict.fromkeys(["partition", "source_partition", "offset"], 0),
        **{"destination_topic": copy, "group": group, "cluster": agent.endpoint.cluster.name},
        **{"source_offset": 7, "context": 20, "before_offset": 1, "skip_consume_rate": True},
        **{"value": json.dumps({"pin": MARKER}), "key": MARKER, "headers": {"token": MARKER}},
        **{"topics": [topic], "max_matches": 20, "set": {"retention.ms": "1"}},
    }
    special = {
        "add_partitions": [{"partitions": 2}],
        "build_playground_url": [{"cluster": None}],
        "copy_message": [{}, {"source_offset": 3}],
        "search_messages": [
            {},
            {"group_by": f"return {EVERYTHING}"},
            {"group_by": "return value?.pin"},
            {"script": f"throw new Error({EVERYTHING})"},
            {"script": f"if (offset == 0) throw {EVERYTHING}; return false"},
            *({"output_file": unique("all") + end} for end in (".jsonl", ".jsonl.gz", ".csv")),
            {"background": True},
        ],
    }
    said = {}
    for name, tool in agent.tools().items():
        fields = tool.input_schema.get("properties", {})
        item_fields = fields["items"]["items"]["properties"] if "items" in fields else fields
        for index, more in enumerate(special.get(name, [{}])):
            item = {field: known[field] for field in item_fields.keys() & known.keys()} | more
            said[name, index] = answer(
                agent, name, {"items": [item]} if "items" in fields else item
            )
    assert {name for name, _ in said} >= all_tools().keys() - {"get_approval"}
    return said


def answer(agent, name, arguments):
    try:
        result = agent.call(name, **arguments)
    except CallFailed as error:
        return str(error)
    if arguments.get("background"):
        result = agent.call("get_job", id=result["job"]["id"], wait_seconds=60)
    exported = Path(result["output_file"]).read_bytes() if "output_file" in result else b""
    unzipped = gzip.decompress(exported) if exported.startswith(b"\x1f\x8b") else exported
    return json.dumps(result) + unzipped.decode()


def leaks(said):
    return {call for call, text in said.items() if any(each in text for each in SPELLINGS)}


def matches(agent, topic):
    counts = (agent.call("search_messages", topic=topic, script=p, count_only=True) for p in PROBES)
    return [count["match_count"] for count in counts]


def test_without_masks_the_sweep_finds_the_marker_wherever_content_is_shown(connect, planted):
    agent = connect()
    found = leaks(sweep(agent, *planted))
    assert found >= {
        *(("search_messages", index) for index in range(9)),
        *((name, 0) for name in ("get_message", "sample_messages", "produce_message")),
        *(("copy_message", index) for index in range(2)),
    }
    assert all(matches(agent, planted[0]))


@pytest.mark.parametrize("action", ["redact", "hash"])
def test_no_tool_shows_or_confirms_a_masked_value(connect, planted, server, action):
    topic = planted[0]
    hidden = {"fields": "pin\ncard.number", "headers": "token", "key": True}
    agent = connect(masking=[{"topic": f"{topic}*", "action": action, **hidden}])
    said = sweep(agent, *planted)
    assert leaks(said) == set()
    assert "Withheld" in said["diagnose", 0]
    assert "Withheld" in said["copy_message", 1]
    assert matches(agent, topic) == [0] * len(PROBES)
    assert MARKER not in str(list(calls_on(agent.endpoint).values())) + server.log


@pytest.mark.parametrize("masked", [False, True])
def test_an_approval_shows_no_masked_value_while_it_waits_or_after(connect, planted, masked):
    topic, copy, _ = planted
    rule = {"topic": f"{topic}*", "fields": "pin\ncard.number", "headers": "token", "key": True}
    agent = connect(approval=True, masking=[rule] if masked else [])
    item = {"source_topic": topic, "source_partition": 0, "source_offset": 7}
    asked = agent.call("copy_message", confirm=True, items=[item | {"destination_topic": copy}])
    follow = {"id": asked["approval"]["id"]}
    said = {"request": json.dumps(asked), "waiting": answer(agent, "get_approval", follow)}
    approve(Approval.objects.get(pk=follow["id"]), add_user("Approvers"))
    said["applied"] = answer(agent, "get_approval", follow)
    assert json.loads(said["applied"])["result"]["applied"] == 1
    assert leaks(said) == (set() if masked else {"request"})
