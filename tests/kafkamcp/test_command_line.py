"""`kafka-mcp` from a standing start: a config file or nothing at all."""

import getpass
import json
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest
import yaml

from kafkamcp import __version__
from tests.support.agent import Agent, http_client, post_call
from tests.support.processes import all_gone
from tests.support.server import KAFKA_MCP, Server, environment, run
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def variables(home, kafka):
    """A laptop with a config file, and no data directory named."""
    config = {
        "http": {
            "base_path": "tools/kafka/",
            "cors": {"allow_origins": ["https://*.example.test"]},
        },
        "clusters": {"prod": {"brokers": kafka.brokers}},
        "endpoints": {
            "ro": {"cluster": "prod", "path": "/mcp", "read_only": True},
            "rw": {"cluster": "prod", "path": "/mcp/rw"},
        },
    }
    (home / "kafka-mcp.yaml").write_text(yaml.safe_dump(config))
    return {"CONFIG_FILE": home / "kafka-mcp.yaml", "XDG_DATA_HOME": home, "LOG_LEVEL": "debug"}


def audit_rows(home, columns):
    (database,) = home.glob("kafka-mcp/configs/*/kafkamcp.sqlite3")
    with closing(sqlite3.connect(database)) as connection:
        query = f"SELECT {columns} FROM audit_auditrecord WHERE kind = 'call' ORDER BY id"
        return connection.execute(query).fetchall()


def test_stdio_needs_no_set_up_and_keeps_policy_and_audit(home, variables, topics):
    topic = topics.create()
    topics.produce(topic, ['{"id": 1}', '{"id": 2}'])

    with Agent.over_stdio(environment(None, **variables), "--server=false", "--endpoint=ro") as ro:
        config, tools = ro.call("server_config"), ro.tools()
        found = ro.call("search_messages", topic=topic, script="return value.id === 2")

    assert (config["user"], config["config_file"]) == (
        getpass.getuser(),
        str(variables["CONFIG_FILE"]),
    )
    assert "delete_topic" not in tools
    assert [match["offset"] for match in found["matches"]] == [1]
    assert audit_rows(home, "action, user, local_user, client")[-1] == (
        "search_messages",
        getpass.getuser(),
        True,
        "test-agent",
    )


def test_stdio_writes_only_mcp_and_leaves_no_process_when_the_client_goes(variables, topics):
    topic = topics.create()
    topics.produce(topic, ["{}"])
    client = {"name": "script", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    endless = {"topic": topic, "script": "while (true) {}", "timeout_seconds": 120}
    requests = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": _search(endless)},
        {"id": 3, "method": "tools/call", "params": _search(endless | {"background": True})},
    ]
    with subprocess.Popen(
        [*KAFKA_MCP, "--endpoint", "rw"],
        env=environment(None, **variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        for request in requests:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=server.stdin, flush=True)
        answered = [json.loads(server.stdout.readline())["id"] for _ in range(2)]
        root = psutil.Process(server.pid)
        children = wait_until(lambda: len(found := root.children(recursive=True)) > 1 and found)
        server.stdin.close()
        rest = server.stdout.readlines()

    assert (answered, server.returncode) == ([1, 3], 0)
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest)
    wait_until(lambda: all_gone(children), timeout=20)


def _search(arguments):
    return {"name": "search_messages", "arguments": arguments}


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ([], "There are several. Choose an --endpoint from: ro, rw."),
        (["--endpoint", "prod"], "There is no endpoint 'prod'"),
        (["token", "create", "--user", "ci", "--endpoint", "x"], "There is no endpoint 'x'"),
    ],
)
def test_a_wrong_endpoint_is_refused_in_one_line(variables, arguments, error):
    finished = run(None, *arguments, check=False, **variables)

    assert (finished.returncode, finished.stdout) == (1, "")
    assert error in finished.stderr
    assert "Traceback" not in finished.stderr


