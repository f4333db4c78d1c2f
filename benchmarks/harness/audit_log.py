"""Fills an audit log, and times inserts into it. Runs in a process that has that database."""

import json
import random
import time
from datetime import timedelta
from statistics import median

from django.db import connection, transaction
from django.utils import timezone

from audit.models import AuditRecord, AuditSubject
from audit.recorder import record_outcome
from kafkamcp.startup import prepare
from tests.support.page_clients import cookies_of, page_client

BLOCK = 1000
SECONDS_APART = 8
READS = ["search_messages", "consumer_lag", "describe_topic", "get_message", "list_topics"]
WRITES = ["produce_message", "commit_offset", "alter_topic_config"]


def fill(rows: int) -> None:
    """Three months a million, ending now. Prints an auditor's cookies."""
    prepare()
    start = timezone.now() - timedelta(seconds=rows * SECONDS_APART)
    chance = random.Random(1)
    with transaction.atomic():
        for index in range(BLOCK):
            record, subjects = _call(chance)
            record.time = start + timedelta(seconds=index * SECONDS_APART)
            record_outcome(record, subjects)
        _repeat_block(rows // BLOCK - 1)
        needle = {"user": "rare", "action": "commit_offset", "writes": True, "session": "rare"}
        record_outcome(AuditRecord(time=start, **needle), [("group", "rare")])
    if connection.vendor == "postgresql":
        # As autovacuum would have done in that time.
        connection.cursor().execute("VACUUM ANALYZE")
    print(json.dumps(cookies_of(page_client("Auditors"))))


def time_inserts() -> None:
    """Prints the seconds that one takes, with the filters' indexes and then without."""
    chance = random.Random(2)

    def insert() -> float:
        record, subjects = _call(chance)
        began = time.perf_counter()
        record_outcome(record, subjects)
        return time.perf_counter() - began

    indexed = median(insert() for _ in range(BLOCK))
    with connection.schema_editor() as editor:
        for model in (AuditRecord, AuditSubject):
            for index in model._meta.indexes:
                editor.remove_index(model, index)
    print(json.dumps([indexed, median(insert() for _ in range(BLOCK))]))


def _call(chance: random.Random) -> tuple[AuditRecord, list[tuple[str, str]]]:
    """A monitor makes four calls in ten, on an endpoint of its own, and never writes."""
    monitor = chance.random() < 0.4
    writes = not monitor and chance.random() < 0.08
    cluster = "prod" if monitor else chance.choice(["prod", "prod", "staging", "dev"])
    topic, group = (f"{kind}-{int(chance.paretovariate(0.5))}" for kind in ("topic", "group"))
    record = AuditRecord(
        user="monitor" if monitor else f"person-{chance.randrange(20)}",
        action="diagnose" if monitor else chance.choice(WRITES if writes else READS),
        endpoint="monitoring" if monitor else cluster,
        cluster=cluster,
        outcome=chance.choices(["ok", "tool_error", "denied"], [95, 4, 1])[0],
        writes=writes,
        confirm=chance.random() < 0.5 if writes else None,
        session=f"{chance.getrandbits(64):016x}",
        request_id=f"{chance.getrandbits(64):016x}",
        token="laptop (kmcp_123456…)",
        client="an-agent",
        remote_address="127.0.0.1",
        duration_ms=chance.lognormvariate(3, 1),
        targets=f"group={group}" if monitor else topic,
    )
    return record, [("group", group) if monitor else ("topic", topic)]


def _repeat_block(copies: int) -> None:
    shift = f"n * {BLOCK * SECONDS_APART}"
    later = {
        "sqlite": f"datetime(time, '+' || ({shift}) || ' seconds')",
        "postgresql": f"time + {shift} * interval '1 second'",
    }[connection.vendor]
    changed = {"time": later, "record_id": f"record_id + n * {BLOCK}"}
    numbers = f"copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})"
    for model in (AuditRecord, AuditSubject) if copies else ():
        table, names = model._meta.db_table, [field.column for field in model._meta.fields[1:]]
        columns = ", ".join(f'"{name}"' for name in names)
        values = ", ".join(changed.get(name, f'"{name}"') for name in names)
        connection.cursor().execute(
            f"INSERT INTO {table} ({columns}) WITH RECURSIVE {numbers} "
            f"SELECT {values} FROM copies CROSS JOIN {table} ORDER BY n, id"
        )
