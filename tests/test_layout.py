"""The code, against docs/architecture.md and against the scripts that no other test runs."""

import ast
import re
from graphlib import TopologicalSorter
from importlib import import_module

import pytest
from conftest import ROOT


def imports_by_module():
    """Each module of the package, and those that it imports, also within functions."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in (ROOT / "mbpot").rglob("*.py")
    }
    return {
        module: paths.keys()
        & {
            name
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
            for base in [getattr(node, "module", alias.name)]
            for name in (base, f"{base}.{alias.name}")
        }
        for module, path in paths.items()
        if path.stem != "__init__"
    }


def test_imports_point_down():
    guide = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    layers = [own.replace("/", ".") for own in re.findall(r"^\| `(mbpot/[\w/]+)", guide, re.M)]

    def depth(module):
        return next(k for k, layer in enumerate(layers) if f"{module}.".startswith(f"{layer}."))

    imports = imports_by_module()
    assert "mbpot.fit.solve.ridge" in imports["mbpot.fit.search.growth"]
    assert [(a, b) for a in imports for b in imports[a] if depth(b) < depth(a)] == []


def test_imports_form_no_cycle():
    imports = imports_by_module()
    assert set(TopologicalSorter(imports).static_order()) == set(imports)


def test_the_trainer_is_sorted_into_packages():
    assert len(list((ROOT / "mbpot" / "fit").glob("*.py"))) <= 8


def test_the_guide_names_files_that_exist():
    guide = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = {path.name for part in ("mbpot", "lammps_plugin") for path in (ROOT / part).rglob("*")}
    assert set(re.findall(r"`(\w+\.(?:py|h|cpp))`", guide)) - names == set()


@pytest.mark.parametrize("folder", ["benchmarks", "potentials", "examples"])
def test_scripts_import_names_that_exist(folder):
    wanted = [
        (path.name, node.module, alias.name)
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mbpot")
        for alias in node.names
    ]
    assert wanted
    assert [own for own in wanted if not hasattr(import_module(own[1]), own[2])] == []
