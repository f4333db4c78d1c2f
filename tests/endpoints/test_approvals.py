"""A confirmed write on an endpoint with approval, from the request to the decision."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from audit.models import AuditRecord
from endpoints.approvals.decisions import CannotDecide, approve, reject
from endpoints.approvals.states import LONGEST_APPLY
from endpoints.models import Approval
from tests.support.agent import CallFailed
from tests.support.groups import commit, commits_of, fill
from tests.support.rows import add_cluster, add_endpoint, add_user, unique
from tests.support.waiting import wait_until
from tests.support.writes import WRITE_TOOLS, Scene


@pytest.fixture
def agent(connect):
    return connect(approval=True)


@pytest.fixture(scope="module")
def approver(database):
    return add_user("Approvers")


def ask(agent, tool, *items):
    answer = agent.call(tool, items=list(items), confirm=True)
    return Approval.objects.get(pk=answer["approval"]["id"])


def ask_to_produce(agent, topics, value="v"):
    topic = topics.create()
    return topic, ask(agent, "produce_message", {"topic": topic, "value": value})


def follow(agent, approval, **options):
    return agent.call("get_approval", id=str(approval.pk), **options)


def stored_row(approval):
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM endpoints_approval WHERE id = %s", [approval.pk.hex])
        return str(cursor.fetchone())


@pytest.mark.parametrize("tool", WRITE_TOOLS)
def test_each_write_is_applied_once_approved_and_keeps_no_content(agent, approver, topics, tool):
    scene = Scene(topics)
    before, approval = scene.state(), ask(agent, tool, scene.item(tool))
    assert approval.items[0]["summary"]
    assert scene.content not in stored_row(approval)

    approve(approval, approver)

    status = follow(agent, approval)
    assert (status["state"], status["result"]["applied"]) == ("applied", 1)
    wait_until(lambda: scene.state() != before)
    assert approval.request() is None
    assert scene.content not in stored_row(approval)


def test_every_step_is_audited_and_a_waiting_agent_hears_of_it(agent, approver, server, topics):
    _, approval = ask_to_produce(agent, topics)

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(follow, agent, approval, wait_seconds=60)
        approve(approval, approver, "looks right")

    status = waiting.result()
    assert (status["state"], status["approver"]) == ("applied", approver.username)
    assert status["url"] == f"{server.url}/approvals/{approval.pk}/"
    steps = AuditRecord.objects.filter(details__approval=str(approval.pk)).order_by("id")
    assert [(step.action, step.outcome, step.approver) for step in steps] == [
        ("approval requested", "pending_approval", ""),
        ("produce_message", "pending_approval", ""),
        ("approval granted", "ok", approver.username),
        ("produce_message", "ok", approver.username),
    ]
    requester = agent.token.user.username
    assert [step.user for step in steps] == [requester, requester, approver.username, requester]


def test_two_approvers_at_once_apply_it_once(agent, topics):
    topic, approval = ask_to_produce(agent, topics)
    clicks = [(Approval.objects.get(pk=approval.pk), add_user("Approvers")) for _ in range(4)]

    with ThreadPoolExecutor(4) as threads:
        decisions = [threads.submit(approve, *click) for click in clicks]

    assert sorted(type(one.exception()).__name__ for one in decisions) == [
        *["CannotDecide"] * 3,
        "NoneType",
    ]
    assert len(topics.read(topic)) == 1


def test_only_an_approver_who_is_not_the_requester_decides(connect, topics):
    requester = add_user("Approvers")
    topic, approval = ask_to_produce(connect(approval=True, user=requester), topics)

    with pytest.raises(CannotDecide, match="someone else"):
        approve(approval, requester)
    with pytest.raises(CannotDecide, match="member of Approvers"):
        approve(approval, add_user("Operators", "Auditors"))
    assert topics.read(topic) == []


def test_a_rejection_gives_its_reason_and_is_final(agent, approver, topics):
    topic, approval = ask_to_produce(agent, topics)

    reject(approval, approver, "wrong topic")

    with pytest.raises(CannotDecide, match="Rejected"):
        approve(approval, approver)
    assert follow(agent, approval)["reason"] == "wrong topic"
    assert (approval.request(), topics.read(topic)) == (None, [])


def test_an_expired_request_is_erased_and_not_applied(agent, approver, topics):
    topic, approval = ask_to_produce(agent, topics)
    Approval.objects.filter(pk=approval.pk).update(expires_at=timezone.now() - timedelta(seconds=1))

    with pytest.raises(CannotDecide, match="Expired"):
        approve(approval, approver)

    assert follow(agent, approval)["state"] == "expired"
    assert (approval.request(), topics.read(topic)) == (None, [])


def make_read_only(agent):
    agent.endpoint.read_only = True
    agent.endpoint.save()


def move_to_another_cluster(agent):
    agent.endpoint.cluster = add_cluster(agent.endpoint.cluster.brokers)
    agent.endpoint.save()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda agent: agent.token.revoke(by="test"), "revoked"),
        (lambda agent: agent.token.delete(), "deleted"),
        (lambda agent: agent.endpoint.delete(), "no longer exists"),
        (lambda agent: agent.endpoint.switches.create(tool="produce_message"), "switched off"),
        (make_read_only, "read-only"),
        (move_to_another_cluster, "another cluster"),
    ],
)
def test_policy_and_token_are_checked_again(agent, approver, topics, change, reason):
    topic, approval = ask_to_produce(agent, topics)
    change(agent)

    approve(approval, approver)

    assert (approval.state, topics.read(topic)) == ("not_applied", [])
    assert reason in approval.error
    assert (
        AuditRecord.objects.filter(details__approval=str(approval.pk)).first().outcome == "denied"
    )


def test_nothing_is_applied_if_any_item_would_now_destroy_more(agent, approver, topics):
    same, grown = topics.create(), topics.create()
    items = [{"topic": topic, "acknowledge_data_loss": True} for topic in (same, grown)]
    approval = ask(agent, "delete_topic", *items)
    topics.produce(grown, ["new"])

    approve(approval, approver)

    assert "more than the approver saw" in follow(agent, approval)["error"]
    assert topics.admin.list_topics(timeout=30).topics.keys() >= {same, grown}


@pytest.mark.parametrize("goal", [{"position": "latest"}, {"timestamp": "2200-01-01T00:00:00Z"}])
def test_a_move_to_the_end_of_a_busy_topic_skips_only_what_the_approver_saw(
    agent, approver, topics, goal
):
    topic = fill(topics, [5, 5])
    group = commit(topics, topic, {0: 1, 1: 1})
    approval = ask(agent, "commit_offset", {"topic": topic, "group": group, **goal})
    topics.produce(topic, [{"value": "new", "partition": 0}])

    approve(approval, approver)

    assert commits_of(topics, group) == {(topic, 0): 5, (topic, 1): 5}
    result = follow(agent, approval)["result"]["results"][0]["result"]
    assert result["skipped_messages"] == 8
    assert "not skipped" in result["partitions"][0]["note"]


def test_a_group_that_has_since_read_past_the_approved_end_is_not_rewound(agent, approver, topics):
    topic = fill(topics, [5])
    group = commit(topics, topic, {0: 1})
    approval = ask(agent, "commit_offset", {"topic": topic, "group": group, "position": "latest"})
    topics.produce(topic, ["new"])
    commit(topics, topic, {0: 6}, group)

    approve(approval, approver)

    assert (approval.state, commits_of(topics, group)) == ("not_applied", {(topic, 0): 6})


def test_a_copy_is_not_applied_once_its_source_has_other_brokers(connect, kafka, approver, topics):
    source, destination, scene = (
        add_cluster(kafka.brokers),
        add_cluster(kafka.brokers),
        Scene(topics),
    )
    agent = connect(source, approval=True, also=[add_endpoint(destination)])
    item = scene.item("copy_message") | {"destination_cluster": destination.name}
    approval = ask(agent, "copy_message", item)
    source.brokers = source.brokers.replace("127.0.0.1", "localhost")
    source.save()

    approve(approval, approver)

    assert f"brokers of {source.name} have been changed" in approval.error
    assert topics.read(scene.other) == []


def test_a_request_whose_server_died_while_applying_it_ends_as_unknown(agent, topics):
    _, approval = ask_to_produce(agent, topics)
    row = Approval.objects.filter(pk=approval.pk)

    row.update(state="applying", payload="", decided_at=timezone.now())
    assert follow(agent, approval)["state"] == "applying"
    row.update(decided_at=timezone.now() - LONGEST_APPLY)
    assert follow(agent, approval)["state"] == "unknown"


def test_an_item_that_the_approver_saw_fail_stays_unapplied(agent, approver, topics):
    there, not_yet = topics.create(), unique("topic")
    approval = ask(
        agent, "produce_message", *({"topic": t, "value": "v"} for t in (there, not_yet))
    )
    topics.create(name=not_yet)

    approve(approval, approver)

    assert (len(topics.read(there)), topics.read(not_yet)) == (1, [])
    assert "Not part of the approval" in follow(agent, approval)["result"]["results"][1]["error"]


def test_an_item_that_is_already_so_is_unchanged_and_not_a_failure(agent, approver, topics):
    topic = fill(topics, [5, 5])
    group = commit(topics, topic, {0: 3, 1: 1})
    move = {"topic": topic, "group": group, "offset": 3}
    approval = ask(agent, "commit_offset", move | {"partition": 0}, move | {"partition": 1})

    approve(approval, approver)

    write = AuditRecord.objects.filter(details__approval=str(approval.pk)).first()
    assert (approval.state, approval.error, write.outcome) == ("applied", "", "ok")
    assert write.details["items"][0] == {
        "target": f"{topic} group={group} p0 offset=3",
        "unchanged": True,
    }


def test_another_caller_cannot_follow_it(agent, connect, topics):
    _, approval = ask_to_produce(agent, topics)
    outsider = connect(also=[agent.endpoint])

    with pytest.raises(CallFailed, match="no approval with that id"):
        follow(outsider, approval)
    with pytest.raises(CallFailed, match="no approval with that id"):
        agent.call("get_approval", id="not an id")