def test_a_file_and_a_printed_token_are_enough_to_serve_http(variables, tmp_path):
    create = ["token", "create", "--user", "ci", "--endpoint", "ro"]
    (secret,) = run(tmp_path, *create, **variables).stdout.splitlines()

    with Server(tmp_path, **variables) as server, http_client() as http:
        base = f"{server.url}/tools/kafka"

        def preflight(origin, header):
            asked = {"Access-Control-Request-Method": "POST", "Origin": origin}
            asked |= {"Access-Control-Request-Headers": header}
            asked |= {"Access-Control-Request-Private-Network": "true"}
            return http.options(f"{base}/mcp", headers=asked)

        origin = {"Origin": "https://app.example.test"}
        served = post_call(f"{base}/mcp", secret, "server_config", headers=origin)
        allowed = preflight("https://app.example.test", "mcp-protocol-version, authorization")

        assert served.json()["result"]["structuredContent"]["path"] == "/tools/kafka/mcp"
        assert served.headers["access-control-expose-headers"] == "Mcp-Session-Id"
        assert allowed.headers["access-control-allow-private-network"] == "true"
        assert preflight("https://app.example.test", "x-unlisted").is_error
        assert preflight("https://example.org", "authorization").is_error
        assert post_call(f"{base}/mcp/rw", secret, "server_config").status_code == 401
        assert post_call(f"{server.url}/mcp", secret, "server_config").status_code == 404
        assert http.get(f"{base}/healthz").text == "ok"
        assert http.get(f"{base}/static/admin/css/base.css").is_success
        assert http.get(f"{base}/admin/", follow_redirects=True).is_success
        assert "kafka-mcp createsuperuser" in server.log
        assert f"Data:  {tmp_path}" in server.log
        for name in ("secret-key", "kafkamcp.sqlite3", "kafkamcp.sqlite3-wal"):
            assert (tmp_path / name).stat().st_mode & 0o777 == 0o600, name

        overridden = {"KAFKA_MCP_ENDPOINTS_RO_READ_ONLY": "false"}
        second = run(tmp_path, "--endpoint=ro", check=False, **variables, **overridden)
        assert "its own KAFKA_MCP_DATA_DIR" in second.stderr


def test_check_keeps_nothing_and_import_feeds_export(variables, tmp_path):
    file = variables["CONFIG_FILE"]

    checked = run(tmp_path, "config", "check", file)
    assert "ro: /tools/kafka/mcp, cluster prod, read-only, auth token" in checked.stdout
    assert yaml.safe_load(run(tmp_path, "config", "export").stdout) == {}

    run(tmp_path, "config", "import", CONFIG_FILE=file)
    assert list(yaml.safe_load(run(tmp_path, "config", "export").stdout)["endpoints"]) == [
        "ro",
        "rw",
    ]


def test_the_first_login_can_be_made_before_the_server_has_run(tmp_path):
    arguments = ["createsuperuser", "--no-input", "--username=admin", "--email=a@example.com"]

    assert "created" in run(tmp_path, *arguments, DJANGO_SUPERUSER_PASSWORD="long enough").stdout


def test_a_bad_variable_is_named(tmp_path):
    finished = run(tmp_path, "--server", check=False, KAFKA_MCP_DEBUG="maybe")

    assert finished.stderr == "kafka-mcp: KAFKA_MCP_DEBUG must be true or false, not 'maybe'\n"


def test_a_data_directory_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()

    finished = run(tmp_path / "file/data", "--server", check=False)

    assert finished.stderr == f"kafka-mcp: Cannot use {tmp_path}/file/data: Not a directory.\n"


def test_a_rotation_is_audited(tmp_path):
    assert '"action": "secrets rotated"' in run(tmp_path, "secrets", "rotate").stderr


def test_the_version_is_the_packages(tmp_path):
    assert run(tmp_path, "--version").stdout == f"{__version__}\n"
