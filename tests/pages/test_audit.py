import csv
import io
import json
from datetime import timedelta

import httpx2
import pytest
from django.db import connection
from django.utils import timezone
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect as open_socket

from audit.exports import ROWS_AT_ONCE
from audit.models import AuditRecord
from audit.recorder import record_event
from tests.support.agent import http_client
from tests.support.page_clients import cookies_of, page_client
from tests.support.rows import calls_on, unique


@pytest.fixture(scope="module")
def auditor(database):
    return page_client("Auditors")


@pytest.fixture
def download(server, auditor):
    with http_client(base_url=server.url, cookies=cookies_of(auditor)) as client:
        yield lambda extension, **filters: client.get(f"/audit/export.{extension}", params=filters)


def shown(auditor, **filters):
    return auditor.get("/audit/", filters).context["records"]


def tail(server, client, query="", origin=None):
    cookies = "; ".join(map("=".join, cookies_of(client).items())) if client else ""
    return open_socket(
        f"ws://127.0.0.1:{server.port}/audit/live/?{query}",
        origin=server.url if origin is None else origin or None,
        additional_headers={"Cookie": cookies},
        open_timeout=60,
        proxy=None,
    )


def test_the_hundredth_target_of_a_call_is_found(agent, auditor):
    names = [unique("topic") for _ in range(100)]
    agent.call("delete_topic", items=[{"topic": name} for name in names])
    (record,) = shown(auditor, topic=names[-1], writes="on", user=agent.token.user.username)
    assert names[-1] not in record.targets
    assert names[-1] in auditor.get(record.get_absolute_url()).text


def test_a_person_is_found_as_caller_approver_and_token_owner(agent, auditor):
    name = agent.token.user.username
    record_event("approval", "approval granted", user="other", approver=name)
    agent.call("list_clusters")
    actions = {record.action for record in shown(auditor, user=name)}
    assert {"list_clusters", "approval granted", "token created"} <= actions


def test_a_record_outlives_its_endpoint_and_user(connect, auditor):
    agent = connect()
    agent.call("list_clusters")
    name, user = agent.endpoint.name, agent.token.user
    agent.endpoint.delete()
    user.delete()
    (record,) = shown(auditor, endpoint=name, tool="list_clusters")
    assert user.username in auditor.get(record.get_absolute_url()).text


def test_older_pages_keep_the_filters_and_miss_nothing(auditor):
    user, now = unique("user"), timezone.now()
    AuditRecord.objects.bulk_create(AuditRecord(user=user, time=now) for _ in range(60))
    first = auditor.get("/audit/", {"user": user})
    last = first.context["records"][-1].pk
    assert f'href="?user={user}&amp;before={last}"' in first.text
    assert len({*first.context["records"], *shown(auditor, user=user, before=last)}) == 60


def test_a_submitted_form_becomes_a_short_url(auditor):
    assert auditor.get("/audit/?since=&user=ci&tool=").url == "/audit/?user=ci"
    assert auditor.get("/audit/?since=").url == "/audit/"


def test_a_time_with_a_zone_is_shown_and_applied_in_utc(auditor):
    user, time = unique("user"), timezone.now().replace(2020, 5, 1, 10, 30)
    record = record_event("call", "x", user=user, time=time)
    page = auditor.get("/audit/", {"user": user, "since": "2020-05-01T12:00+02:00"})
    assert page.context["records"] == [record]
    assert 'value="2020-05-01T10:00"' in page.text
    assert shown(auditor, user=user, until="2020-05-01") == []


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("since=yesterday", "Write a time such as"),
        ("since=01/02/2027", "Write a time such as"),
        ("until=0001-01-01T00:00%2B05:00", "Write a time such as"),
        ("since=2027-01-02&until=2027-01-01", "must be later"),
        ("outcome=fine", "valid choice"),
        ("topik=orders", "There is no filter"),
        ("topic=a%00b", "Null characters"),
        (f"before={10**30}", "no longer exists"),
    ],
)
def test_a_bad_filter_is_explained_and_matches_nothing(auditor, query, complaint):
    for page in ("", "chart/", "export.csv"):
        response = auditor.get(f"/audit/{page}?{query}")
        assert (response.status_code, complaint in response.text) == (400, True)


def test_the_chart_tells_writes_and_problems_from_the_rest(auditor):
    user, time = unique("user"), timezone.now() - timedelta(days=3)
    for fields in ({}, {}, {"writes": True}, {"writes": True, "outcome": "denied"}):
        record_event("call", "x", user=user, time=time, **fields)
    bars = auditor.get("/audit/chart/", {"user": user}).context["activity"].bars
    (bar,) = [bar for bar in bars if bar.total]
    assert (bar.others, bar.writes, bar.problems) == (2, 1, 1)


@pytest.mark.parametrize(
    "query", ["since=2999-01-01", "since=1970-01-01&until=2999-12-31", "until=1970-01-01"]
)
def test_the_chart_copes_with_any_range(auditor, query):
    assert auditor.get(f"/audit/chart/?{query}").status_code == 200


