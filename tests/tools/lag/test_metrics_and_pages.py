from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from audit.models import AuditRecord
from endpoints.metrics.models import SettledCalls
from kafkamcp.sandbox.ports import free_port
from tests.support.agent import CallFailed, bearer, http_client
from tests.support.groups import commit, figures_of, fill, wait_for_assignment, watched_cluster
from tests.support.page_clients import MARKUP, marked, page_client
from tests.support.rows import add_cluster, add_endpoint, add_token, unique


@pytest.fixture(scope="module")
def scene(connect, kafka, topics, workload):
    """A running group that is 304 behind, and an empty one with an awkward name."""
    prefix, topic = unique("shown"), fill(topics, [10, 600, 10])
    running = commit(topics, topic, {0: 8, 1: 300, 2: 8}, f"{prefix}-running")
    awkward = commit(topics, topic, {0: 1}, marked(prefix) + "\\/&#?\n")
    workload.reader(running, topic, client_id="reader-7", fails_on=lambda _: True)
    wait_for_assignment(topics, running, 3)
    with watched_cluster(kafka.brokers, prefix=prefix) as cluster:
        agent = connect(cluster)
        figures_of(agent, running, lambda figures: figures["velocity"])
        yield SimpleNamespace(**locals())


def scrape(server, secret):
    with http_client() as client:
        response = client.get(f"{server.url}/metrics", headers=bearer(secret)).raise_for_status()
    families = text_string_to_metric_families(response.text)
    samples = [sample for family in families for sample in family.samples]
    assert len({(s.name, *sorted(s.labels.items())) for s in samples}) == len(samples)
    return lambda name, **labels: [
        s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
    ]


def test_the_lag_gauges_agree_with_the_tools(server, scene):
    values = scrape(server, scene.agent.secret)
    own = {"cluster": scene.cluster.name, "consumer_group": scene.running, "topic": scene.topic}

    assert values("klag_consumer_lag", **own, client_id="reader-7") == [2, 300, 2]
    assert values("klag_consumer_committed_offset", **own, member_host="/127.0.0.1") == [8, 300, 8]
    assert [values(f"klag_consumer_lag_{of}", **own) for of in ("sum", "max", "min")] == [
        *([304], [300], [2])
    ]
    assert values("klag_consumer_lag_velocity", **own) == [0]
    assert values("klag_consumer_lag_retention_percent", **own) == [5000, 2000, 5000, 2000]
    assert values("klag_hot_partition_lag", **own, partition="1") == [300]
    assert len(values("klag_consumer_lag_ms", **own)) == 4
    assert values("klag_consumer_commit_staleness_seconds", **own)[0] >= 1
    assert values("klag_partition_log_end_offset", topic=scene.topic) == [10, 600, 10]
    assert values("klag_topic_partitions", topic=scene.topic) == [3]
    assert values("klag_consumer_group_state", consumer_group=scene.running, state="stable") == [0]
    # Partitions without a commit have no series, rather than one of zero.
    assert values("klag_consumer_lag", consumer_group=scene.awkward, consumer_id="") == [9]
    assert values("kafkamcp_lag_cycle_seconds") and not values("klag_partition_under_replicated")


def test_a_token_is_required_and_sees_only_its_own_clusters(server, scene, kafka):
    elsewhere = add_token(add_endpoint(add_cluster(kafka.brokers), auth="none"))
    revoked = add_token(scene.agent.endpoint, revoked_at=timezone.now())

    with http_client() as client:
        for secret in (None, "wrong", revoked.secret):
            response = client.get(f"{server.url}/metrics", headers=bearer(secret))
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    values = scrape(server, elsewhere.secret)

    assert values("klag_consumer_lag") == values("kafkamcp_calls_total") == []


def test_a_self_issued_token_sees_a_cluster_only_while_its_owner_has_the_grant(server, cluster):
    endpoint = add_endpoint(cluster)
    token = add_token(endpoint, self_issued=True)

    endpoint.granted_users.add(token.user)
    assert scrape(server, token.secret)("kafkamcp_jobs", cluster=cluster.name)
    endpoint.granted_users.clear()
    assert not scrape(server, token.secret)("kafkamcp_jobs", cluster=cluster.name)


def test_calls_are_counted_once_and_outlive_their_audit_records(server, connect, kafka, scene):
    agent = connect(add_cluster(kafka.brokers))
    long_ago = {"time": timezone.now() - timedelta(days=1), "duration_ms": 2000}
    where = {"cluster": agent.endpoint.cluster.name, "endpoint": agent.endpoint.name}
    old = AuditRecord.objects.create(action="search_messages", **where, **long_ago)
    SettledCalls.objects.all().delete()
    agent.call("search_messages", topic=scene.topic, count_only=True)
    with pytest.raises(CallFailed):
        agent.call("diagnose", group="nobody")

    first = scrape(server, agent.secret)
    AuditRecord.objects.filter(pk=old.pk)._raw_delete("default")
    second = scrape(server, agent.secret)

    for values in (first, second):
        assert values("kafkamcp_calls_total", tool="search_messages", outcome="ok") == [2]
        assert values("kafkamcp_calls_total", tool="diagnose", outcome="tool_error") == [1]
        assert values("kafkamcp_call_seconds_sum", tool="search_messages")[0] > 2
        assert values("kafkamcp_scanned_messages_total") == [620]
        assert values("kafkamcp_jobs", state="running") == [0]


def test_the_page_ranks_groups_and_shows_their_names_as_text(scene):
    page = page_client("Operators").get("/lag/", {"cluster": scene.cluster.name}).text

    assert page.index(scene.running) < page.index("&lt;img src=x")
    assert page.count('class="sparkline') == 2 and MARKUP not in page
    found = (
        page_client("Operators").get("/lag/", {"cluster": scene.cluster.name, "q": "RUNNING"}).text
    )
    assert found.count('class="sparkline') == 1


def test_a_groups_page_has_its_chart_partitions_and_diagnosis_but_no_content(scene):
    def page(group):
        return page_client("Operators").get(
            "/lag/group/", {"cluster": scene.cluster.name, "group": group}
        )

    running, awkward = page(scene.running).text, page(scene.awkward).text

    assert "lag-chart" in running and "reader-7" in running
    assert "No consumers" in awkward and MARKUP not in awkward
    assert "&quot;dominant_key&quot;" not in running
    assert page("nobody").status_code == page("").status_code == 404


def test_a_cluster_that_is_down_says_so_on_the_page_and_in_the_metrics(server):
    with watched_cluster(f"127.0.0.1:{free_port()}") as cluster:
        page = page_client("Operators").get("/lag/", {"cluster": cluster.name}).text
        values = scrape(server, add_token(add_endpoint(cluster)).secret)

    assert "Cannot connect" in page
    assert values("kafkamcp_lag_collector_up") == [0]
