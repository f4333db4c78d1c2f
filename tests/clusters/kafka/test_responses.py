from concurrent.futures import Future

import pytest
from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import ClusterError, Denied, NotFound, OutcomeUnknown, Unreachable
from clusters.kafka.client import responses
from clusters.kafka.client.responses import LeaderChange, RequiredPermission, explain

CONNECTION = Connection("prod", ())
NEED = RequiredPermission("READ", "topic", "orders", 3)


@pytest.mark.parametrize(
    ("code", "write", "kind", "words"),
    [
        ("TOPIC_AUTHORIZATION_FAILED", True, Denied, "lacks READ on topic 'orders'."),
        ("UNKNOWN_TOPIC_OR_PART", False, NotFound, "Partition 3 of topic 'orders' does not"),
        ("REQUEST_TIMED_OUT", False, Unreachable, "did not answer"),
        ("REQUEST_TIMED_OUT", True, OutcomeUnknown, "may have happened"),
        ("_TRANSPORT", True, OutcomeUnknown, "may have happened"),
        ("NOT_LEADER_FOR_PARTITION", False, LeaderChange, "just now"),
        ("NOT_LEADER_FOR_PARTITION", True, OutcomeUnknown, "may have happened"),
        ("POLICY_VIOLATION", True, ClusterError, "POLICY_VIOLATION"),
    ],
)
def test_an_error_code_becomes_an_error_that_names_its_cause(code, write, kind, words):
    error = explain(CONNECTION, KafkaError(getattr(KafkaError, code)), NEED, write=write)

    assert type(error) is kind
    assert words in str(error)
    assert "'prod'" in str(error)


def test_a_slow_broker_costs_only_its_own_answer(monkeypatch):
    monkeypatch.setattr(responses, "SLOW_BROKER_SECONDS", 0)
    futures = {"quick": Future(), "silent": Future()}
    futures["quick"].set_result(7)

    outcomes = responses.answers(CONNECTION, futures, lambda _: NEED)

    assert outcomes["quick"] == 7
    assert isinstance(outcomes["silent"], Unreachable)
