"""A tombstone or an update reaches the stored key, and claims no more than is known."""

import json

import pytest
from confluent_kafka import Producer, consistent, fnv1a, murmur2
from confluent_kafka.admin import NewPartitions
from confluent_kafka.schema_registry import header_schema_id_serializer

from tests.support.serializers import Serializers, record_schema
from tests.support.waiting import wait_until

COMPACTED = {"cleanup.policy": "compact"}
EAGER = COMPACTED | {"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
OLD_KEY = record_schema("shop.Key", id="long")
NEW_KEY = record_schema("shop.Key", id="long", region=("string", "eu"))


def produce(agent, topic, confirm=True, **item):
    item = item if "value" in item else item | {"tombstone": True}
    return agent.one("produce_message", confirm=confirm, topic=topic, **item)


def copy(agent, source, offset, destination, **more):
    address = {"source_topic": source, "source_partition": 0, "source_offset": offset}
    return agent.one("copy_message", confirm=True, destination_topic=destination, **address, **more)


def said(result):
    return " ".join(result.get("warnings", ()))


def away_from_java(key, count=3):
    """A record of this key, in a partition that murmur2 does not name."""
    return {"key": key, "value": "old", "partition": (murmur2(key, count) + 1) % count}


def values_once_compacted(topics, topic, count):
    """What is left when compaction has passed all that is there now."""

    def records():
        return [record for number in range(count) for record in topics.read(topic, number)]

    def send(key, value):
        topics.produce(topic, [{"key": key, "value": value, "partition": n} for n in range(count)])

    def passed():
        # Only closed segments are compacted, and only a later record closes one.
        send("marker", "later")
        return all(record.value() != b"first" for record in records())

    send("marker", "first")
    wait_until(passed, interval=0.5)
    return sorted(it.value() for it in records() if it.key() != b"marker" and it.value())


def test_compaction_removes_the_value_whoever_placed_or_serialized_its_key(
    agent, topics, confluent
):
    topic, source = topics.create(partitions=2, config=EAGER), topics.create()
    grown = next(k for n in range(99) if murmur2(k := b"grown-%d" % n, 3) == 2)
    topics.produce(topic, [{"key": grown, "value": "old"}], partitioner="murmur2")
    topics.admin.create_partitions([NewPartitions(topic, 3)])[topic].result(60)
    wait_until(lambda: topics._served(topic, 3))
    hashed = []
    for name, partitioner in (("consistent", consistent), ("fnv1a", fnv1a)):
        keys = (f"{name}-{n}".encode() for n in range(99))
        hashed.append(next(key for key in keys if partitioner(key, 3) != murmur2(key, 3)))
        topics.produce(topic, [{"key": hashed[-1], "value": "old"}], partitioner=name)
    headers = []
    in_header = {"headers": headers, "conf": {"schema.id.serializer": header_schema_id_serializer}}
    old = [confluent.avro(topic, OLD_KEY, {"id": n}, part="key") for n in (1, 2, 3)]
    bare = confluent.avro(topic, OLD_KEY, {"id": 4}, part="key", **in_header)
    old_id = confluent.register(f"{topic}-key", OLD_KEY)
    confluent.register(f"{topic}-key", NEW_KEY)
    keys = [*old[:2], b'{"b": 2, "a": 1}', b"\xff\x00", b"updated", b"copied", b'{"c": 3}']
    topics.produce(
        topic,
        [
            *map(away_from_java, keys),
            away_from_java(bare) | {"headers": headers},
            {"key": old[2], "value": "another key"},
        ],
    )
    topics.produce(source, [{"key": "copied"}, {"key": '{"c":3}', "value": "new by copy"}])

    results = [
        *(produce(agent, topic, key=key.decode()) for key in (grown, *hashed)),
        produce(agent, topic, key='{"id":2}'),
        produce(agent, topic, key='{"id":4}', key_schema={}),
        produce(agent, topic, key='{"a":1,"b":2}'),
        produce(agent, topic, key="/wA="),
        copy(agent, source, 0, topic),
        produce(agent, topic, key='{"id":1}', key_schema={}),
    ]
    assert all("this record deletes the value" in said(result) for result in results)
    assert results[-1]["key_encoding"] == {"format": "avro", "schema_id": old_id}
    assert "other bytes" in said(results[-1])
    assert "replaces the value" in said(produce(agent, topic, key="updated", value="new"))
    assert "replaces the value" in said(copy(agent, source, 1, topic))
    assert values_once_compacted(topics, topic, 3) == [b"another key", b"new", b"new by copy"]


def test_a_key_in_two_partitions_takes_two_tombstones(agent, topics):
    topic = topics.create(partitions=3, config=COMPACTED)
    stored = [{"key": "k", "value": "v", "partition": n, "timestamp": 9 - n} for n in (0, 2)]
    topics.produce(topic, stored)
    missed = produce(agent, topic, confirm=False, key="k", partition=1)
    assert "deletes nothing" in said(missed)
    assert "does not reach, in partitions 0, 2" in said(missed)

    first = produce(agent, topic, key="k")
    assert (first["written_partition"], "reach, in partition 2" in said(first)) == (0, True)
    second = produce(agent, topic, key="k", again=True)
    assert (second["written_partition"], "does not reach" in said(second)) == (2, False)
    assert "deletes nothing" in said(produce(agent, topic, confirm=False, key="k", again=True))


def test_bytes_that_the_caller_chose_are_kept_and_claim_nothing(agent, topics, confluent):
    topic = topics.create(config=COMPACTED)
    key = confluent.avro(topic, OLD_KEY, {"id": 1}, part="key")
    topics.produce(topic, [{"key": key, "value": "old"}])
    newer = confluent.register(f"{topic}-key", NEW_KEY)
    result = produce(agent, topic, key='{"id":1}', key_schema={"id": newer})
    assert result["message"]["key_schema_id"] == newer
    assert "deletes nothing" in said(result)
    assert "does not reach, in partition 0" in said(result)


def test_a_copy_to_a_topic_that_is_not_compacted_keeps_its_bytes_and_its_keys_order(agent, topics):
    source, topic = topics.create(), topics.create(partitions=3)
    topics.produce(source, [{"key": '{"a":1}'}])
    topics.produce(topic, [stored := away_from_java(b'{"a": 1}')])
    assert "is not compacted" in said(copy(agent, source, 0, topic))
    keys = [record.key() for record in topics.read(topic, stored["partition"])]
    assert keys == [b'{"a": 1}', b'{"a":1}']


def test_a_new_key_goes_where_the_topics_producers_would_put_it(agent, topics):
    topic = topics.create(partitions=4)
    topics.produce(topic, [{"key": f"k{n}", "value": "v"} for n in range(20)])
    assert produce(agent, topic, key="order-1", value="v")["written_partition"] == 3


def test_an_aborted_record_is_not_where_a_key_lives(agent, topics):
    topic = topics.create(partitions=3, config=COMPACTED)
    topics.produce(topic, [{"key": "k", "value": "v", "partition": 0}])
    producer = Producer(topics.settings | {"transactional.id": topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, key="k", value="aborted", partition=1)
    producer.flush(60)
    producer.abort_transaction(60)
    wait_until(lambda: "does not reach" not in said(produce(agent, topic, False, key="k")))
    assert produce(agent, topic, key="k")["written_partition"] == 0


def test_a_topic_too_large_to_read_gets_no_claim_for_a_key_that_was_not_found(agent, topics):
    topic = topics.create(config=COMPACTED)
    filler = [{"key": f"k{n}", "value": b"x" * 500_000} for n in range(600)]
    topics.produce(
        topic, [{"key": "oldest", "value": "v"}, *filler], **{"compression.type": "zstd"}
    )
    found = said(produce(agent, topic, confirm=False, key="k599"))
    assert "deletes the value" in found
    assert "may also have a value elsewhere" in found
    missed = said(produce(agent, topic, confirm=False, key="absent"))
    assert "is unknown" in missed
    assert "deletes" not in missed


def test_a_translated_key_is_placed_by_its_new_bytes_or_takes_the_stored_ones(
    connect, topics, confluent, far, far_registry
):
    source, topic = topics.create(), topics.create(partitions=7, config=COMPACTED)
    there = Serializers(far_registry.url)
    stored = there.avro(topic, OLD_KEY | {"doc": "theirs"}, {"id": 1}, part="key")
    topics.produce(topic, [home := away_from_java(stored, 7)])
    keys = [confluent.avro(source, OLD_KEY, {"id": n}, part="key") for n in range(1, 5)]
    topics.produce(source, [{"key": key} for key in keys])
    agent, to_far = connect(also=[far]), {"destination_cluster": far.cluster.name}

    known = copy(agent, source, 0, topic, translate_schema=True, **to_far)
    assert [record.key() for record in topics.read(topic, home["partition"])] == [stored, stored]
    assert ("key_schema" in known, there.client.get_versions(f"{topic}-key")) == (False, [1])
    for offset in (1, 2, 3):
        new = copy(agent, source, offset, topic, translate_schema=True, **to_far)
        assert new["written_partition"] == murmur2(b"\0\0\0\0\2" + keys[offset][5:], 7)


@pytest.mark.parametrize("rule", [{"key": True}, {"fields": "email"}])
def test_a_preview_does_not_tell_whether_a_masked_topic_has_a_key(connect, topics, rule):
    topic = topics.create(partitions=3, config=COMPACTED)
    topics.produce(topic, [stored := away_from_java(b"ann@example.com")])
    agent = connect(masking=[{"topic": topic} | rule])
    previews = [produce(agent, topic, False, key=f"{name}@example.com") for name in ("ann", "bob")]
    for preview in previews:
        del preview["message"]["key"], preview["message"]["headers"]
    assert previews[0] == previews[1]
    assert "partition" not in json.dumps(previews[0])

    result = produce(agent, topic, key="ann@example.com")
    assert (result["written_partition"], said(result)) == (stored["partition"], said(previews[0]))
