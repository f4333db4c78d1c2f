import json
import socket
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewTopic

from tests.support.agent import CallFailed
from tests.support.rows import add_cluster, add_endpoint, calls_on, unique
from tests.support.topics import Topics
from tests.support.waiting import wait_until
from tools.simulator.grammar.compression import expand
from tools.simulator.links import actions_parameter


def log_of(result):
    return expand(actions_parameter(result["url"])).split(",")


def shown_topics(result):
    return [name["real"] for name in result["topicNames"]]


def listening():
    return socket.create_server(("127.0.0.1", 0))


def address_of(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


def group_name():
    """Sorts early, since only the first 200 groups of a shared cluster are read."""
    return unique("-billing")


def joined(topics, group, topic, **settings):
    consumer = Consumer(
        topics.settings | {"group.id": group, "enable.auto.commit": False} | settings
    )
    consumer.subscribe([topic])
    wait_until(lambda: (consumer.poll(0.1), consumer.assignment())[1])
    return consumer


def produce_idempotently(topics, records):
    """Returns the producer's id, as the client itself reports it."""
    statistics = []
    reporting = {"statistics.interval.ms": 50, "stats_cb": statistics.append}
    producer = Producer(topics.settings | {"enable.idempotence": True} | reporting)
    for topic, partition in records:
        producer.produce(topic, b"secret content", partition=partition)
    assert producer.flush(60) == 0
    statistics.clear()
    wait_until(lambda: producer.poll(0.1) and len(statistics) > 1)
    return json.loads(statistics[-1])["eos"]["producer_id"]


def test_a_stopped_broker_a_lagging_group_and_a_producer_are_drawn(three_brokers, connect):
    topics, group = Topics(three_brokers.brokers), group_name()
    layouts = [
        NewTopic("orders", 2, replica_assignment=[[1, 2, 3], [2, 3, 1]]),
        NewTopic("tax.paid", 2, replica_assignment=[[3], [1]], config={"retention.ms": "-1"}),
    ]
    for created in topics.admin.create_topics(layouts).values():
        created.result(60)
    records = [("orders", 0), ("orders", 0), ("orders", 1), ("tax.paid", 0), ("tax.paid", 1)]
    producer = produce_idempotently(topics, records)
    agent = connect(add_cluster(three_brokers.brokers), read_only=True)

    with closing(joined(topics, group, "orders", **{"client.id": "worker.1"})) as consumer:
        consumer.commit(offsets=[TopicPartition("orders", 0, 1)], asynchronous=False)
        three_brokers.stop_broker(3)

        def once_the_cluster_has_noticed():
            result = agent.call(
                "cluster_to_url", topics=["orders", "tax.paid"], producers=True, timeoutSeconds=90
            )
            return result if "groupNames" in result and "K:" in "".join(log_of(result)) else None

        result = wait_until(once_the_cluster_has_noticed)

    assert log_of(result) == [
        "RP:p1@500",
        "RG:c1@750",
        "RA:tax-paid:0:broker-3@1000",
        "RA:tax-paid:1:broker-1@1250",
        "K:broker-3@1500",
        "AP:kp1:orders@1750",
        "P:kp1:orders:a@2000",
        "P:kp1:orders:b@2250",
        "P:kp1:orders:c@2500",
        "RP:kp1@4500",
        "AP:kp2:tax-paid@4750",
        "P:kp2:tax-paid:c@5000",
        "RP:kp2@7000",
        f"AG:{group}:orders@7250",
        f"C:group.{group}.consumer.autoOffsetReset:earliest@7500",
        f"AC:{group}:worker-1@7750",
        f"AP:pid-{producer}:orders@8000",
    ]
    assert result["size"] == "3x2x3xta*-paid~2~1~1~d~~~~xxxxxxxxxx1~~604800000~~"
    assert result["brokerNames"] == [{"real": n, "simulator": f"broker-{n}"} for n in "123"]
    assert result["topicNames"][1] == {"real": "tax.paid", "simulator": "tax-paid"}
    warnings = "\n".join(result["warnings"])
    assert "offsets could not be read: tax.paid-0." in warnings
    assert f"Group {group} has a lag of 1." in warnings


@pytest.fixture(scope="module")
def family(topics):
    """The stem of three topics: `STEM-a`, `STEM-b`, and `_STEM`, which counts as internal."""
    stem = unique("drawn")
    for name in (f"{stem}-a", f"{stem}-b", f"_{stem}"):
        topics.create(name=name)
    return stem


def test_names_and_a_pattern_add_up_and_only_a_name_reaches_an_internal_topic(agent, family):
    def drawn(**selection):
        return shown_topics(agent.call("cluster_to_url", **selection))

    assert drawn(topicsRegex=family[2:]) == [f"{family}-a", f"{family}-b"]
    assert drawn(topics=[f" {family}-b ", ""]) == [f"{family}-b"]
    assert drawn(topics=[f"_{family}"], topicsRegex=f"{family}-a$") == [f"_{family}", f"{family}-a"]


def test_missing_topics_are_listed_and_not_created(agent, topics, family):
    missing = unique("absent")
    with pytest.raises(CallFailed, match=f"do not exist: '{missing}', 'no such'"):
        agent.call("cluster_to_url", topics=[f"{family}-a", missing, "no such"])
    assert missing not in topics.admin.list_topics(timeout=30).topics


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(", "not a usable RE2 pattern: missing \\)"),
        (r"(a)\1", "not a usable RE2 pattern"),
        (r"\pL{1000}" * 5, "too large"),
        ("a" * 1001, "limit of 1000"),
        # A backtracking engine would never finish this on any name of the cluster.
        ("^((((.*)*)*)*)*!$", "No topic is selected"),
    ],
    ids=lambda text: text[:20],
)
def test_no_pattern_can_stall_the_server(agent, family, pattern, message):
    with pytest.raises(CallFailed, match=message):
        agent.call("cluster_to_url", topicsRegex=pattern)


