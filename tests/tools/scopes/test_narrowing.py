"""Narrowing a scope applies at once to all that outlives a call."""

import html
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from audit.models import AuditRecord
from endpoints.approvals.decisions import approve
from endpoints.jobs.models import Job
from endpoints.models import Approval
from tests.support.agent import CallFailed, ItemFailed, bearer, http_client
from tests.support.groups import commit
from tests.support.page_clients import logged_in, page_client
from tests.support.rows import add_cluster, add_endpoint, add_user, unique
from tests.support.waiting import wait_until

NOTHING = {"topics": {"read": ["unrelated"]}}


@pytest.fixture
def topic(topics, team):
    topics.produce(name := topics.create(name=f"{team}.a"), ["one"])
    return name


def narrow(endpoint, scope=NOTHING):
    endpoint.scope = scope
    endpoint.save()


def ask(agent, tool, **item):
    return Approval.objects.get(pk=agent.call(tool, items=[item], confirm=True)["approval"]["id"])


def test_jobs_stop_and_their_results_and_exports_are_gone(connect, topic, scope):
    agent = connect(scope=scope)

    def start(**more):
        return agent.call("search_messages", topic=topic, background=True, **more)["job"]["id"]

    def download(url):
        with http_client() as client:
            response = client.get(url, headers=bearer(agent.secret))
        return response.status_code, response.text

    finished = start(output_file=unique("export"))
    url = agent.call("get_job", id=finished, wait_seconds=60)["result"]["download_url"]
    assert download(url)[0] == 200
    running = start(script="while (true) {}")
    wait_until(lambda: agent.call("get_job", id=running)["state"] == "running")

    narrow(agent.endpoint)

    assert agent.call("get_job")["jobs"] == []
    for tool in ("get_job", "cancel_job"):
        for job in (finished, running):
            with pytest.raises(CallFailed, match="no job with that id"):
                agent.call(tool, id=job)
    assert download(url) == download(f"{url}-absent")
    downloads = AuditRecord.objects.filter(kind="download", endpoint=agent.endpoint.name)
    assert [record.outcome for record in downloads] == ["denied", "ok"]
    stopped = wait_until(lambda: Job.objects.filter(pk=running, state="failed").first())
    assert "outside this endpoint's scope" in stopped.error


def test_a_running_search_withholds_what_it_found(connect, topic, scope):
    agent, started = connect(scope=scope), threading.Event()
    endless = {"topic": topic, "script": "while (true) {}", "timeout_seconds": 5}
    with ThreadPoolExecutor() as pool:
        search = pool.submit(agent.call, "search_messages", lambda *_: started.set(), **endless)
        assert started.wait(60)
        narrow(agent.endpoint)
        with pytest.raises(CallFailed, match="outside this endpoint's scope"):
            search.result()


def test_a_waiting_request_is_void_on_its_page_and_is_not_applied(connect, topics, topic, scope):
    agent = connect(scope=scope, approval=True)
    asked = ask(agent, "produce_message", topic=topic, value="two")

    narrow(agent.endpoint, {"topics": {"read": [topic]}})

    page = html.unescape(page_client("Approvers").get(f"/approvals/{asked.pk}/").text)
    assert "can no longer be applied" in page
    assert "does not allow writing" in page
    approve(asked, add_user("Approvers"))
    assert agent.call("get_approval", id=str(asked.pk))["state"] == "not_applied"
    assert len(topics.read(topic)) == 1


@pytest.mark.parametrize("was_scoped", [True, False])
def test_an_approvals_preview_and_result_are_withheld(
    connect, topics, topic, team, scope, was_scoped
):
    agent = connect(approval=True, **({"scope": scope} if was_scoped else {}))
    group, browser = commit(topics, topic, {0: 0}, f"{team}-reader"), logged_in(agent.token.user)
    applied, waiting = (ask(agent, "add_partitions", topic=topic, partitions=n) for n in (2, 3))
    approve(applied, add_user("Approvers"))

    def shows_group():
        pages = [browser.get(f"/approvals/{one.pk}/").text for one in (applied, waiting)]
        status = agent.call("get_approval", id=str(applied.pk))
        assert status["state"] == "applied"
        return [group in text for text in (json.dumps(status), *pages)]

    assert shows_group() == [True] * 3
    narrow(agent.endpoint, scope | {"groups": {"read": ["unrelated"]}})
    assert shows_group() == [False] * 3
    assert group in page_client("Approvers").get(f"/approvals/{applied.pk}/").text


def test_the_destinations_scope_binds_results_and_repeats(connect, kafka, topic, scope):
    far = add_endpoint(add_cluster(kafka.brokers), scope=scope)
    agent = connect(also=[far], approval=True)
    item = {"topic": topic, "value": "two", "destination_cluster": far.cluster.name}
    approve(asked := ask(agent, "produce_message", **item), add_user("Approvers"))
    assert agent.one("produce_message", **item)["repeat_of"]["offset"] == 1
    assert "result" in agent.call("get_approval", id=str(asked.pk))

    narrow(far)

    with pytest.raises(ItemFailed, match="or is outside this endpoint's scope"):
        agent.one("produce_message", **item)
    status = agent.call("get_approval", id=str(asked.pk))
    assert ("result" in status, "scope has changed" in status["error"]) == (False, True)
