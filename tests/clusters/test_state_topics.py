import pytest

from clusters.kafka.state_topics import State, state_by_name, state_by_record


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("__consumer_offsets", State.KAFKA),
        ("connect-configs", State.CONNECT_CONFIGS),
        ("my_connect_configs", State.CONNECT_CONFIGS),
        ("mm2-configs.east.internal", State.CONNECT_CONFIGS),
        ("connect-cluster-offsets", State.CONNECT_OFFSETS),
        ("__amazon_msk_connect_offsets_orders_1f2e", State.CONNECT_OFFSETS),
        ("docker-connect-status", State.CONNECT_STATUS),
        ("_schemas", State.SCHEMAS),
        ("billing-totals-changelog", State.STREAMS_CHANGELOG),
        ("billing-KSTREAM-AGGREGATE-STATE-STORE-0000000003-repartition", State.STREAMS_REPARTITION),
        ("mm2-offset-syncs.west.internal", State.MIRROR_MAKER),
        ("east.checkpoints.internal", State.MIRROR_MAKER),
        ("schemahistory.inventory", State.SCHEMA_HISTORY),
        ("_confluent-ksql-default__command_topic", State.KSQL_COMMANDS),
        ("__CruiseControlMetrics", State.PLATFORM),
        ("orders", None),
        ("disconnect-status", None),
        ("product-changelog", None),
    ],
)
def test_a_name_tells_whose_state_a_topic_holds(name, state):
    assert state_by_name(name) is state


@pytest.mark.parametrize(
    ("key", "value", "state"),
    [
        (b"connector-pg", b'{"properties":{"name":"pg"}}', State.CONNECT_CONFIGS),
        (b"task-pg-0", b'{"properties":{"task.class":"x"}}', State.CONNECT_CONFIGS),
        (b"commit-pg", b'{"tasks":1}', State.CONNECT_CONFIGS),
        (b"session-key", b'{"key":"c2VjcmV0","algorithm":"HmacSHA256"}', State.CONNECT_CONFIGS),
        (b"status-task-pg-0", b'{"state":"RUNNING"}', State.CONNECT_STATUS),
        (b'["pg",{"server":"shop"}]', b'{"lsn":7}', State.CONNECT_OFFSETS),
        (b'{"schema":null,"payload":["pg",{"server":"shop"}]}', None, State.CONNECT_OFFSETS),
        (b'{"keytype":"NOOP","magic":0}', None, State.SCHEMAS),
        (None, b'{\n "source" : {"server":"a"},\n "position" : {"pos":4}}', State.SCHEMA_HISTORY),
        (b"task-7-1", b'{"title":"Buy milk"}', None),
        (b"commit-9fe1", None, None),
        (b'["a","b"]', b"{}", None),
        (None, None, None),
    ],
)
def test_a_record_tells_whose_state_it_is(key, value, state):
    assert state_by_record(key, value) is state
