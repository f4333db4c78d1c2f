"""What the released version stored opens whole. That version itself writes it, from git history."""

import json
import re
import sqlite3
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import psycopg
import pytest

from kafkamcp.sandbox import Registry
from tests.support import services
from tests.support.agent import Agent, CallFailed, bearer, http_client
from tests.support.commits import RELEASED, variables_for
from tests.support.groups import commit, fill
from tests.support.readback import partition_count
from tests.support.server import Server, run
from tests.support.waiting import wait_until

PASSWORD = "correct horse battery"
RECORDS = 160_000
# Slow enough that the server can be stopped between the job's first range and its last.
SLOW_SCRIPT = "let sum = 0; for (let n = 0; n < 20000; n++) sum += n; return sum && offset % 2"


@pytest.fixture(scope="module")
def released_code(tmp_path_factory):
    return variables_for(RELEASED, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def large_topic(topics):
    topic = topics.create(2)
    records = ({"value": "x", "partition": n % 2} for n in range(RECORDS))
    topics.produce(topic, records, **{"queue.buffering.max.messages": RECORDS})
    return topic


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def site(request, tmp_path_factory, released_code, kafka, topics, large_topic):
    """A server of this version, on what the released one left behind."""
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        variables = {"KAFKA_MCP_JOB_LEASE_SECONDS": 3}
        if request.param == "postgresql":
            variables["DATABASE_URL"] = stack.enter_context(services.postgresql()).url
        registry = stack.enter_context(Registry(basic_auth=("reader", "stored-secret")))
        site = SimpleNamespace(topic=fill(topics, [5]), large_topic=large_topic)
        site.group = commit(topics, site.topic, {0: 1})

        released = variables | released_code
        _set_up(site, folder, released, kafka.brokers, registry.url)
        with Server(folder, **released) as server:
            _use(site, server, topics)
        with closing(_database(folder, variables)) as database:
            states = database.execute("SELECT state FROM scans_job ORDER BY created_at").fetchall()
            assert states == [("succeeded",), ("running",)]
            newest = "SELECT max(name) FROM django_migrations WHERE app = 'endpoints'"
            assert database.execute(newest).fetchall() == [("0003_cluster_limits",)]
            site.audit_rows = database.execute(AUDIT_ROWS).fetchall()
            site.history = database.execute(HISTORY_ROWS).fetchall()
            database.execute(ORPHANED_EXPORT)
            database.commit()

        site.server = stack.enter_context(Server(folder, **variables))
        site.agent = stack.enter_context(Agent.over_http(f"{site.server.url}/mcp/main", site.token))
        site.database = stack.enter_context(closing(_database(folder, variables)))
        site.browser = stack.enter_context(http_client(base_url=site.server.url))
        _submit(site.browser, "/login/", username="root", password=PASSWORD)
        yield site


AUDIT_ROWS = "SELECT id, action, outcome, targets, details FROM audit_auditrecord ORDER BY id"
HISTORY_ROWS = "SELECT id, lags FROM lag_historypoint ORDER BY id"
# As it is left when its user, endpoint and cluster are deleted.
ORPHANED_EXPORT = f"""
    INSERT INTO scans_export (id, name, owner, "user", endpoint_id, endpoint, cluster_id, cluster,
                              topic, masks, messages, created_at, expires_at)
    SELECT '{"1" * 32}', 'orphan', 'user:99', 'gone', 99, 'gone', 99, 'gone',
           topic, masks, messages, created_at, expires_at FROM scans_export
"""


def _database(folder, variables):
    if url := variables.get("DATABASE_URL"):
        return psycopg.connect(url, autocommit=True)
    return sqlite3.connect(folder / "kafkamcp.sqlite3")


def _set_up(site, folder, released, brokers, registry):
    cluster = {
        "brokers": brokers,
        "schema_registry": {"urls": [registry], "user": "reader", "password": "stored-secret"},
        "lag": {"interval": "1s", "include": [site.group]},
    }
    endpoint = {"cluster": "main", "approval": True, "tools": {"delete_records": False}}
    endpoint["masking"] = [{"topic": "cards", "fields": ["number"]}]
    file = folder / "imported.json"
    file.write_text(json.dumps({"clusters": {"main": cluster}, "endpoints": {"main": endpoint}}))
    run(folder, "config", "import", file, **released)
    token = ["token", "create", "--user", "agent", "--endpoint", "main"]
    site.token = run(folder, *token, **released).stdout.strip()
    first = ["createsuperuser", "--noinput", "--username=root", "--email=root@example.com"]
    run(folder, *first, DJANGO_SUPERUSER_PASSWORD=PASSWORD, **released)


def _use(site, server, topics):
    with Agent.over_http(f"{server.url}/mcp/main", site.token) as agent:

        def ask(tool, **item):
            return agent.call(tool, items=[item], confirm=True)["approval"]["id"]

        def job(**arguments):
            return agent.call("search_messages", background=True, **arguments)["job"]["id"]

        site.written, site.made_anew = topics.create(), topics.create()
        site.to_write = ask("produce_message", topic=site.written, value="kept secret")
        site.to_delete = ask("delete_topic", topic=site.made_anew)
        site.cursor = agent.call("search_messages", topic=site.topic, max_matches=2)["cursor"]
        site.finished_job = job(topic=site.topic, output_file="all.jsonl")
        result = agent.call("get_job", id=site.finished_job, wait_seconds=120)["result"]
        site.export = result["download_url"].removeprefix(server.url)
        wait_until(lambda: _figures(agent, site.group))
        site.unfinished_job = job(topic=site.large_topic, script=SLOW_SCRIPT, count_only=True)
        wait_until(lambda: agent.call("get_job", id=site.unfinished_job)["progress"]["match_count"])


def _figures(agent, group):
    with suppress(CallFailed):
        return agent.call("get_consumer_group_lag", group=group)


def _submit(browser, path, **fields):
    """Send a page's form, with its hidden fields."""
    hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', browser.get(path).text)
    assert browser.post(path, data=dict(hidden) | fields).status_code == 302


def test_tokens_settings_and_encrypted_secrets_still_work(site):
    assert "delete_records" not in site.agent.tools()
    assert "cards" in str(site.agent.call("server_config"))
    # Only the right password gets as far as being told that the subject is missing.
    [entry] = site.agent.call("get_schema", items=[{"subject": "none-value"}])["results"]
    assert "no subject" in entry["error"].lower()


def test_the_audit_log_and_lag_history_are_kept(site):
    for query, before in ((AUDIT_ROWS, site.audit_rows), (HISTORY_ROWS, site.history)):
        assert before
        assert site.database.execute(query).fetchall()[: len(before)] == before
    assert site.written in site.browser.get("/audit/", params={"topic": site.written}).text
    assert wait_until(lambda: _figures(site.agent, site.group))["totalLag"] == 4


def test_a_waiting_request_can_be_approved(site, topics):
    _submit(site.browser, f"/approvals/{site.to_write}/", decision="approve")

    assert site.agent.call("get_approval", id=site.to_write)["state"] == "applied"
    assert [record.value() for record in topics.read(site.written)] == [b"kept secret"]


def test_a_waiting_request_is_still_held_to_its_topic(site, topics):
    topics.admin.delete_topics([site.made_anew])[site.made_anew].result(60)
    wait_until(lambda: partition_count(topics, site.made_anew) is None)
    topics.create(name=site.made_anew)

    _submit(site.browser, f"/approvals/{site.to_delete}/", decision="approve")

    assert site.agent.call("get_approval", id=site.to_delete)["state"] == "not_applied"
    assert partition_count(topics, site.made_anew) == 1


def test_a_finished_job_its_export_and_a_cursor_still_open(site):
    result = site.agent.call("get_job", id=site.finished_job)["result"]
    with http_client() as client:
        export = client.get(site.server.url + site.export, headers=bearer(site.token))
    rest = site.agent.call("search_messages", topic=site.topic, cursor=site.cursor)

    assert result["written_messages"] == len(export.text.splitlines()) == 5
    assert [match["offset"] for match in rest["matches"]] == [2, 1, 0]
    assert site.topic in site.browser.get("/admin/scans/job/").text


def test_jobs_and_exports_have_keys_to_whatever_still_exists(site):
    def rows(table):
        keys = ", ".join(f"{key}_id IS NULL, {key}_name" for key in ("user", "endpoint", "cluster"))
        return set(site.database.execute(f"SELECT {keys} FROM {table}"))

    present = (False, "agent", False, "main", False, "main")
    assert rows("scans_job") == {present}
    assert rows("scans_export") == {present, (True, "gone") * 3}


def test_an_unfinished_job_finishes(site):
    result = site.agent.call("get_job", id=site.unfinished_job, wait_seconds=120)["result"]

    assert (result["complete"], result["scanned_messages"]) == (True, RECORDS)
    assert result["match_count"] == RECORDS // 2
