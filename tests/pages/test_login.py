from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.test import override_settings
from django.utils import timezone

from audit.models import AuditRecord
from audit.rate_limit import BURST, RateLimiter
from kafkamcp.models import LoginCounter
from kafkamcp.site import throttle
from tests.support.agent import http_client
from tests.support.page_clients import anonymous, page_client
from tests.support.rows import add_user, unique
from tests.support.server import run

PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def quick_and_unthrottled(monkeypatch):
    monkeypatch.setattr("audit.rate_limit._gate", RateLimiter())
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        yield
    LoginCounter.objects.all().delete()


def log_in(name, password=PASSWORD, address="127.0.0.1", **fields):
    form = {"username": name, "password": password, **fields}
    return anonymous().post("/login/", form, REMOTE_ADDR=address, follow=True)


def events_of(user):
    return list(AuditRecord.objects.filter(user=user.username).values_list("action", flat=True))


@pytest.mark.parametrize(
    ("groups", "start"),
    [
        (["Operators"], "/admin/"),
        (["Approvers"], "/approvals/"),
        (["Auditors"], "/audit/"),
        ([], "/tokens/"),
    ],
)
def test_each_role_logs_in_without_being_staff_and_lands_on_its_page(groups, start):
    response = log_in(add_user(*groups, password=PASSWORD).username)
    assert (response.status_code, response.request["PATH_INFO"]) == (200, start)


def test_next_cannot_lead_to_another_site():
    response = log_in(add_user(password=PASSWORD).username, next="https://elsewhere.invalid/")
    assert response.request["PATH_INFO"] == "/tokens/"


def test_the_admin_has_no_login_form_of_its_own():
    user, client = add_user("Operators", password=PASSWORD, is_staff=True), anonymous()
    response = client.post("/admin/login/", {"username": user.username, "password": PASSWORD})
    assert response.url.startswith("/login/")
    assert "_auth_user_id" not in client.session


def test_logins_failures_password_changes_and_logouts_are_recorded():
    user = add_user(password=PASSWORD)
    log_in(user.username, "wrong")
    client = log_in(user.username).client
    new = dict.fromkeys(["new_password1", "new_password2"], "another long phrase")
    client.post("/login/password/", {"old_password": PASSWORD, **new})
    client.post("/logout/")
    assert events_of(user) == ["logged out", "password changed", "logged in", "login failed"]


def test_a_password_typed_as_the_name_is_not_recorded():
    typed = unique("secret")
    log_in(typed, "x")
    record = AuditRecord.objects.filter(action="login failed").values().first()
    assert record["outcome"] == "denied"
    assert typed not in str(record)


def test_five_failures_stop_even_the_right_password_until_the_window_ends():
    name = add_user(password=PASSWORD).username
    assert [log_in(name, "wrong").status_code for _ in range(6)] == [200] * 5 + [429]
    refused = log_in(name)
    assert "Try again in 15 min" in refused.text
    assert 0 < int(refused["Retry-After"]) <= 900
    LoginCounter.objects.update(resets_at=timezone.now() - timedelta(seconds=1))
    assert log_in(name).redirect_chain


def test_a_lockout_is_recorded_but_not_for_every_attempt(monkeypatch):
    monkeypatch.setattr("audit.rate_limit.BURST", 8)
    user = add_user(password=PASSWORD)
    for _ in range(20):
        log_in(user.username, "wrong")
    assert events_of(user) == ["login locked out"] * 3 + ["login failed"] * 5


def test_a_stranger_does_not_lock_the_owner_out():
    name = add_user(password=PASSWORD).username
    for _ in range(throttle.PER_NAME + 5):
        log_in(name, "wrong", address="127.0.0.2")
    assert log_in(name).redirect_chain


def test_many_names_from_one_address_and_one_name_from_many_addresses_are_stopped():
    names = [log_in(unique("name")).status_code for _ in range(throttle.PER_ADDRESS + 1)]
    name = unique("name")
    addresses = [
        log_in(name, address=f"127.0.1.{host}").status_code for host in range(throttle.PER_NAME + 1)
    ]
    assert names[-2:] == addresses[-2:] == [200, 429]


def test_an_ipv6_network_counts_as_one_address():
    name = unique("name")
    assert [log_in(name, address=f"2001:db8::{host}").status_code for host in range(6)][-1] == 429


def test_good_logins_use_up_no_allowance():
    name = add_user(password=PASSWORD).username
    assert all(log_in(name).redirect_chain for _ in range(throttle.PER_ADDRESS + 1))


def test_guesses_sent_at_once_get_no_more_tries():
    name = unique("name")
    with ThreadPoolExecutor(10) as threads:
        statuses = list(threads.map(lambda _: log_in(name).status_code, range(10)))
    assert sorted(statuses) == [200] * 5 + [429] * 5


def test_another_process_knows_of_the_failures(server):
    name = unique("name")
    for _ in range(5):
        log_in(name)
    with http_client(base_url=server.url) as client:
        token = client.get("/login/").cookies["csrftoken"]
        form = {"username": name, "password": "x", "csrfmiddlewaretoken": token}
        assert client.post("/login/", data=form).status_code == 429


def test_a_flood_of_failures_adds_a_bounded_number_of_rows(monkeypatch):
    monkeypatch.setattr(throttle, "SLOTS", 32)
    monkeypatch.setattr("audit.rate_limit.BURST", BURST // 20)
    before = AuditRecord.objects.filter(kind="login").count()
    for host in range(60):
        log_in(unique("name"), address=f"127.0.2.{host}")
    assert LoginCounter.objects.count() <= 3 * 32
    assert AuditRecord.objects.filter(kind="login").count() - before <= BURST // 20 + 1


def test_the_menu_offers_only_what_the_role_may_open():
    def menu(client):
        return [link.label for link in client.get("/tokens/").context["links"]]

    assert menu(page_client("Auditors")) == ["Audit", "My tokens"]
    assert menu(page_client("Approvers")) == ["Approvals", "My tokens"]
    assert not {"Audit", "Approvals", "People"} & set(menu(page_client("Operators")))
    assert {"Overview", "Audit", "Approvals", "People"} < set(menu(page_client(is_superuser=True)))


def test_the_deployment_checks_are_clean_behind_https(tmp_path):
    arguments = ["check", "--deploy", "--fail-level=WARNING"]
    public = "https://kafka-mcp.example.com"
    checked = run(tmp_path, *arguments, KAFKA_MCP_PUBLIC_URL=public, KAFKA_MCP_DEBUG=None)
    assert "no issues (0 silenced)" in checked.stdout
