"""Records that are not shaped as a mask's path is, and other systems' credentials, through MCP."""

import json
from random import Random

import pytest

from endpoints.catalogue import all_tools
from tests.support import reshaping, state_records
from tests.support.agent import ItemFailed
from tests.support.groups import commit
from tests.support.page_clients import page_client
from tests.support.rows import calls_on, unique
from tests.support.serializers import proto_classes
from tests.tools.messages.test_masking_sweep import EVERYTHING, MARKER, answer, sweep

R = "[redacted]"
TWICE = json.dumps(json.dumps({"ssn": MARKER}))
RULE = {"fields": "\n".join((*reshaping.PATHS, "recipients[*].address"))}
ROWS = [
    ({"accounts": [{"iban": MARKER, "id": 1}]}, {"accounts": [{"iban": R, "id": 1}]}),
    ({"recipients": {"to": {"address": MARKER}}}, {"recipients": {"to": {"address": R}}}),
    ({"card": {"shop.Card": {"number": MARKER}}}, {"card": {"shop.Card": {"number": R}}}),
    ({"request": TWICE, "id": 1}, {"request": R, "id": 1}),
]
RANDOM_RECORDS = 60


def record_at(agent, topic, offset):
    return agent.one("get_message", topic=topic, partition=0, offset=offset)["message"]


def everything_said(agent, topic, copy, group, count):
    return sweep(agent, topic, copy, group) | said_of_each_record(agent, topic, copy, count)


def said_of_each_record(agent, topic, copy, count):
    said = {}
    source = {"source_topic": topic, "source_partition": 0, "destination_topic": copy}
    for start in range(0, count, 20):
        offsets = range(start, min(count, start + 20))
        reads = [{"topic": topic, "partition": 0, "offset": offset} for offset in offsets]
        copies = [source | {"source_offset": offset} for offset in offsets]
        said["get_message", offsets] = answer(agent, "get_message", {"items": reads})
        said["copy_message", offsets] = answer(agent, "copy_message", {"items": copies})
    for read in (EVERYTHING, "JSON.stringify(value?.data)", "value?.note", "key", "headers.why"):
        script = f"return String({read}).includes('{MARKER}')"
        matches = agent.call("search_messages", topic=topic, script=script, count_only=True)
        said["script", read] = MARKER if matches["match_count"] else ""
    return said


def leaks(said):
    # The sweep gives produce_message the marker, and is shown its own words.
    found = {call for call, text in said.items() if reshaping.shows(text, MARKER)}
    return found - {("produce_message", 0)}


@pytest.fixture(scope="module")
def planted(topics, confluent):
    topic, random = topics.create(), Random(1)
    proto = proto_classes(("o.proto", 'syntax = "proto3"; message Order { bytes card = 1; }'))
    order = proto("Order")(card=json.dumps({"number": MARKER}).encode())
    records = [
        *({"value": json.dumps(document)} for document, _ in ROWS),
        {"value": confluent.protobuf(unique("other"), order)},
        {"key": TWICE, "value": "{}"},
        *(
            reshaping.planted(random, random.choice(reshaping.PATHS), MARKER)._asdict()
            for _ in range(RANDOM_RECORDS)
        ),
    ]
    topics.produce(topic, records)
    return topic, topics.create(name=f"{topic}-copy"), commit(topics, topic, {0: 3}), len(records)


def test_a_record_that_is_not_quite_the_paths_shape_is_masked(connect, planted):
    topic = planted[0]
    agent = connect(masking=[RULE | {"topic": topic}])
    *values, with_key = (record_at(agent, topic, offset) for offset in range(len(ROWS) + 2))
    assert [json.loads(each["value"]) for each in values] == [
        *(expected for _, expected in ROWS),
        {"card": R},
    ]
    assert with_key["key"] == R


def test_without_masks_the_search_for_the_secret_finds_it(connect, planted):
    topic, copy, _, count = planted
    said = said_of_each_record(connect(), topic, copy, count)
    assert leaks(said) == said.keys()


def test_no_tool_shows_a_secret_however_its_record_is_shaped(connect, planted, server):
    agent = connect(masking=[RULE | {"topic": f"{planted[0]}*"}])
    said = everything_said(agent, *planted)
    assert {name for name, _ in said} >= all_tools().keys() - {"get_approval"}
    assert leaks(said) == set()
    assert MARKER not in str(list(calls_on(agent.endpoint).values())) + server.log


@pytest.mark.parametrize("masked", [False, True])
def test_an_approvers_page_shows_no_secret_of_a_copy(connect, planted, masked):
    topic, copy, *_ = planted
    agent = connect(approval=True, masking=[RULE | {"topic": f"{topic}*"}] if masked else [])
    source = {"source_topic": topic, "source_partition": 0, "destination_topic": copy}
    items = [source | {"source_offset": offset} for offset in range(20)]
    asked = agent.call("copy_message", confirm=True, items=items)
    page = page_client("Approvers").get(f"/approvals/{asked['approval']['id']}/").text
    assert topic in page
    assert reshaping.shows(page + json.dumps(asked), MARKER) != masked


@pytest.fixture(scope="module")
def state(topics):
    """Other systems' records, on a topic whose name says nothing of them."""
    topic, records = topics.create(), [(b"k", b"{}"), *state_records.recognized_by_content(MARKER)]
    topics.produce(topic, [{"key": key, "value": value} for key, value in records])
    return topic, topics.create(), commit(topics, topic, {0: 1}), len(records)


def test_a_read_only_endpoint_reads_connects_config_without_its_password(connect, state):
    shown = record_at(connect(read_only=True), state[0], 1)["value"]
    assert shown == state_records.connect_config(R)[1].decode()


def test_no_tool_shows_another_systems_credentials(agent, state):
    assert leaks(everything_said(agent, *state)) == set()
    script = f"return value?.properties?.['connection.password'] === '{MARKER}'"
    assert agent.call("search_messages", topic=state[0], script=script)["match_count"] == 0


def test_a_record_with_credentials_cannot_be_copied(agent, topics, state):
    topic, copy, *_ = state
    source = {"source_topic": topic, "source_partition": 0, "destination_topic": copy}
    with pytest.raises(ItemFailed, match="holds another system's credentials"):
        agent.one("copy_message", confirm=True, source_offset=1, **source)
    agent.one("copy_message", confirm=True, source_offset=0, **source)
    assert [record.key() for record in topics.read(copy)] == [b"k"]


def test_ksqldbs_command_topic_shows_its_statements_without_credentials(agent, topics):
    topic = topics.create(name=f"_confluent-ksql-{unique('service')}_command_topic")
    key, value = state_records.ksql_command(MARKER)
    topics.produce(topic, [{"key": key, "value": value}])
    shown = record_at(agent, topic, 0)["value"]
    assert "CREATE SINK CONNECTOR" in shown and MARKER not in shown
    groups = agent.call("search_messages", topic=topic, group_by="return value.statement")
    assert R in str(groups) and MARKER not in str(groups)
