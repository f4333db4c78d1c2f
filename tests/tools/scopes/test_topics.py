"""What a scope does to topics, to writes that reach past it, and to other clusters."""

import json

import pytest

from endpoints.approvals.decisions import approve
from endpoints.models import Approval
from tests.support.agent import Agent, ItemFailed
from tests.support.groups import commit
from tests.support.page_clients import logged_in, page_client
from tests.support.rows import add_cluster, add_endpoint, add_user, calls_on, unique
from tests.support.server import environment
from tests.support.state_records import connect_config

ABSENT = "does not exist on cluster .*, or is outside this endpoint's scope"


def copy(agent, source, destination, **more):
    item = {"source_topic": source, "source_partition": 0, "source_offset": 0}
    return agent.one("copy_message", **item, destination_topic=destination, **more)


def test_a_missing_topic_in_scope_gets_the_same_words_but_is_not_denied(connect, team, scope):
    agent = connect(scope=scope)
    for topic, outcome in ((f"{team}.absent", "failed"), (unique("absent"), "denied")):
        for tool, more in (("describe_topic", {}), ("get_message", {"partition": 0, "offset": 0})):
            with pytest.raises(ItemFailed, match=ABSENT):
                agent.one(tool, topic=topic, **more)
            assert calls_on(agent.endpoint)[0].outcome == outcome


def test_creating_names_no_hidden_topic(connect, topics, team):
    hidden, shown = (topics.create(name=name) for name in (f"{team}_a", f"{team}.b_c"))
    agent = connect(scope={"topics": {"write": [f"{team}.*"]}})

    with pytest.raises(ItemFailed, match="does not allow creating"):
        agent.one("create_topic", topic=hidden)
    with pytest.raises(ItemFailed, match="clashes with something outside") as refusal:
        agent.one("create_topic", topic=f"{team}.a")
    assert hidden not in str(refusal.value)
    with pytest.raises(ItemFailed, match=f"collides.*{shown}"):
        agent.one("create_topic", topic=f"{team}.b.c")


def test_a_state_topic_under_a_free_name_must_be_named(connect, topics, team, scope):
    compacted = {"cleanup.policy": "compact"}
    state, own = (topics.create(name=f"{team}.{end}", config=compacted) for end in ("a", "status"))
    agent = connect(scope=scope)

    def listed():
        return [topic["topic"] for topic in agent.call("list_topics")["topics"]]

    assert listed() == [state, own]
    topics.produce(state, [dict(zip(("key", "value"), connect_config("secret"), strict=True))])
    assert listed() == [own]
    with pytest.raises(ItemFailed, match="clashes with something outside"):
        agent.one("create_topic", topic=state)

    reader = connect(scope={"topics": {"read": [state], "write": [f"{team}*"]}})
    assert reader.one("describe_topic", topic=state)["message_count"] == 1
    with pytest.raises(ItemFailed, match="names it under write"):
        reader.one("delete_topic", topic=state)
    assert connect(scope={"topics": {"write": [state]}}).one("delete_topic", topic=state)


@pytest.mark.parametrize(
    ("tool", "item"),
    [
        ("delete_topic", {"acknowledge_data_loss": True}),
        ("delete_records", {"partition": 0, "before_offset": 1, "acknowledge_data_loss": True}),
        ("alter_topic_config", {"set": {"retention.ms": "1"}, "acknowledge_data_loss": True}),
        ("add_partitions", {"partitions": 2}),
    ],
)
def test_a_write_tells_of_hidden_readers_and_a_new_one_voids_its_approval(
    connect, topics, team, scope, tool, item
):
    topic, agent = topics.create(name=f"{team}.a"), connect(scope=scope, approval=True)
    topics.produce(topic, ["one"])
    item = item | {"topic": topic}
    assert "outside this endpoint's scope" not in json.dumps(agent.one(tool, **item))
    hidden = commit(topics, topic, {0: 0})

    asked = agent.call(tool, items=[item], confirm=True)
    assert "Groups outside this endpoint's scope also read" in json.dumps(asked)
    url, count = f"/approvals/{asked['approval']['id']}/", "outside the scope</dt><dd>1<"
    assert count in page_client("Approvers").get(url).text
    own_page = logged_in(agent.token.user).get(url).text
    assert (count in own_page, "only approvers see how many" in own_page) == (False, True)
    another = commit(topics, topic, {0: 0})
    approve(Approval.objects.get(pk=asked["approval"]["id"]), add_user("Approvers"))

    status = agent.call("get_approval", id=asked["approval"]["id"])
    assert status["state"] == "not_applied"
    assert "groups affected outside the scope: more than before" in status["error"]
    assert not any(group in json.dumps([asked, status]) for group in (hidden, another))


def test_another_cluster_is_reached_by_an_endpoint_that_covers_the_topic(
    connect, topics, kafka, team
):
    a, b, read, hidden = (topics.create(name=f"{team}.{end}") for end in "abcd")
    far = add_cluster(kafka.brokers)
    guarded = add_endpoint(far, approval=True, scope={"topics": {"write": [a], "read": [b]}})
    direct = add_endpoint(far, scope={"topics": {"write": [b], "read": [read]}})
    agent = connect(also=[guarded, direct], scope={"topics": {"read": [a]}})

    def produce(*names):
        items = [{"topic": name, "value": "x", "destination_cluster": far.name} for name in names]
        return agent.call("produce_message", items=items, confirm=True)

    assert produce(b)["applied"] == 1
    assert calls_on(agent.endpoint)[0].details["via_endpoints"] == {far.name: direct.name}
    assert produce(a, b)["approval"]["state"] == "pending"
    via = calls_on(agent.endpoint)[0].details["via_endpoints"][far.name]
    assert set(via.split(", ")) == {guarded.name, direct.name}
    unwritable, unseen = (entry["error"] for entry in produce(read, hidden)["results"])
    assert "does not allow writing" in unwritable
    assert "or is outside this endpoint's scope" in unseen
    assert [len(topics.read(name)) for name in (a, b, read, hidden)] == [0, 1, 0, 0]


def test_an_endpoint_that_reads_only_the_copy_must_mask_it(connect, topics, cluster, team, scope):
    source, destination = (topics.create(name=f"{team}.{end}") for end in "ab")
    topics.produce(source, ['{"pin": 1}'])
    masking = [{"topic": f"{team}*", "fields": "pin"}]

    def agent_who_also_reads(topic):
        other = add_endpoint(cluster, scope={"topics": {"read": [topic]}})
        return connect(also=[other], scope=scope, masking=masking)

    assert copy(agent_who_also_reads("unrelated"), source, destination)
    with pytest.raises(ItemFailed, match="the copy would not be"):
        copy(agent_who_also_reads(destination), source, destination)


def test_stdio_obeys_the_scope_as_it_is_at_each_call(server, cluster, topics, team, scope):
    topic, endpoint = topics.create(name=f"{team}.a"), add_endpoint(cluster, scope=scope)
    with Agent.over_stdio(environment(server.data_dir), "--endpoint", endpoint.name) as agent:
        assert [one["topic"] for one in agent.call("list_topics")["topics"]] == [topic]
        endpoint.scope = {"topics": {"read": ["unrelated"]}}
        endpoint.save()
        with pytest.raises(ItemFailed, match=ABSENT):
            agent.one("describe_topic", topic=topic)
