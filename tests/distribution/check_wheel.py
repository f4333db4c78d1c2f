"""The wheel, used outside the checkout. `make check-packages` runs this; `make test` does not."""

import json
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from mcp import StdioServerParameters

import tests.support.server
from tests.support.agent import Agent, http_client
from tests.support.server import CHECKOUT, Server, environment

PACKAGES = ("kafkamcp", "endpoints", "tools", "clusters", "audit")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so a file that either one lacks is missing here."""
    dist = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", dist, CHECKOUT], check=True)
    (wheel,) = dist.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    """A new virtual environment with the wheel, which borrows this one's dependencies."""
    prefix = tmp_path_factory.mktemp("venv")
    venv.create(prefix, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", wheel], env=_no_checkout(prefix), check=True)
    # Python skips the .pth files of a folder added this way, and so the editable install.
    (site_packages,) = prefix.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return prefix


@pytest.fixture
def kafka_mcp(prefix, tmp_path, monkeypatch):
    """The installed command. Its working directory has a namesake of every package it may use."""
    for package in filter(str.isidentifier, {*PACKAGES, "tests", *packages_distributions()}):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit(__file__)")
    monkeypatch.chdir(tmp_path)
    return str(prefix / "bin/kafka-mcp")


def test_the_wheel_holds_every_source_file_and_no_other(wheel):
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    sources = subprocess.check_output([*listing, *PACKAGES, "templates"], cwd=CHECKOUT, text=True)
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert shipped == set(re.sub(r"(?m)^templates/", "kafkamcp/templates/", sources).splitlines())


def test_the_new_environment_cannot_import_the_checkout(prefix):
    script = "import sys; print(*sys.path, sep='\\n')"
    folders = subprocess.check_output(
        [prefix / "bin/python", "-P", "-c", script], env=_no_checkout(prefix), text=True
    )

    assert CHECKOUT not in map(Path, folders.splitlines())


def test_the_server_shows_a_styled_admin(kafka_mcp, tmp_path, monkeypatch):
    monkeypatch.setattr(tests.support.server, "KAFKA_MCP", [kafka_mcp])
    login = {"username": "admin", "password": "correct horse battery"}
    add_login = ["createsuperuser", "--no-input", "--username=admin", "--email=a@example.com"]

    with (
        Server(tmp_path / "data", PYTHONPATH=None) as server,
        http_client(base_url=server.url) as browser,
    ):
        password = {"DJANGO_SUPERUSER_PASSWORD": login["password"]}
        subprocess.run([kafka_mcp, *add_login], env=server.environment | password, check=True)
        browser.get("/login/")
        browser.post("/login/", data=login | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        paths = ("/admin/clusters/cluster/add/", "/admin/endpoints/endpoint/add/", "/audit/")
        pages = "".join(browser.get(path).raise_for_status().text for path in (*paths, "/lag/"))
        assets = set(re.findall(r'"(/static/[^"]+\.\w+)"', pages))
        statuses = {asset: browser.get(asset).status_code for asset in assets}

    assert {"/static/admin/css/base.css", "/static/kafkamcp/theme.css"} <= assets
    assert statuses == dict.fromkeys(assets, 200)


def test_stdio_searches_in_a_call_and_in_a_job(kafka_mcp, kafka, topics, tmp_path):
    topic = topics.create()
    topics.produce(topic, [json.dumps({"number": number}) for number in range(100)])
    config = tmp_path / "clusters.json"
    config.write_text(json.dumps({"clusters": {"local": {"brokers": kafka.brokers}}}))
    variables = _no_checkout(tmp_path / "data", CONFIG_FILE=config)
    search = {"topic": topic, "script": "return value.number === 42"}

    with Agent(StdioServerParameters(command=kafka_mcp, env=variables)) as agent:
        found = agent.call("search_messages", **search, timeout_seconds=120)
        started = agent.call("search_messages", **search, background=True)
        job = agent.call("get_job", id=started["job"]["id"], wait_seconds=120)
        guide = agent.portal.call(agent.client.get_prompt, "check-lag")

    assert [match["offset"] for match in found["matches"]] == [42]
    assert job["state"] == "succeeded", job
    assert job["result"]["matches"] == found["matches"]
    assert "consumer_lag" in guide.messages[0].content.text


def _no_checkout(data_dir, **variables):
    return environment(data_dir, PYTHONPATH=None, **variables)
