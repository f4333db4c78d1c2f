"""The MCP Bundle's manifest and the MCP Registry's entry."""

import json
import tomllib

from kafkamcp import __version__
from tests.support.server import CHECKOUT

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
