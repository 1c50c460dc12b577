"""Imports point downwards in the list of docs/architecture.md."""

import re

from conftest import ROOT


def test_imports_point_down():
    guide = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    layers = re.findall(r"^\| `mbpot/(\w+)", guide, re.M)
    assert len(layers) > 10
    for path in (ROOT / "mbpot").glob("**/*.py"):
        own = path.relative_to(ROOT / "mbpot").parts[0].removesuffix(".py")
        for other in re.findall(r"(?:from|import) mbpot\.(\w+)", path.read_text(encoding="utf-8")):
            assert layers.index(other) >= layers.index(own), f"{path} imports mbpot.{other}"
