"""The code, against docs/architecture.md and against the scripts that no other test runs."""

import ast
import re
from importlib import import_module

import pytest
from conftest import ROOT


def test_imports_point_down():
    guide = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    layers = re.findall(r"^\| `mbpot/(\w+)", guide, re.M)
    assert len(layers) > 10
    for path in (ROOT / "mbpot").glob("**/*.py"):
        own = path.relative_to(ROOT / "mbpot").parts[0].removesuffix(".py")
        for other in re.findall(r"(?:from|import) mbpot\.(\w+)", path.read_text(encoding="utf-8")):
            assert layers.index(other) >= layers.index(own), f"{path} imports mbpot.{other}"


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
