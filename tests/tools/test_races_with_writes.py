"""Someone else acts between two steps of a write."""

import pytest
from confluent_kafka import Producer

from clusters.kafka import commits
from endpoints.approvals.decisions import approve
from endpoints.models import Approval
from tests.support.groups import commit, fill
from tests.support.rows import add_user, unique
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def asker(connect):
    return connect(approval=True)


def ask(asker, tool, **item):
    return Approval.objects.get(pk=asker.call(tool, items=[item], confirm=True)["approval"]["id"])


def test_a_commit_that_is_replaced_at_once_says_so(asker, topics, monkeypatch):
    topic = fill(topics, [5])
    group = commit(topics, topic, {0: 1})
    approval = ask(asker, "commit_offset", topic=topic, group=group, position="latest")

    def commit_and_be_overtaken(*arguments, send=commits.commit_offsets):
        send(*arguments)
        commit(topics, topic, {0: 2}, group)

    monkeypatch.setattr(commits, "commit_offsets", commit_and_be_overtaken)
    approve(approval, add_user("Approvers"))

    result = approval.result["results"][0]["result"]
    assert result["partitions"][0]["resulting_offset"] == 2
    assert "already replaced" in result["warnings"][-1]


def test_a_copy_is_void_once_its_source_has_been_aborted(asker, kafka, topics):
    source, destination = topics.create(), topics.create()
    producer = Producer({"bootstrap.servers": kafka.brokers, "transactional.id": unique("writer")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(source, b"v")
    producer.flush(60)
    address = {"source_topic": source, "source_partition": 0, "source_offset": 0}
    item = address | {"destination_topic": destination}
    approval = ask(asker, "copy_message", **item)
    producer.abort_transaction(60)
    wait_until(lambda: "aborted" in asker.one("copy_message", **item)["warnings"][0])

    approve(approval, add_user("Approvers"))

    assert approval.state == "not_applied"
    assert "aborted records that consumers will see" in approval.error
