import pytest

from clusters.kafka.state_topics import StateKind, state_by_name, state_by_record


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("__consumer_offsets", StateKind.KAFKA),
        ("connect-configs", StateKind.CONNECT_CONFIGS),
        ("my_connect_configs", StateKind.CONNECT_CONFIGS),
        ("mm2-configs.east.internal", StateKind.CONNECT_CONFIGS),
        ("connect-cluster-offsets", StateKind.CONNECT_OFFSETS),
        ("__amazon_msk_connect_offsets_orders_1f2e", StateKind.CONNECT_OFFSETS),
        ("docker-connect-status", StateKind.CONNECT_STATUS),
        ("_schemas", StateKind.SCHEMAS),
        ("billing-totals-changelog", StateKind.STREAMS_CHANGELOG),
        (
            "billing-KSTREAM-AGGREGATE-STATE-STORE-0000000003-repartition",
            StateKind.STREAMS_REPARTITION,
        ),
        ("mm2-offset-syncs.west.internal", StateKind.MIRROR_MAKER),
        ("east.checkpoints.internal", StateKind.MIRROR_MAKER),
        ("schemahistory.inventory", StateKind.SCHEMA_HISTORY),
        ("_confluent-ksql-default__command_topic", StateKind.KSQL_COMMANDS),
        ("__CruiseControlMetrics", StateKind.PLATFORM),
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
        (b"connector-pg", b'{"properties":{"name":"pg"}}', StateKind.CONNECT_CONFIGS),
        (b"task-pg-0", b'{"properties":{"task.class":"x"}}', StateKind.CONNECT_CONFIGS),
        (b"commit-pg", b'{"tasks":1}', StateKind.CONNECT_CONFIGS),
        (b"session-key", b'{"key":"c2VjcmV0","algorithm":"HmacSHA256"}', StateKind.CONNECT_CONFIGS),
        (b"status-task-pg-0", b'{"state":"RUNNING"}', StateKind.CONNECT_STATUS),
        (b'["pg",{"server":"shop"}]', b'{"lsn":7}', StateKind.CONNECT_OFFSETS),
        (b'{"schema":null,"payload":["pg",{"server":"shop"}]}', None, StateKind.CONNECT_OFFSETS),
        (b'{"keytype":"NOOP","magic":0}', None, StateKind.SCHEMAS),
        (
            None,
            b'{\n "source" : {"server":"a"},\n "position" : {"pos":4}}',
            StateKind.SCHEMA_HISTORY,
        ),
        (b"task-7-1", b'{"title":"Buy milk"}', None),
        (b"commit-9fe1", None, None),
        (b'["a","b"]', b"{}", None),
        (None, None, None),
    ],
)
def test_a_record_tells_whose_state_it_is(key, value, state):
    assert state_by_record(key, value) is state
