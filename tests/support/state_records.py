"""Records as Connect, Debezium and ksqlDB write them, each with a credential."""

import json


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def connect_config(secret):
    properties = {
        "connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector",
        "connection.url": f"jdbc:postgresql://db/shop?user=shop&password={secret}&ssl=true",
        "connection.password": secret,
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        "topics": "orders",
    }
    return b"connector-shop", compact({"properties": properties})


def recognized_by_content(secret):
    """Keys and values that give themselves away on a topic of any name."""
    trace = f"ConnectException: No suitable driver for jdbc:mysql://shop:{secret}@db/shop\n\tat A"
    jaas = f'PlainLoginModule required username="mm2" password="{secret}";'
    history = {
        "source": {"server": "shop"},
        "position": {"pos": 4},
        "ddl": f"CREATE USER 'app'@'%' IDENTIFIED BY '{secret}'",
    }
    return [
        connect_config(secret),
        (b"connector-cut-short", connect_config(secret)[1][:-1]),
        (b"task-mirror-0", compact({"properties": {"source.cluster.sasl.jaas.config": jaas}})),
        (b"session-key", compact({"key": secret, "algorithm": "HmacSHA256"})),
        (b"status-task-shop-0", compact({"state": "FAILED", "trace": trace, "generation": 2})),
        (compact(["shop", {"ns": f"mongodb://shop:{secret}@db/shop"}]), b'{"_id":"7"}'),
        (None, json.dumps(history, indent=2, separators=(",", " : ")).encode()),
    ]


def ksql_command(secret):
    command = {
        "statement": f"CREATE SINK CONNECTOR s WITH ('connection.password'='{secret}');",
        "streamsProperties": {},
        "originalProperties": {"ksql.schema.registry.basic.auth.user.info": f"ksql:{secret}"},
    }
    return b'"stream/`S`/create"', compact(command)
