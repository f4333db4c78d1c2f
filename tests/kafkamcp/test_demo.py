"""The README's first command, used as a newcomer would."""

import json
import re
import signal
import subprocess

import psutil

from kafkamcp.sandbox.ports import free_port
from tests.support.agent import http_client, post_call
from tests.support.processes import all_gone
from tests.support.server import CHECKOUT, KAFKA_MCP, environment
from tests.support.waiting import wait_until


def test_the_printed_curl_finds_an_order_that_the_audit_page_shows(tmp_path):
    output, own_data = tmp_path / "output", tmp_path / "own-data"
    variables = environment(own_data, KAFKA_MCP_HTTP_ADDRESS=f"127.0.0.1:{free_port()}")
    with output.open("w") as log:
        demo = subprocess.Popen([*KAFKA_MCP, "demo"], env=variables, stdout=log, stderr=log)
    try:
        curl = wait_until(lambda: re.search(r"(?m)^curl .*\n", output.read_text()), timeout=120)
        pasted = subprocess.run(curl[0], shell=True, capture_output=True, check=True)
        page = _audit_page(output.read_text())
        finding = wait_until(lambda: _poison_finding(curl[0]), interval=1)
        team_topics, team_order = _as_the_team(output.read_text())
        children = psutil.Process(demo.pid).children(recursive=True)
    finally:
        demo.send_signal(signal.SIGINT)
        status = demo.wait(60)

    found = json.loads(pasted.stdout)["result"]["structuredContent"]
    assert [match["key"] for match in found["matches"]] == ["ord-0123456"]
    assert (found["scanned_messages"], found["complete"]) == (300_000, True)
    assert "search_messages" in page.partition("<tbody")[2]
    assert team_topics == ["orders", "shop-payments"]
    assert "order_id" in team_order
    assert "@example.com" not in team_order
    readme = (CHECKOUT / "README.md").read_text()
    shown = json.loads(re.search(r"```json\n(.*?)```", readme, re.DOTALL)[1])["findings"][0]
    assert [finding[key] for key in ("severity", "title", "next")] == [
        shown[key] for key in ("severity", "title", "next")
    ]
    assert (status, own_data.exists()) == (0, False)
    wait_until(lambda: all_gone(children), timeout=20)


def _poison_finding(curl):
    url, secret = re.search(r"curl (\S+) .*(kmcp_\w+)", curl).groups()
    answer = post_call(url, secret, "diagnose", {"group": "shop-billing"}).json()["result"]
    findings = answer.get("structuredContent", {}).get("findings", [])
    return next((finding for finding in findings if finding["cause"] == "stuck_partition"), None)


def _as_the_team(greeting):
    url, secret = re.search(r"(http\S+/mcp/billing).*?(kmcp_\w+)", greeting, re.DOTALL).groups()
    listing = post_call(url, secret, "list_topics", {}).json()["result"]["structuredContent"]
    items = [{"topic": "orders", "partition": 0, "offset": 0}]
    order = post_call(url, secret, "get_message", {"items": items}).text
    return [topic["topic"] for topic in listing["topics"]], order


def _audit_page(greeting):
    origin, password = re.search(r"(http\S+)/admin/ .* password (\w+)", greeting).groups()
    with http_client(base_url=origin) as browser:
        browser.get("/login/")
        login = {"username": "admin", "password": password}
        browser.post("/login/", data=login | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        return browser.get("/audit/", params={"user": "agent"}).raise_for_status().text