def test_a_session_is_told_in_order(connect, auditor):
    agent = connect(mode="legacy")
    agent.call("list_clusters")
    agent.call("list_topics")
    page = auditor.get(f"/audit/sessions/{calls_on(agent.endpoint).first().session}/")
    assert [record.action for record in page.context["page"]] == ["list_clusters", "list_topics"]
    assert auditor.get("/audit/sessions/none/").status_code == 404


def test_csv_cells_stay_text_and_the_download_is_recorded(download, auditor):
    user = unique("user")
    fields = {"client": "=cmd|' /C calc'!A0", "error": 'two\n"lines", é'}
    record_event("call", "x", [("group", "g")], user=user, **fields)
    (row,) = csv.DictReader(io.StringIO(download("csv", user=user).content.decode("utf-8-sig")))
    assert (row["client"], row["error"]) == (f"'{fields['client']}", fields["error"])
    assert json.loads(row["subjects"]) == {"group": ["g"]}
    event = shown(auditor, user=auditor.user.username, kind="download")[0]
    assert event.details["filters"] == {"user": user}


def test_jsonl_streams_every_match_unchanged(download):
    user, count = unique("user"), 2 * ROWS_AT_ONCE + 1
    AuditRecord.objects.bulk_create(AuditRecord(user=user, client="=1") for _ in range(count))
    response = download("jsonl", user=user)
    rows = [json.loads(line) for line in response.text.splitlines()]
    assert len({row["id"] for row in rows}) == len(rows) == count
    assert {row["client"] for row in rows} == {"=1"}
    assert response.headers["Transfer-Encoding"] == "chunked"


def test_an_export_waits_for_a_reader_who_has_stopped(server, auditor, download):
    user, bulk = unique("user"), {"padding": "x" * 40_000}
    records = AuditRecord.objects.filter(user=user)
    oldest = record_event("call", "x", user=user)
    # One page, and far more than the sockets' buffers hold.
    records.bulk_create(AuditRecord(user=user, details=bulk) for _ in range(ROWS_AT_ONCE))
    with (
        http_client(cookies=cookies_of(auditor)) as client,
        client.stream("GET", f"{server.url}/audit/export.jsonl?user={user}") as stalled,
    ):
        assert download("jsonl", user=user).content.count(b"\n") == ROWS_AT_ONCE + 1
        oldest.delete()
        assert stalled.read().count(b"\n") == ROWS_AT_ONCE
    records.delete()


def test_an_export_that_fails_midway_is_seen_to_be_broken(download):
    record = record_event("call", "x", user=unique("user"))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE audit_auditrecord SET time = 'damaged' WHERE id = %s", [record.pk])
    try:
        with pytest.raises((httpx2.ReadError, httpx2.RemoteProtocolError)):
            download("csv", user=record.user)
    finally:
        record.delete()


def test_not_even_a_superuser_can_change_or_delete_a_record():
    superuser, record = page_client(is_superuser=True), record_event("call", "x")
    assert superuser.post(record.get_absolute_url()).status_code == 405
    assert superuser.delete(record.get_absolute_url()).status_code == 405
    assert superuser.get(f"/admin/audit/auditrecord/{record.pk}/delete/").status_code == 404


def test_the_tail_sends_matching_records_and_their_later_outcome(server, auditor):
    user = unique("user")
    with tail(server, auditor, f"user={user}") as socket:
        assert "No record matches" in socket.recv(60)
        record_event("call", "someone_elses", user=unique("user"))
        record = record_event("call", "slow_write", user=user, outcome="started")
        rows = socket.recv(60)
        assert ("End unknown" in rows, "someone_elses" in rows) == (True, False)
        AuditRecord.objects.filter(pk=record.pk).update(outcome="failed")
        assert "Failed" in socket.recv(60)


def test_the_tail_is_only_for_auditors_on_our_own_page(server, auditor):
    refused = [
        {"client": None},
        {"client": page_client("Operators", "Approvers")},
        {"client": auditor, "origin": "https://elsewhere.invalid"},
        {"client": auditor, "origin": "http://127.0.0.1:1"},
        {"client": auditor, "origin": ""},
        {"client": auditor, "query": "outcome=fine"},
    ]
    for attempt in refused:
        with pytest.raises(InvalidStatus, match="403"):
            tail(server, **attempt)


@pytest.mark.parametrize(
    "withdraw", [lambda client: client.user.groups.clear(), lambda client: client.post("/logout/")]
)
def test_the_tail_ends_when_the_right_does(server, withdraw):
    auditor = page_client("Auditors")
    with tail(server, auditor, f"user={unique('nobody')}") as socket:
        socket.recv(60)
        withdraw(auditor)
        with pytest.raises(ConnectionClosed, match="4403"):
            socket.recv(60)
