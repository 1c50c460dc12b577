"""What the tests of exploration share."""

import re
from pathlib import Path

from mbpot.active import distilling, plan

ROOT = Path(__file__).parents[2]


def shorten(patch):
    """Every kind of run is still made, but with few steps, and distilling has one round."""
    patch.setattr(plan, "STEPS", {name: steps / 15 for name, steps in plan.STEPS.items()})
    patch.setattr(plan, "FEWEST_STEPS", 20)
    patch.setattr(plan, "LADDER", plan.LADDER[12::4])
    patch.setattr(plan, "RUNG", 100)
    patch.setattr(distilling, "SHARES", (1.0,))


def snippets(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
