"""What people do with the pages, in a real browser."""

import os
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db.models import F
from playwright.sync_api import expect, sync_playwright

from audit.models import AuditSubject
from tests.support.admin_forms import admin_url, edit
from tests.support.agent import Agent
from tests.support.groups import commit
from tests.support.page_clients import MARKUP, cookies_of, marked, page_client
from tests.support.rows import add_cluster, add_endpoint, add_user, calls_on, unique
from tests.support.server import Server, run

PASSWORD = "correct horse battery"
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on the PATH: apt-get install chromium"
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright's idle event loop would make Django refuse queries from this thread.
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a blocked script or a file that is missing."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(PATIENCE_MS)
    page, errors = context.new_page(), []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    context.close()
    assert errors == []


@pytest.fixture
def open_as(page, server):
    def open_as(role, path):
        client = page_client(role)
        cookies = cookies_of(client).items()
        page.context.add_cookies([{"name": n, "value": v, "url": server.url} for n, v in cookies])
        page.goto(path if path.startswith("http") else server.url + path)
        return client.user

    return open_as


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_an_operator_gets_from_an_empty_install_to_a_working_endpoint(
    page, kafka, topics, tmp_path
):
    topic = topics.create()
    with Server(tmp_path, KAFKA_MCP_HTTP_BASE_PATH="/kafka") as server:
        first = ["createsuperuser", "--noinput", "--username=root", "--email=root@example.com"]
        run(tmp_path, *first, DJANGO_SUPERUSER_PASSWORD=PASSWORD)
        page.goto(f"{server.url}/kafka/")
        expect(page.get_by_label("Username")).to_be_focused()
        for text, key in [("root", "Tab"), (PASSWORD, "Enter")]:
            page.keyboard.type(text)
            page.keyboard.press(key)

        press(page, "Add a cluster", "link")
        page.locator("#id_name").fill("prod")
        page.locator("#id_brokers").fill(kafka.brokers)
        press(page, "Save")
        press(page, "Next: add an endpoint", "link")

        page.locator("#id_name").fill("oncall")
        offered = page.locator("[data-offered]")
        before = int(offered.inner_text())
        page.get_by_role("checkbox", name="get_message").uncheck()
        expect(offered).to_have_text(str(before - 1))
        press(page, "Save")
        press(page, "Next: create a token", "link")

        page.locator("#id_name").fill("laptop")
        press(page, "Create token")
        page.locator("details[open]").get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        url, secret = re.fullmatch(r"claude .* (http\S+) .*Bearer (\w+)'", copied).groups()
        with Agent.over_http(url, secret) as agent:
            assert len(agent.tools()) == before - 1
            assert agent.one("describe_topic", topic=topic)["topic"] == topic

        page.reload()
        expect(page.locator("#result_list tbody tr")).to_have_count(1)
        assert secret not in page.content()
        press(page, "Overview", "link")
        expect(page.locator("#clusters")).to_contain_text("1 broker")
        expect(page.locator(".steps")).to_have_count(0)


def test_a_silent_cluster_holds_up_neither_the_home_page_nor_another_cluster(page, open_as, kafka):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        # Names that sort first, since other tests leave clusters behind.
        dead = add_cluster(f"127.0.0.1:{silent.getsockname()[1]}", name=unique("0-silent"))
        live = add_cluster(kafka.brokers, name=unique("1-live"))
        open_as("Operators", "/admin/")
        rows = page.locator("#clusters tr")
        expect(rows.filter(has_text=dead.name)).to_contain_text("Checking…")
        expect(rows.filter(has_text=live.name)).to_contain_text("1 broker")
        expect(rows.filter(has_text=dead.name)).to_contain_text("Cannot connect")
    dead.delete()
    live.delete()


def test_making_an_endpoint_writable_shows_the_tools_that_it_gains(page, open_as, dead_cluster):
    endpoint = add_endpoint(dead_cluster, read_only=True)
    open_as("Operators", f"/admin/endpoints/endpoint/{endpoint.pk}/change/")
    withheld, cost = page.locator(".withheld"), page.locator("[data-cost]")
    expect(withheld.filter(has_text="delete_topic")).to_have_count(1)
    page.locator("#id_read_only").uncheck()
    expect(withheld).to_have_count(0)
    promised = cost.inner_text()
    press(page, "Save and continue editing")
    expect(page.locator(".messagelist")).to_contain_text("changed successfully")
    assert f"<b data-cost>{promised}</b>" in page.request.get(page.url).text()


