import pytest

from tests.support.agent import CallFailed
from tests.support.readback import group_at
from tests.support.rows import unique


@pytest.fixture(scope="module")
def prefix(topics):
    prefix = unique("_listed")
    topics.create(name=f"{prefix}-b", partitions=3, config={"cleanup.policy": "compact"})
    topics.create(name=f"{prefix}-a")
    topics.create(name=f"{prefix}-c")
    return prefix


def names(result):
    return [topic["topic"] for topic in result["topics"]]


def test_topics_are_sorted_and_show_only_their_overrides(agent, prefix):
    listed = agent.call("list_topics", after=prefix, limit=2)["topics"]

    assert listed == [
        {"topic": f"{prefix}-a", "partitions": 1, "replication_factor": 1},
        {
            "topic": f"{prefix}-b",
            "partitions": 3,
            "replication_factor": 1,
            "configs": {"cleanup.policy": "compact"},
        },
    ]


@pytest.mark.parametrize(
    ("condition", "suffixes"),
    [
        ("configs['cleanup.policy'] === 'compact'", "b"),
        ("configs['cleanup.policy'] === 'delete'", ""),
        ("partitions === 1 && replication_factor === 1 && !internal", "ac"),
    ],
)
def test_a_script_filters(agent, prefix, condition, suffixes):
    result = agent.call("list_topics", script=f"return topic.startsWith('{prefix}') && {condition}")

    assert names(result) == [f"{prefix}-{suffix}" for suffix in suffixes]
    assert result["count"] == len(suffixes)
    assert "script_errors" not in result


def test_internal_is_the_brokers_flag(agent, topics, prefix):
    group_at(topics, f"{prefix}-a", 0)

    result = agent.call("list_topics", script="return internal")

    assert "__consumer_offsets" in names(result)
    assert all(topic["internal"] and prefix not in topic["topic"] for topic in result["topics"])


def test_a_long_list_is_cut_and_can_be_continued(agent, prefix):
    query = {"script": f"return topic.startsWith('{prefix}')", "limit": 2}

    first = agent.call("list_topics", **query)
    rest = agent.call("list_topics", **query, after=first["next_after"])

    assert first["count"] == 3
    assert "first 2 of 3" in first["warnings"][0]
    assert names(first) + names(rest) == [f"{prefix}-{suffix}" for suffix in "abc"]
    assert rest.keys() == {"topics", "count"}


def test_a_throw_drops_only_its_own_topic(agent, prefix):
    script = f"if (topic.startsWith('{prefix}-a')) throw 1; return topic.startsWith('{prefix}')"

    result = agent.call("list_topics", script=script)

    assert (result["count"], result["script_errors"]) == (2, 1)


@pytest.mark.parametrize("script", ["throw new Error('no')", "while (true) {}"])
def test_a_script_that_never_returns_counts_every_topic_as_an_error(agent, prefix, script):
    result = agent.call("list_topics", script=script, timeout_seconds=1)

    assert (result["count"], result["topics"]) == (0, [])
    assert result["script_errors"] >= 3


def test_a_syntax_error_fails_the_call(agent):
    with pytest.raises(CallFailed, match=r"(?i)syntax"):
        agent.call("list_topics", script="return (")
