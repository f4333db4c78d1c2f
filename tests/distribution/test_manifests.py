"""The MCP Bundle's manifest and the MCP Registry's entry."""

import json
import sys
import tomllib

import pytest
from mcp import StdioServerParameters

from kafkamcp import __version__
from tests.support.agent import Agent
from tests.support.server import CHECKOUT, environment

BUNDLE = CHECKOUT / "bundle"
MANIFEST = json.loads((BUNDLE / "manifest.json").read_text())
ENTRY = json.loads((CHECKOUT / "server.json").read_text())
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def test_both_carry_the_package_version():
    (package,) = ENTRY["packages"]

    assert MANIFEST["version"] == ENTRY["version"] == package["version"] == __version__


def test_the_bundle_asks_for_the_python_that_the_package_needs():
    wrapper = tomllib.loads((BUNDLE / "pyproject.toml").read_text())["project"]
    runtime = MANIFEST["compatibility"]["runtimes"]["python"]

    assert runtime == wrapper["requires-python"] == PROJECT["requires-python"]


@pytest.mark.parametrize(
    ("clusters", "answers"), [(["prod"], {}), (["dev", "prod"], {"endpoint": "prod"})]
)
def test_the_bundles_command_serves_the_endpoint(clusters, answers, kafka, tmp_path):
    config = tmp_path / "my clusters.json"
    blocks = {name: {"brokers": kafka.brokers} for name in clusters}
    config.write_text(json.dumps({"clusters": blocks}))
    launch = _filled_in(config_file=str(config), **answers)
    uv_run, (script, *arguments) = launch["args"][:3], launch["args"][3:]
    # This interpreter stands in for the one that uv would download the dependencies into.
    server = StdioServerParameters(
        command=sys.executable,
        args=[script, *arguments],
        env=environment(tmp_path, **launch["env"]),
        cwd=BUNDLE,
    )

    with Agent(server) as agent:
        assert agent.call("server_config")["endpoint"] == "prod"
    assert [launch["command"], *uv_run] == ["uv", "run", "--directory", str(BUNDLE)]
    assert script == MANIFEST["server"]["entry_point"]


def _filled_in(**answers):
    """As a client does it: a question with no answer and no default keeps its placeholder."""
    questions = MANIFEST["user_config"]
    defaults = {name: one["default"] for name, one in questions.items() if "default" in one}
    text = json.dumps(MANIFEST["server"]["mcp_config"]).replace("${__dirname}", str(BUNDLE))
    for name, value in (defaults | answers).items():
        text = text.replace(f"${{user_config.{name}}}", value)
    return json.loads(text)