def test_an_approver_reads_a_request_and_approves_it(page, open_as, connect, topics):
    agent, topic = connect(approval=True), topics.create()
    topics.produce(topic, [b"x"] * 7)
    asked = agent.call("delete_records", items=[_purge(topic)], confirm=True)["approval"]
    approver = open_as("Approvers", "/")
    page.get_by_role("row").filter(has_text=topic).get_by_role("link").click()

    expect(page).to_have_url(asked["url"])
    expect(page.get_by_role("heading", level=1)).to_contain_text(agent.token.user.username)
    expect(page.locator(".plan")).to_contain_text("5 messages")
    expect(page.locator("#request")).to_contain_text('"before_offset": 5')
    assert len(topics.read(topic)) == 7
    page.get_by_label("Reason").fill("Test data.")
    press(page, "Approve and apply")

    expect(page.get_by_role("heading", level=1)).to_contain_text("Approved and applied")
    assert len(topics.read(topic)) == 2
    assert agent.call("get_approval", id=asked["id"])["approver"] == approver.username


def _purge(topic):
    return {"topic": topic, "partition": 0, "before_offset": 5, "acknowledge_data_loss": True}


def test_an_auditor_finds_who_moved_a_groups_offsets_yesterday(page, open_as, connect, topics):
    topic, group = topics.create(), marked("billing")
    topics.produce(topic, [b"x"] * 9)
    commit(topics, topic, {0: 0}, group)
    earlier, mover, later = connect(), connect(mode="legacy"), connect()
    for agent, offset, days_ago in [(earlier, 8, 3), (mover, 2, 1), (later, 5, 0)]:
        move = {"group": group, "topic": topic, "partition": 0, "offset": offset}
        agent.one("commit_offset", **move)
        agent.one("commit_offset", confirm=True, **move)
        for rows in (
            calls_on(agent.endpoint),
            AuditSubject.objects.filter(record__endpoint=agent.endpoint.name),
        ):
            rows.update(time=F("time") - timedelta(days=days_ago))

    open_as("Auditors", "/")
    page.get_by_label("Group").fill(group)
    page.get_by_label("Writes only").check()
    press(page, "Filter")
    rows = page.locator("#records tr")
    expect(rows).to_have_count(6)
    press(page, "Yesterday", "link")
    expect(rows).to_have_count(2)
    expect(page.locator(".activity")).to_contain_text("2 records")
    applied = rows.filter(has_text="Applied")
    expect(applied).to_contain_text(mover.token.user.username)
    expect(applied).to_contain_text(MARKUP)
    with page.expect_download() as download:
        press(page, "Export JSONL", "link")
    assert len(download.value.path().read_text().splitlines()) == 2

    applied.get_by_role("link").first.click()
    expect(page.get_by_role("table")).to_contain_text("8 → 2")
    press(page, "Session timeline", "link")
    expect(page.locator(".timeline .badge")).to_have_text(["Preview", "Applied"])
    expect(page.locator("main img")).to_have_count(0)


def test_the_live_tail_shows_a_call_as_it_is_made_and_stops_with_the_role(page, open_as, connect):
    agent = connect()
    auditor = open_as("Auditors", f"/audit/?endpoint={agent.endpoint.name}&kind=call")
    press(page, "Follow live")
    agent.call("describe_topic", items=[{"topic": MARKUP}])
    expect(page.locator("#records")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    auditor.groups.clear()
    expect(page.get_by_role("status")).to_contain_text("no longer an auditor")


def test_a_stale_form_comes_back_with_both_peoples_changes(page, open_as, dead_cluster):
    endpoint, person = add_endpoint(dead_cluster), add_user()
    endpoint.granted_users.add(person)
    open_as("Operators", admin_url(endpoint))
    mask = {"masking_rules": {"topic": "orders", "fields": "card"}}
    # Django's test client cannot run beside Playwright's event loop.
    with ThreadPoolExecutor() as thread:
        other = page_client("Operators")
        thread.submit(edit, other, endpoint, read_only="on", granted_users=[], add=mask).result()
    page.get_by_label("Description").fill("Mine")
    page.locator("[name=tools][value=list_acls]").uncheck()

    press(page, "Save")
    expect(page.get_by_text("Nothing was saved")).to_be_visible()
    expect(page.get_by_role("row", name="read_only yes")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("was changed successfully")).to_be_visible()

    endpoint.refresh_from_db()
    assert (endpoint.description, endpoint.read_only) == ("Mine", True)
    assert (endpoint.switched_off(), endpoint.granted_users.count()) == ({"list_acls"}, 0)
    assert endpoint.masking_rules.get().fields == "card"


def test_a_scope_is_matched_while_it_is_typed_and_a_mask_is_tried(open_as, page, cluster, topics):
    topic = topics.create()
    topics.produce(topic, [b'{"card": "4111-1111", "note": "hello"}'])
    endpoint = add_endpoint(cluster, masking=[{"topic": topic, "fields": "card"}])
    open_as("Operators", admin_url(endpoint))
    page.get_by_label("Topics: read").fill(topic)
    expect(page.locator("#scope-preview code").first).to_have_text(topic)
    press(page, "Show the masks on a real record")
    expect(page.locator("#mask-preview pre")).to_contain_text(re.compile("redacted.*hello"))
    page.get_by_label("Keep only").first.fill("id")
    expect(page.locator("#mask-preview pre")).to_have_count(0)
