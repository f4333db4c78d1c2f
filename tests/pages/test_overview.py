from django.db import transaction

from endpoints.jobs.models import Job
from tests.support.page_clients import page_client
from tests.support.rows import unique


def section(page, name):
    return page.text.partition(f'id="{name}"')[2].partition("</section>")[0]


def test_it_lists_confirmed_writes_but_not_previews(agent):
    made, previewed = unique("topic"), unique("topic")
    agent.one("create_topic", confirm=True, topic=made)
    agent.one("create_topic", topic=previewed)
    writes = section(page_client("Operators").get("/admin/"), "writes")
    assert (made in writes, previewed in writes, "/audit/" in writes) == (True, False, False)


def test_it_counts_waiting_approvals(connect):
    operator = page_client("Operators")
    before = operator.get("/admin/").context["approval_count"]
    connect(approval=True).call("create_topic", items=[{"topic": unique("topic")}], confirm=True)
    page = operator.get("/admin/")
    assert page.context["approval_count"] == before + 1
    assert " by " in section(page, "approvals")


def test_it_shows_how_far_a_running_job_is(dead_cluster):
    operator, topic = page_client("Operators"), unique("topic")
    # Never committed, so that no worker takes it up.
    with transaction.atomic():
        where = {"kind": "search_messages", "cluster_id": dead_cluster.pk, "topic": topic}
        job = Job.objects.create(state="running", caller={}, total_offsets=200, **where)
        job.ranges.create(covered=50)
        jobs = section(operator.get("/admin/"), "jobs")
        transaction.set_rollback(True)
    assert (topic in jobs, "25%" in jobs) == (True, True)
