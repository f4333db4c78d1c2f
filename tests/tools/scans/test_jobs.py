import json
from datetime import timedelta
from pathlib import Path

import pytest
from django.test import Client
from django.utils import timezone

from audit.models import AuditRecord
from endpoints.jobs import dispatch, exports
from endpoints.jobs.lifecycle import delete_old
from endpoints.jobs.models import Job
from kafkamcp.sandbox import Registry
from tests.support.agent import Agent, CallFailed
from tests.support.log_shapes import truncate
from tests.support.rows import add_cluster, add_user, unique
from tests.support.waiting import wait_until

ENDLESS = "while (true) {}"


def start(agent, topic, **arguments):
    started = agent.call("search_messages", topic=topic, background=True, **arguments)
    assert (started["job"]["state"], started["complete"]) == ("queued", False)
    assert "match_count" not in started
    return started["job"]["id"]


def outcome(agent, job_id):
    return agent.call("get_job", id=job_id, wait_seconds=120)


def run(agent, topic, **arguments):
    status = outcome(agent, start(agent, topic, **arguments))
    assert status["state"] == "succeeded", status
    return status["result"]


def start_endless(agent, topic, **arguments):
    job_id = start(agent, topic, script=ENDLESS, **arguments)
    wait_until(lambda: agent.call("get_job", id=job_id)["state"] == "running")
    return job_id


def test_a_job_exports_the_whole_window_once_even_if_its_messages_come_twice(agent, numbers):
    job_id = start(agent, numbers, output_file=unique("job"), direction="oldest_first")
    for number in (0, 0, 1, 1, 2, 3):
        dispatch.send(job_id, number)

    status = outcome(agent, job_id)

    result = status["result"]
    lines = [json.loads(line) for line in Path(result["output_file"]).read_text().splitlines()]
    assert sorted(int(line["value"]) for line in lines) == list(range(60_000))
    assert [line["offset"] for line in lines if line["partition"] == 1] == list(range(20_000))
    assert (result["complete"], result["written_messages"]) == (True, 60_000)
    assert (status["progress"]["percent"], status["progress"]["offsets_done"]) == (100, 60_000)
    assert status["offsets_per_second"] > 0
    wait_until(lambda: not [name for name in exports.unfinished_files() if job_id in name])


@pytest.mark.parametrize(
    "arguments",
    [
        {"group_by": "return value % 4", "max_messages_scanned": 10**6},
        {"count_only": True, "max_messages_scanned": 25_000},
        {"script": "return value % 999 === 0", "max_matches": 5, "max_messages_scanned": 10**6},
        {"from_offset": 10**6},
    ],
)
def test_a_job_finds_what_a_call_finds(agent, numbers, arguments):
    job, call = (
        run(agent, numbers, **arguments),
        agent.call("search_messages", topic=numbers, **arguments),
    )

    for field in ("matches", "match_count", "groups", "stopped_reason", "complete"):
        assert job.get(field) == call.get(field)


def test_a_job_without_max_matches_counts_all_and_says_that_it_shows_some(agent, numbers):
    result = run(agent, numbers, script="return value < 70", max_matches=0)

    assert (result["match_count"], len(result["matches"]), result["complete"]) == (70, 50, True)
    assert "first 50 of 70" in result["note"]


def test_a_jobs_own_timeout_ends_it_with_a_cursor(agent, numbers):
    result = run(agent, numbers, script=ENDLESS, timeout_seconds=1)

    assert (result["stopped_reason"], result["complete"]) == ("timeout", False)
    assert result["cursor"]


def test_a_script_that_always_throws_fails_the_job(agent, numbers):
    status = outcome(agent, start(agent, numbers, script="throw 'a\\0b'", to_offset=5))

    assert status["state"] == "failed"
    assert "threw on every record" in status["error"]


def test_a_failed_job_quotes_a_record_only_to_its_owner_and_under_the_same_masks(connect, topics):
    agent, topic, browser = connect(), topics.create(), Client()
    topics.produce(topic, ['{"pin": "s3cret"}'])
    browser.force_login(add_user("Operators"))
    job_id = start(agent, topic, script="throw value.pin")

    assert "s3cret" in outcome(agent, job_id)["error"]
    agent.endpoint.masking_rules.create(topic=topic, fields=["pin"])

    for view in (
        outcome(agent, job_id),
        agent.call("get_job"),
        agent.call("cancel_job", id=job_id),
        browser.get(f"/admin/scans/job/{job_id}/change/").text,
    ):
        assert "threw on every record" in str(view)
        assert "s3cret" not in str(view)


