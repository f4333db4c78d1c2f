import json
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from confluent_kafka.admin import AdminClient
from confluent_kafka.schema_registry import SchemaRegistryClient

from kafkamcp.sandbox import SandboxError, distribution, tool_command
from tests.support.server import KAFKA_MCP, environment
from tests.support.waiting import wait_until


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_the_sandbox_serves_and_leaves_nothing_behind(tmp_path, ending, status):
    command = [*KAFKA_MCP, "sandbox"]
    with subprocess.Popen(command, env=environment(tmp_path), stdout=subprocess.PIPE) as sandbox:
        try:
            addresses = json.loads(sandbox.stdout.readline())
            admin = AdminClient({"bootstrap.servers": addresses["brokers"], "log_level": 0})
            assert len(admin.list_topics(timeout=60).brokers) == 1
            assert SchemaRegistryClient({"url": addresses["schema_registry"]}).get_subjects() == []
            children = psutil.Process(sandbox.pid).children(recursive=True)
            [files] = [Path(child.cwd()).parent for child in children if child.name() == "java"]
        finally:
            sandbox.send_signal(ending)
    assert sandbox.returncode == status
    wait_until(lambda: not files.exists() and not any(map(alive, children)))


def test_kafkas_own_tools_can_be_run(kafka):
    command = [*tool_command("ConsumerGroupCommand"), "--bootstrap-server", kafka.brokers, "--list"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_a_missing_java_is_named_in_one_line(monkeypatch):
    def not_found(*_):
        raise RuntimeError("Failed to obtain Java automatically:\nno network")

    monkeypatch.setattr("jgo.util.java.JavaLocator.locate", not_found)
    with pytest.raises(SandboxError, match=r"\AThe sandbox needs Java 17 or newer.*\Z"):
        distribution._java.__wrapped__()
