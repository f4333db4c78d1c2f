import pytest

from clusters.errors import ClusterError
from clusters.kafka.topics import Partition, Topic
from tools.cluster.problems import partition_issues, topic_problems, worst


@pytest.mark.parametrize(
    ("leader", "isr", "error", "min_isr", "issues"),
    [
        (1, (1, 2, 3), "", 2, []),
        (1, (1, 2), "", 2, ["under_replicated"]),
        (1, (1,), "", 2, ["under_replicated", "under_min_isr"]),
        (1, (1,), "", None, ["under_replicated"]),
        (1, (1, 2, 3), "LEADER_NOT_AVAILABLE", 2, ["offline"]),
        (1, (1, 2, 3), "KAFKA_STORAGE_ERROR", 2, ["error"]),
        (None, (1, 2, 3), "LISTENER_NOT_FOUND", 2, ["offline", "error"]),
    ],
)
def test_a_partition_has_each_issue_that_applies(leader, isr, error, min_isr, issues):
    assert partition_issues(Partition(0, leader, (3, 1, 2), isr, error), min_isr) == issues


@pytest.mark.parametrize(
    ("live", "issues"),
    [
        ({1, 2}, ["under_replicated"]),
        ({1}, ["under_replicated", "under_min_isr"]),
        ({2, 3}, ["offline", "under_replicated"]),
    ],
)
def test_a_broker_that_is_down_is_a_problem_even_if_it_is_said_to_be_in_sync(live, issues):
    topic = Topic("orders", "id", False, (Partition(0, 1, (1, 2, 3), (1, 2, 3)),))

    [problem] = topic_problems("orders", topic, 2, live)

    assert (problem.issues, problem.offline_replicas) == (issues, sorted({1, 2, 3} - live))


def test_an_unreadable_topic_is_one_problem():
    [problem] = topic_problems("orders", ClusterError("why"), None, {1})

    assert (problem.partition, problem.leader, problem.issues) == (-1, -1, ["error"])
    assert problem.error == "why"


def test_a_cut_keeps_the_offline_partition_and_the_order():
    slow = [Partition(number, 1, (1, 2), (1,)) for number in range(5)]
    topic = Topic("orders", "id", False, (*slow, Partition(5, None, (2,), ())))

    kept = worst(topic_problems("orders", topic, 1, {1}), 2)

    assert [problem.partition for problem in kept] == [0, 5]