def test_cancelling_frees_the_worker_and_jobs_per_user_are_limited(connect, numbers):
    agent = connect()
    job_ids = [
        start_endless(agent, numbers),
        *(start(agent, numbers, script=ENDLESS) for _ in range(4)),
    ]

    with pytest.raises(CallFailed, match="5 unfinished jobs"):
        start(agent, numbers)
    assert agent.call("search_messages", topic=numbers)["match_count"] == 10
    assert [job["id"] for job in agent.call("get_job")["jobs"]] == job_ids[::-1]

    assert {agent.call("cancel_job", id=job_id)["state"] for job_id in job_ids} == {"cancelled"}
    last = start(agent, numbers, to_offset=1)
    assert agent.call("get_job", id=last, wait_seconds=45)["state"] == "succeeded"
    assert agent.call("cancel_job", id=last)["state"] == "succeeded"


def test_a_job_is_only_for_its_owner_at_its_endpoint(connect, numbers):
    agent = connect(auth="none", read_only=True)
    job_id = start(agent, numbers, to_offset=1)

    with Agent.over_http(agent.url) as anonymous:
        assert "jobs" not in anonymous.call("get_job")
        for other in (anonymous, connect(), connect(user=agent.token.user)):
            for tool in ("get_job", "cancel_job"):
                with pytest.raises(CallFailed, match="no job with that id"):
                    other.call(tool, id=job_id)
    with pytest.raises(CallFailed, match="no job with that id"):
        agent.call("get_job", id="nonsense")


def test_revoking_the_token_stops_its_job(connect, numbers):
    agent = connect()
    job_id = start_endless(agent, numbers)

    agent.token.revoke(by="test")

    job = wait_until(Job.objects.filter(pk=job_id, state="failed").first, timeout=45)
    assert job.error == "The token is revoked."


def test_a_job_starts_over_under_a_new_mask_and_an_older_result_is_withheld(connect, topics):
    agent, topic = connect(), topics.create()
    topics.produce(topic, ['{"pin": 1234}'])
    finished = start(agent, topic)
    outcome(agent, finished)
    running = start(agent, topic, script="while (value.pin === 1234) {}; return true")
    wait_until(lambda: agent.call("get_job", id=running)["state"] == "running")

    agent.endpoint.masking_rules.create(topic=topic, fields=["pin"])

    assert "1234" not in outcome(agent, running)["result"]["matches"][0]["value"]
    withheld = outcome(agent, finished)
    assert "result" not in withheld
    assert "masks have changed" in withheld["note"]


def test_records_removed_while_a_job_waits_are_reported(connect, topics):
    agent, topic = connect(), topics.create()
    topics.produce(topic, ['{"wait": true}'] * 20)
    script = "while (value.wait === true) {}; return true"
    job_id = start(agent, topic, script=script, count_only=True)

    truncate(topics, topic, 0, 6)
    agent.endpoint.masking_rules.create(topic=topic, fields=["wait"])

    result = outcome(agent, job_id)["result"]
    assert (result["match_count"], result["complete"]) == (14, False)
    assert result["removed_ranges"] == [{"partition": 0, "start": 0, "end": 6}]


def test_a_job_without_its_registry_ends_with_a_cursor(connect, topics, kafka):
    topic = topics.create()
    topics.produce(topic, [b"\0\0\0\0\1\2"])
    with Registry() as registry:
        registry.available = False
        agent = connect(add_cluster(kafka.brokers, registry.url))

        result = run(agent, topic, script="return value.n === 1")

    assert (result["stopped_reason"], result["complete"]) == ("registry_unavailable", False)
    assert (result["scanned_messages"], bool(result["cursor"])) == (1, True)


def test_an_old_job_is_forgotten(agent, numbers):
    job_id = start(agent, numbers, to_offset=1)
    outcome(agent, job_id)
    Job.objects.filter(pk=job_id).update(finished_at=timezone.now() - timedelta(hours=25))

    delete_old()

    with pytest.raises(CallFailed, match="expired"):
        outcome(agent, job_id)


def test_only_an_operator_sees_and_cancels_jobs_in_the_admin(connect, numbers):
    agent, browser = connect(), Client()
    job_id = start_endless(agent, numbers)
    cancel = f"/admin/scans/job/{job_id}/cancel/"

    browser.force_login(add_user("Auditors"))
    assert browser.get("/admin/scans/job/").status_code != 200
    browser.post(cancel)
    browser.force_login(add_user("Operators"))
    assert browser.get(cancel).status_code == 405
    for page in ("/admin/scans/job/", f"/admin/scans/job/{job_id}/change/"):
        assert cancel in browser.get(page).text
    browser.post(cancel)

    status = outcome(agent, job_id)
    assert (status["state"], status["error"]) == ("cancelled", "An operator cancelled it.")
    assert AuditRecord.objects.filter(action="job cancelled", endpoint=agent.endpoint.name).exists()
