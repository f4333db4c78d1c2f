from contextlib import ExitStack
from uuid import uuid4

from clusters.lag.models import Snapshot
from endpoints.jobs.models import JobRange
from endpoints.jobs.slots import MOST, Slots
from tests.support.groups import watched_cluster
from tests.support.rows import unique
from tests.support.waiting import wait_until


def test_a_job_that_holds_two_ranges_delays_neither_another_job_nor_the_collector(
    connect, kafka, numbers
):
    slow, other = connect(), connect()
    whole = {"topic": numbers, "count_only": True, "background": True}
    job_id = slow.call("search_messages", script="while (true) {}", **whole)["job"]["id"]
    held = JobRange.objects.filter(job=job_id, lease__isnull=False)
    try:
        wait_until(lambda: held.count() == 2)

        started = other.call("search_messages", **whole)
        status = other.call("get_job", id=started["job"]["id"], wait_seconds=30)
        with watched_cluster(kafka.brokers, prefix=unique("none")) as cluster:
            wait_until(Snapshot.objects.filter(pk=cluster.pk, finished_at__isnull=False).exists)

        assert (status["state"], held.count()) == ("succeeded", 2)
        assert status["result"]["match_count"] == 60_000
    finally:
        slow.call("cancel_job", id=job_id)


def test_a_job_gets_a_second_slot_only_alone_and_a_first_up_to_the_limit():
    slots, job = Slots(), uuid4()

    with ExitStack() as held:
        own = [held.enter_context(slots.take(job)) for _ in range(3)]
        others = [held.enter_context(slots.take(uuid4())) for _ in range(MOST - 1)]

    assert (own, others) == ([True, True, False], [True] * (MOST - 2) + [False])
    with slots.take(uuid4()), slots.take(job) as first, slots.take(job) as second:
        assert (first, second) == (True, False)