def test_a_large_drawing_needs_clamp_and_its_answer_stays_short(agent, topics):
    wide = topics.create(partitions=25)
    topics.produce(wide, [{"value": b"", "partition": number % 25} for number in range(25 * 90)])
    with pytest.raises(CallFailed, match=r"25 partitions.*clamp=true"):
        agent.call("cluster_to_url", topics=[wide])
    with pytest.raises(CallFailed, match="2000 actions"):
        agent.call("cluster_to_url", topics=[wide], clamp=True, maxRecordsPerPartition=90)

    result = agent.call("cluster_to_url", topics=[wide], clamp=True, maxRecordsPerPartition=30)

    assert result["actionCount"] == len(log_of(result)) == 24 * 30 + 4
    assert len(result["decodedActions"]) == 4
    assert "leaves out the produce actions" in result["notes"][-1]
    assert "cut one at 2048" in result["warnings"][-1]
    topics.admin.delete_topics([wide])[wide].result(60)


def test_a_new_protocol_group_and_an_open_transaction_are_drawn(agent, topics):
    topic, group, loner = topics.create(), group_name(), group_name()
    producer = Producer(topics.settings | {"transactional.id": unique("hung")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b"pending")
    producer.flush(60)
    commit = {"offsets": [TopicPartition(topic, 0, 1)], "asynchronous": False}
    with closing(Consumer(topics.settings | {"group.id": loner})) as never_joins:
        wait_until(lambda: never_joins.commit(**commit))

    with closing(joined(topics, group, topic, **{"group.protocol": "consumer"})) as consumer:
        consumer.commit(**commit)
        result = agent.call("cluster_to_url", topics=[topic], producers=True)
    producer.abort_transaction(60)

    *_, add_group, add_member, add_producer = log_of(result)
    assert (add_group, add_member) == (f"AG:{group}:{topic}@3500", f"AC:{group}:rdkafka@3750")
    assert add_producer.startswith("AP:pid-")
    warnings = "\n".join(result["warnings"])
    assert "has an open transaction" in warnings
    assert "commit without joining are not drawn" in warnings


def test_what_the_principal_may_not_read_costs_only_a_warning(secured, connect):
    topics, user = Topics(secured.brokers), secured.new_user()
    visible, hidden = topics.create(), topics.create()
    topics.produce(visible, [b"one"])
    secured.allow(user, "DESCRIBE", "TOPIC", visible)
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user=user, password=secured.password(user))
    agent = connect(cluster)

    result = agent.call("cluster_to_url", topics=[visible, hidden], producers=True)

    assert shown_topics(result) == [visible]
    assert f"P:kp1:{visible}:a@1250" in log_of(result)
    warnings = "\n".join(result["warnings"])
    for permission, topic in {
        "DESCRIBE": hidden,
        "DESCRIBE_CONFIGS": visible,
        "READ": visible,
    }.items():
        assert f"lacks {permission} on topic '{topic}'" in warnings
    with pytest.raises(CallFailed, match=r"No topic remains.*lacks DESCRIBE"):
        agent.call("cluster_to_url", topics=[hidden])


def test_brokers_pick_a_configured_cluster_only_if_its_endpoint_allows(connect, cluster, family):
    with listening() as bystander:
        address = address_of(bystander)
        home = add_cluster(address)
        there = add_endpoint(cluster)
        arguments = {"topics": [f"{family}-a"], "brokers": [f" {cluster.brokers} ", ""]}

        agent = connect(home, also=[there])
        assert shown_topics(agent.call("cluster_to_url", **arguments)) == [f"{family}-a"]
        assert calls_on(agent.endpoint)[0].details["via_endpoints"] == {cluster.name: there.name}

        with pytest.raises(CallFailed, match="No cluster that you may use"):
            connect(home).call("cluster_to_url", **arguments)
        switched_off = add_endpoint(cluster, off=["cluster_to_url"])
        with pytest.raises(CallFailed, match="that offers cluster_to_url"):
            connect(home, also=[switched_off]).call("cluster_to_url", **arguments)
        with pytest.raises(CallFailed, match="no other address is ever contacted"):
            agent.call("cluster_to_url", brokers=[cluster.brokers, address])
        with pytest.raises(CallFailed, match="holds no address"):
            agent.call("cluster_to_url", brokers=[" "])

        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()


def test_credentials_are_refused_with_the_reason_and_not_kept(agent, server):
    with pytest.raises(
        CallFailed, match=r"password cannot be given.*configured cluster"
    ) as failure:
        agent.call("cluster_to_url", password="hunter-2")
    row = calls_on(agent.endpoint).values()[0]
    assert "hunter-2" not in f"{failure.value}{row}{server.log}"


def test_a_silent_cluster_ends_at_the_callers_timeout(connect):
    with listening() as silent:
        agent = connect(add_cluster(address_of(silent)))
        with pytest.raises(CallFailed, match="did not finish in 1 s"):
            agent.call("cluster_to_url", timeoutSeconds=1)
