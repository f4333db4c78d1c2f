"""An import that only a development tool or another dependency brings in can break any install."""

import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.server import CHECKOUT

PYPROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())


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
