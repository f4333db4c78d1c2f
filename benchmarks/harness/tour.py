"""One ordinary call of each tool. Writes are previews."""

import json
from datetime import timedelta
from typing import Any

from clusters.lag import collector
from clusters.models import Cluster
from tests.support.agent import Agent
from tests.support.groups import commit
from tests.support.rows import unique
from tests.support.topics import Topics

Calls = dict[str, dict[str, Any]]


def collect_lag_once(cluster: Cluster) -> None:
    """Leaves a snapshot that stays fresh, with no collector at work during the timings."""
    collector.collect(cluster.pk)
    cluster.lag_enabled, cluster.lag_interval = True, timedelta(hours=1)
    cluster.save()


def kafka_calls(topics: Topics, cluster: str) -> Calls:
    """Stages a topic and a group on the cluster, for the tools that ask Kafka."""
    topic, other = topics.create(3), topics.create()
    orders = ({"id": number, "status": "paid", "note": "x" * 300} for number in range(3000))
    topics.produce(
        topic,
        [{"value": json.dumps(order), "partition": order["id"] % 3} for order in orders],
        **{"batch.num.messages": 50},
    )
    group = commit(topics, topic, {0: 10, 1: 20, 2: 30})
    address = {"source_topic": topic, "source_partition": 0, "source_offset": 5}
    items: Calls = {
        "compare_clusters": {"cluster": cluster},
        "describe_topic": {"topic": topic},
        "sample_messages": {"topic": topic},
        "get_message": {"topic": topic, "partition": 0, "offset": 500},
        "describe_consumer_group": {"group": group},
        "consumer_lag": {"topic": topic, "skip_consume_rate": True},
        "open_transactions": {"topic": topic},
        "create_topic": {"topic": unique("new")},
        "add_partitions": {"topic": topic, "partitions": 4},
        "alter_topic_config": {"topic": topic, "set": {"retention.ms": "60000"}},
        "delete_topic": {"topic": topic},
        "delete_records": {"topic": topic, "partition": 0, "before_offset": 15},
        "delete_consumer_group": {"group": group},
        "commit_offset": {"topic": topic, "group": group, "position": "latest"},
        "copy_message": address | {"destination_topic": other},
        "produce_message": {"topic": other, "value": "{}", "again": True},
    }
    return {
        "server_config": {},
        "list_clusters": {},
        "cluster_health": {},
        "list_topics": {},
        "search_messages": {"topic": topic, "script": "return value.id === 7"},
        "list_consumer_groups": {},
        "get_consumer_group_lag": {"group": group},
        "find_lagging_groups": {},
        "diagnose": {"group": group},
        "cluster_to_url": {"topics": [topic]},
        **{tool: {"items": [item]} for tool, item in items.items()},
    }


def other_calls(agent: Agent, calls: Calls) -> Calls:
    """The tools that answer from the database or their arguments. The endpoint needs approval."""
    approval = agent.call("create_topic", **calls["create_topic"], confirm=True)["approval"]["id"]
    job = agent.call("search_messages", **calls["search_messages"], background=True)["job"]["id"]
    agent.call("get_job", id=job, wait_seconds=120)
    kill = {"kind": "kill_broker", "at": 1000, "brokerId": "1"}
    link = agent.call("build_playground_url", actions=[kill])["url"]
    return {
        "get_job": {"id": job},
        "cancel_job": {"id": job},
        "get_approval": {"id": approval},
        "get_guide": {},
        "build_playground_url": {"actions": [kill]},
        "validate_actions": {"actions": link},
        "open_scenario": {"scenarioId": "00.1.3"},
    }
