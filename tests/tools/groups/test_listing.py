from types import SimpleNamespace

import pytest
from confluent_kafka import ShareConsumer
from kafka import KafkaAdminClient

from clusters.kafka import commits
from clusters.kafka.client import coordinators
from tests.support.agent import CallFailed, ItemFailed
from tests.support.groups import commit, drop_records, fill, join_silently, wait_for_assignment
from tests.support.rows import unique
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def shop(topics, workload):
    """A classic group, a KIP-848 group and an abandoned one, none of which moves."""
    topic, prefix = fill(topics, [10, 5]), unique("shop")
    names = SimpleNamespace(topic=topic, **{k: f"{prefix}-{k}" for k in ("classic", "new", "old")})
    commit(topics, topic, {0: 4}, names.classic)
    commit(topics, topic, {1: 2}, names.old)
    idle = {"fails_on": lambda _: True}
    static = {"group.instance.id": "first", "heartbeat.interval.ms": 300}
    workload.reader(
        names.classic, topic, client_id="b", settings={"heartbeat.interval.ms": 300}, **idle
    )
    workload.reader(names.classic, topic, client_id="a", settings=static, **idle)
    workload.reader(names.new, topic, settings={"group.protocol": "consumer"}, **idle)
    wait_for_assignment(topics, names.classic, 2, members=2)
    wait_for_assignment(topics, names.new, 2)
    return names


def test_lists_groups_of_both_protocols_and_finds_an_empty_one_by_its_commits(agent, shop):
    listed = agent.call("list_consumer_groups", topic=shop.topic)

    assert listed["count"] == listed["groupCount"] == 3
    assert [tuple(group.values()) for group in listed["groups"]] == [
        (shop.classic, "Stable", "consumer", 2, [shop.topic]),
        (shop.new, "Stable", "consumer", 1, [shop.topic]),
        (shop.old, "Empty", "", 0, [shop.topic]),
    ]


def test_filters_by_state_in_any_spelling_and_refuses_an_unknown_one(agent, shop):
    listed = agent.call("list_consumer_groups", topic=shop.topic, states=["EMPTY", "dead"])

    assert [group["group"] for group in listed["groups"]] == [shop.old]
    with pytest.raises(CallFailed, match=r"'Running' is not a group state.*Stable"):
        agent.call("list_consumer_groups", states=["Running"])


def test_a_cut_list_says_so(agent, shop):
    listed = agent.call("list_consumer_groups", topic=shop.topic, limit=1)

    assert (len(listed["groups"]), listed["count"]) == (1, 3)
    assert "first 1 of 3" in listed["warnings"][0]


def test_links_each_partition_to_its_member_and_never_computes_lag_without_a_commit(agent, shop):
    group = agent.one("describe_consumer_group", group=shop.classic)

    assert (group["state"], group["assignor"], group["total_lag"]) == ("Stable", "range", 6)
    assert [(m["client_id"], m.get("instance_id")) for m in group["members"]] == [
        ("a", "first"),
        ("b", None),
    ]
    committed, bare = group["partitions"]
    assert (committed["committed_offset"], committed["end_offset"], committed["lag"]) == (4, 10, 6)
    assert (bare["has_commit"], bare["committed_offset"], bare["lag"]) == (False, -1, None)
    assert bare["backlog"] == 5
    for partition in group["partitions"]:
        (owner,) = [m for m in group["members"] if m["member_id"] == partition["member_id"]]
        assert owner["assignments"] == [
            {"topic": shop.topic, "partitions": [partition["partition"]]}
        ]
        assert (partition["client_id"], partition["host"]) == (owner["client_id"], "/127.0.0.1")


def test_describes_a_kip_848_group(agent, shop):
    group = agent.one("describe_consumer_group", group=shop.new)

    assert (group["group_type"], group["assignor"]) == ("consumer", "uniform")
    assert group["members"][0]["assignments"] == [{"topic": shop.topic, "partitions": [0, 1]}]
    assert group["total_lag"] is None


def test_an_empty_group_keeps_its_positions(agent, shop):
    group = agent.one("describe_consumer_group", group=shop.old)

    assert (group["members"], group["total_lag"]) == ([], 3)
    assert [partition["partition"] for partition in group["partitions"]] == [1]
    assert "no commit, holding 10 offsets" in group["warnings"][0]


def test_each_bad_name_fails_alone(agent, shop):
    names = ["nobody", " ", shop.old.upper(), f"{shop.old}\0", "x" * 40_000, shop.old]

    *bad, good = agent.call("describe_consumer_group", items=[{"group": n} for n in names])[
        "results"
    ]

    assert "'nobody' does not exist" in bad[0]["error"]
    assert all("error" in entry for entry in bad)
    assert good["result"]["group"] == shop.old


def test_lag_is_never_negative_and_lost_records_are_counted(agent, topics):
    topic = fill(topics, [10, 10, 10])
    group = commit(topics, topic, {0: 50, 1: 2, 2: 9})
    drop_records(topics, topic, 7, partition=1)

    ahead, behind, _ = agent.one("describe_consumer_group", group=group)["partitions"]
    cut = agent.one("describe_consumer_group", group=group, max_partitions=1)

    assert (ahead["lag"], behind["lag"], behind["lost"]) == (0, 8, 5)
    assert (cut["partitions"], cut["total_lag"]) == ([behind], 9)


def test_connect_workers_appear_without_assignments(agent, kafka, shop):
    group = unique("connect-cluster")
    with KafkaAdminClient(bootstrap_servers=kafka.brokers) as worker:
        join_silently(worker, group, "connect", b"\xff\xfe", b"\x00\x01\xff")

    described = agent.one("describe_consumer_group", group=group)
    (finding,) = agent.call("diagnose", group=group)["findings"]

    assert (described["protocol_type"], described["partitions"]) == ("connect", [])
    assert [member["assignments"] for member in described["members"]] == [[]]
    assert (finding["severity"], finding["title"]) == ("OK", "Not a consumer group")


def test_a_member_with_a_malformed_assignment_is_listed_without_one(agent, kafka, shop):
    group, nulls = unique("odd-client"), b"\0\0" + b"\xff" * 8
    with KafkaAdminClient(bootstrap_servers=kafka.brokers) as client:
        join_silently(client, group, "consumer", nulls, nulls)

    (member,) = agent.one("describe_consumer_group", group=group)["members"]

    assert member["assignments"] == []


def test_a_share_group_has_the_lag_that_the_broker_counts(agent, topics):
    topic, group = topics.create(), unique("share")
    consumer = ShareConsumer(topics.settings | {"group.id": group})
    consumer.subscribe([topic])
    # It starts from the log's end, at some moment after it has joined.
    wait_until(lambda: topics.produce(topic, [b"first"]) or len(consumer.poll(0.5)))
    consumer.commit_sync()
    consumer.close()

    def lag():
        return agent.one("describe_consumer_group", group=group)["total_lag"]

    wait_until(lambda: lag() is not None)
    before = lag()
    topics.produce(topic, [b"waiting"] * 7)

    assert lag() == before + 7
    with pytest.raises(ItemFailed, match="share group"):
        agent.one("commit_offset", group=group, topic=topic, position="earliest")


def test_brokers_that_take_one_group_a_request_give_the_same_commits(cluster, shop, monkeypatch):
    names, connection = [shop.classic, shop.old, "nobody"], cluster.connection()
    batched = commits.committed_offsets(connection, names)
    for module in (commits, coordinators):
        monkeypatch.setattr(module, "newest_version", lambda *_: 3)

    assert commits.committed_offsets(connection, names) == batched
    assert batched[shop.old] == {(shop.topic, 1): 2}
