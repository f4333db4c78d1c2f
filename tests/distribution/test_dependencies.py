"""An import that only a development tool or another dependency brings in can break any install."""

import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.server import CHECKOUT

PYPROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
DECLARED = {
    one.name: one.specifier for one in map(Requirement, PYPROJECT["project"]["dependencies"])
}
PINS = {
    pin.name: Version(str(pin.specifier).removeprefix("=="))
    for line in (CHECKOUT / "requirements.txt").read_text().splitlines()
    if "==" in line and (pin := Requirement(line))
}
# What we use of each that a minor release may change without notice.
UNSTABLE = {
    "aiokafka": "its record parser's private fields",
    "celery": "celery.worker.state",
    "confluent-kafka": "the registry client's session, and librdkafka's log lines",
    "daphne": "WebRequest's private state",
    "django": "ModelForm._post_clean",
    "grpcio-tools": "protoc's messages",
    "kafka-python": "its client's private connection manager",
    "kombu": "Channel._put",
    "mini-racer": "V8's flags",
    "psycopg": "_WaitTimeout",
    "pydantic-core": "the text of its error for deep JSON",
    "pyruhvro": "the text of its error for an enum's index",
}


def test_every_third_party_import_is_a_declared_dependency():
    project = PYPROJECT["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["msk"]
    declared = {canonicalize_name(Requirement(line).name) for line in requirements}
    provided = {
        module
        for module, distributions in packages_distributions().items()
        if declared & set(map(canonicalize_name, distributions))
    }
    ours = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    graph = grimp.build_graph(
        *ours, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    imported = {module.partition(".")[0] for module in graph.modules}

    undeclared = imported - provided - sys.stdlib_module_names - set(ours)

    assert "django" in imported
    assert {name: graph.find_modules_that_directly_import(name) for name in undeclared} == {}


def test_every_pin_is_within_its_declared_bounds():
    assert [name for name, bounds in DECLARED.items() if PINS[name] not in bounds] == []


@pytest.mark.parametrize("name", UNSTABLE)
def test_pip_installs_no_later_minor_version_than_the_pin_where_internals_are_used(name):
    major, minor = PINS[name].major, PINS[name].minor
    others = [f"{major}.{minor + 1}", f"{major + 1}.0"]

    assert [version for version in others if version in DECLARED[name]] == []
