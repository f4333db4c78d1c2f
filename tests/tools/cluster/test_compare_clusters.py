from types import SimpleNamespace

import pytest
from confluent_kafka.admin import NewTopic

from tests.support.agent import ItemFailed
from tests.support.readback import group_at
from tests.support.rows import add_cluster, add_endpoint, unique
from tests.support.topics import Topics
from tests.support.waiting import wait_until


@pytest.fixture
def scene(connect, topics, three_brokers):
    prefix = unique("_compared")
    topics.create(name=f"{prefix}-same", config={"flush.ms": "1"})
    topics.create(name=f"{prefix}-drifted", config={"segment.ms": "60000", "flush.ms": "1"})
    topics.create(name=f"{prefix}-local")
    there = Topics(three_brokers.brokers)
    remote = [
        NewTopic(f"{prefix}-same", 1, 1, config={"flush.ms": "1"}),
        NewTopic(f"{prefix}-drifted", 2, 2, config={"flush.ms": "2"}),
        NewTopic(f"{prefix}-remote1", 1, 1),
        NewTopic(f"{prefix}-remote2", 2, 1, config={"flush.ms": "3"}),
    ]
    for created in there.admin.create_topics(remote).values():
        created.result(60)
    other = add_cluster(three_brokers.brokers)
    agent = connect(also=[add_endpoint(other, read_only=True)])

    def compare(**fields):
        return agent.one("compare_clusters", cluster=other.name, search=prefix.upper(), **fields)

    wait_until(lambda: compare()["there_cluster"]["topics"] == len(remote))
    return SimpleNamespace(prefix=prefix, other=other, agent=agent, compare=compare)


def test_differences_are_stated_in_order(scene, cluster):
    result = scene.compare()

    assert result["here_cluster"] == {"name": cluster.name, "brokers": 1, "topics": 3}
    assert result["there_cluster"] == {"name": scene.other.name, "brokers": 3, "topics": 4}
    assert result["only_here"] == [
        {"topic": f"{scene.prefix}-local", "partitions": 1, "replication_factor": 1}
    ]
    [drifted] = result["differing"]
    assert drifted["differences"] == ["partitions", "replication_factor", "flush.ms", "segment.ms"]
    assert drifted["there"] == {
        "partitions": 2,
        "replication_factor": 2,
        "configs": {"flush.ms": "2"},
    }
    assert result["in_both"] == 2
    assert "Broker counts differ" in result["warnings"][0]


def test_missing_topics_are_cut_to_the_limit_and_can_be_created_as_listed(scene):
    assert "only_there shows 1 of 2" in scene.compare(limit=1)["warnings"][0]

    created = scene.agent.call("create_topic", items=scene.compare()["only_there"], confirm=True)

    assert created["applied"] == 2
    result = scene.compare()
    assert (result["only_there"], result["in_both"], len(result["differing"])) == ([], 4, 1)


@pytest.mark.parametrize("include_internal", [False, True])
def test_a_cluster_equals_itself(agent, cluster, topics, include_internal):
    group_at(topics, topics.create(), 0)

    result = agent.one(
        "compare_clusters",
        cluster=cluster.name,
        search="__consumer_offsets",
        include_internal=include_internal,
    )

    assert result["only_here"] == result["only_there"] == result["differing"] == []
    assert result["in_both"] == int(include_internal)
    assert "warnings" not in result


def test_a_cluster_that_the_token_may_not_use_is_unknown(agent, kafka):
    other = add_endpoint(add_cluster(kafka.brokers)).cluster

    with pytest.raises(ItemFailed, match="list_clusters"):
        agent.one("compare_clusters", cluster=other.name)
