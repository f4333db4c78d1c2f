"""A batch reads a topic once for all its keys, and then only what is new."""

import json

import pytest

from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.key_matching import KeyMatcher, LookupKey
from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.kafka.topics import describe_topic
from clusters.key_location import KeySearch
from clusters.producing.placement import COMPACTED_LIMITS
from endpoints.approvals.decisions import approve
from endpoints.models import Approval
from tests.support.groups import drop_records
from tests.support.rows import add_user

COMPACTED = {"cleanup.policy": "compact"}


@pytest.fixture
def compared(monkeypatch):
    """The stored keys that searches have read in this process, as an approval's does."""
    keys, matches = [], KeyMatcher.matches

    def counting(self, data, headers):
        keys.append(data)
        return matches(self, data, headers)

    monkeypatch.setattr(KeyMatcher, "matches", counting)
    return keys


@pytest.mark.parametrize("tool", ["produce_message", "copy_message"])
def test_an_approved_batch_reads_each_record_once(connect, topics, compared, tool):
    topic, source = topics.create(partitions=3, config=COMPACTED), topics.create()
    stored = [{"key": f'{{"id":{n}}}', "value": "old", "partition": n % 3} for n in range(300)]
    topics.produce(topic, stored)
    keys = [json.dumps({"id": n}) for n in range(20)]
    topics.produce(source, [{"key": key, "value": "new"} for key in keys])
    route = {"source_topic": source, "source_partition": 0, "destination_topic": topic}
    items = {
        "produce_message": [{"topic": topic, "key": key, "value": "new"} for key in keys],
        "copy_message": [route | {"source_offset": n} for n in range(20)],
    }[tool]

    asked = connect(approval=True).call(tool, items=items, confirm=True)["approval"]["id"]
    approval = Approval.objects.get(pk=asked)

    approve(approval, add_user("Approvers"))

    results = [entry["result"] for entry in approval.result["results"]]
    assert [result["written_partition"] for result in results] == [n % 3 for n in range(20)]
    assert all("replaces the value" in result["warnings"][0] for result in results)
    # The last item's record comes after the last check.
    assert len(compared) == 300 + 19


def test_an_item_sees_what_an_earlier_one_of_its_batch_wrote(agent, topics):
    topic = topics.create(partitions=3, config=COMPACTED)
    topics.produce(topic, [{"key": "k", "value": "old", "partition": n} for n in (0, 2)])
    items = [{"topic": topic, "key": "k", "tombstone": True}] * 2 + [{"topic": "", "value": "v"}]

    *written, failed = agent.call("produce_message", items=items, confirm=True)["results"]

    assert {entry["result"]["written_partition"] for entry in written} == {0, 2}
    assert "topic" in failed["error"]


def test_a_second_look_finds_new_records_and_forgets_deleted_ones(kafka, topics):
    topic = topics.create()
    topics.produce(topic, [{"key": "a", "value": "v"}])
    connection = Connection("test", tuple(kafka.brokers.split(",")))
    decoder = TopicDecoder(Decoding(), Masking(()), topic)
    keys = [LookupKey(key, decoder.unmasked_keys.decode(key)) for key in (b"a", b"b")]
    matcher = KeyMatcher(decoder, keys)
    search = KeySearch(connection, describe_topic(connection, topic), matcher, COMPACTED_LIMITS)

    def offsets():
        return [[stored.offset for stored in found.stored] for found in search.locate()]

    assert offsets() == [[0], []]
    topics.produce(topic, [{"key": "b", "value": "v"}])
    assert offsets() == [[0], [1]]
    drop_records(topics, topic, 1)
    assert offsets() == [[], [1]]
