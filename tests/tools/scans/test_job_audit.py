"""What the audit log keeps of a background search."""

from pathlib import Path

import pytest

from audit.search import AuditSearch
from tests.support.page_clients import page_client
from tests.support.rows import unique

ENDLESS = "while (true) {}"


@pytest.fixture
def topic(topics):
    topic = topics.create()
    topics.produce(topic, ["1", "2", "3"])
    return topic


def start(agent, topic, **arguments):
    return agent.call("search_messages", topic=topic, background=True, **arguments)["job"]["id"]


def records_under(topic):
    """By action, as an auditor finds them."""
    records = AuditSearch({"topic": topic}).page(50)
    assert len([record for record in records if record.kind == "job"]) == 1
    return {record.action: record for record in records}


def test_a_jobs_counts_and_file_are_found_under_its_topic(agent, topic):
    job = start(agent, topic, script="return value > 1", output_file=unique("job"))
    result = agent.call("get_job", id=job, wait_seconds=120)["result"]

    records = records_under(topic)

    end = records["job succeeded"]
    assert (end.user, end.endpoint) == (agent.token.user.username, agent.endpoint.name)
    facts = {"job": job, "scanned_messages": 3, "match_count": 2, "complete": True}
    assert end.details.items() >= (facts | {"export": Path(result["output_file"]).name}).items()
    assert (end.targets, records["get_job"].targets) == (topic, f"{topic} id={job}")


def test_a_job_that_fails_is_recorded_without_what_its_error_quotes(agent, topic):
    job = start(agent, topic, script="throw new Error('hunter' + 2)")
    assert "hunter2" in agent.call("get_job", id=job, wait_seconds=120)["error"]

    end = records_under(topic)["job failed"]

    assert (end.outcome, end.details["complete"], bool(end.error)) == ("failed", False, True)
    assert "hunter" not in str(vars(end))


def test_a_job_that_its_owner_cancels_twice_ends_once(agent, topic):
    job = start(agent, topic, script=ENDLESS)
    for _ in range(2):
        agent.call("cancel_job", id=job)

    records = records_under(topic)

    assert records["job cancelled"].user == agent.token.user.username
    assert records["cancel_job"].targets == f"{topic} id={job}"


def test_a_job_that_an_operator_cancels_is_under_their_name(agent, topic):
    operator = page_client("Operators")
    operator.post(f"/admin/scans/job/{start(agent, topic, script=ENDLESS)}/cancel/")

    end = records_under(topic)["job cancelled"]

    assert (end.user, end.token) == (operator.user.username, "")
    assert end.details["owner"] == agent.token.user.username
