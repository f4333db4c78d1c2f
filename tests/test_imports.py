"""What the rules in pyproject.toml cannot say."""

import ast
from dataclasses import fields
from graphlib import TopologicalSorter

import grimp

from clusters.scoped.base import ScopedApi
from tests.support.server import CHECKOUT


def test_no_files_import_each_other_in_a_circle():
    packages = ("kafkamcp", "endpoints", "tools", "clusters", "audit")
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_no_tool_reaches_past_the_scoped_cluster_or_into_the_database():
    private = {field.name for field in fields(ScopedApi)}

    for path in (CHECKOUT / "tools").rglob("*.py"):
        source = path.read_text()
        used = {
            node.attr for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)
        }
        assert not used & private, path
        assert "django.db" not in source, path
