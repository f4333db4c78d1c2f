"""Every page, on a small cluster and on one with 2,000 topics and 2,000 groups."""

import re
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import Group, User

from benchmarks.harness import Bench, Table, duration, ratio
from benchmarks.harness.big_cluster import big_cluster_with_groups
from benchmarks.harness.measuring import in_turns
from benchmarks.harness.tour import collect_lag_once
from endpoints.jobs.models import Export
from kafkamcp.sandbox.ports import free_port
from tests.support.agent import bearer, http_client
from tests.support.groups import commit
from tests.support.page_clients import cookies_of, page_client
from tests.support.pages import filled, page_templates
from tests.support.rows import add_cluster, add_endpoint, add_token, calls_on
from tests.support.topics import Topics

Requests = dict[str, Callable[[], Any]]


def run(bench: Bench) -> None:
    # No page may wait for a dead cluster.
    dead = add_cluster(f"127.0.0.1:{free_port()}")
    for _ in range(30):
        add_token(add_endpoint(dead))
    small, large = (
        _requests(bench, brokers)
        for brokers in (bench.kafka.brokers, big_cluster_with_groups(bench).brokers)
    )
    table = Table("Pages", "Page", "Small", "Large", "Large ÷ login page", "Size on the large")
    for page in filter(bench.wants, small):
        answer = large[page]()
        if answer.is_redirect or answer.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            continue
        small[page]().raise_for_status()
        size = f"{len(answer.raise_for_status().content) / 1000:,.1f} kB"
        floor, few, many = in_turns(small["`/login/`"], small[page], large[page])
        table.row(page, duration(few), duration(many), ratio(many, floor), size)


def _requests(bench: Bench, brokers: str) -> Requests:
    """One for each of the application's URLs, so that no page can be left out."""
    owner = page_client(is_superuser=True)
    values = _stage(bench, brokers, owner.user)
    client = bench.enter_context(http_client(base_url=bench.server.url, cookies=cookies_of(owner)))
    pages = {
        re.sub(r"%\(\w+\)s", "…", f"`/{template}`"): partial(client.get, filled(template, values))
        for template in page_templates()
    }
    client.get("/tokens/")
    test = partial(
        client.post,
        filled("admin/clusters/cluster/%(pk)s/test/", values),
        data={"csrfmiddlewaretoken": client.cookies["csrftoken"]},
        follow_redirects=True,
    )
    unwatched = {"cluster": add_cluster(brokers).name}
    return pages | {
        "`/metrics`": partial(client.get, "/metrics", headers=bearer(values["secret"])),
        "`/lag/` with no collector": partial(client.get, "/lag/", params=unwatched),
        "Test connection": test,
    }


def _stage(bench: Bench, brokers: str, owner: User) -> dict[str, Any]:
    """Gives every page something to show. Returns the values for `filled`."""
    cluster, topics = add_cluster(brokers), Topics(brokers)
    topic = topics.create()
    topics.produce(topic, ["{}"] * 1000)
    group = commit(topics, topic, {0: 10})
    collect_lag_once(cluster)
    agent = bench.connect(cluster, approval=True, mode="legacy")
    agent.endpoint.granted_users.add(owner)
    search = {"topic": topic, "background": True, "output_file": "pages.jsonl"}
    job = agent.call("search_messages", **search)["job"]["id"]
    agent.call("get_job", id=job, wait_seconds=120)
    for number in range(25):
        items = [{"topic": topic, "value": str(number)}]
        asked = agent.call("produce_message", items=items, confirm=True)
    export = Export.objects.get(endpoint_id=agent.endpoint.pk)
    record, token = calls_on(agent.endpoint).first(), add_token(agent.endpoint, user=owner)
    return {
        "admin/auth/user/": token.user.pk,
        "admin/auth/group/": Group.objects.first().pk,
        "admin/clusters/": cluster.pk,
        "admin/health/": cluster.pk,
        "admin/endpoints/endpoint/": agent.endpoint.pk,
        "admin/endpoints/accesstoken/": token.pk,
        "admin/scans/job/": job,
        "admin/scans/export/": export.pk,
        "admin/": "endpoints",
        "approvals/": asked["approval"]["id"],
        "audit/export": "csv",
        "audit/sessions/": record.session,
        "audit/": record.pk,
        "exports/": {"export_id": export.pk, "name": export.name},
        "tokens/": token.pk,
        "lag query": f"?{urlencode({'cluster': cluster.name, 'group': group})}",
        "secret": token.secret,
    }
