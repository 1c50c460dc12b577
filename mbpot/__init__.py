"""Linear many-body interatomic potentials on adaptive sparse grids."""

from importlib import import_module
from typing import Any

# Names load on first use: `import lammps` and `mbpot --help` import this package too.
_HOMES = {
    "Conditions": "md.conditions",
    "Frame": "data.frame",
    "InputError": "errors",
    "Jobs": "active.settings",
    "Learning": "active.settings",
    "MBSGCalculator": "calculator",
    "NamedCalculator": "scoring.baseline",
    "Model": "model.model",
    "PairStyle": "md.conditions",
    "ReadOptions": "data.options",
    "Selection": "active.choice",
    "Settings": "fit.settings",
    "UnstableWarning": "errors",
    "Stage": "active.settings",
    "distill": "active.distilling",
    "fit_model": "fit.fitting",
    "model_errors": "analysis.errors",
    "read_settings": "fit.settings",
    "train": "training",
    "learn": "active.loop",
    "load_model": "model.file",
    "read_frames": "data.read",
    "save_model": "model.file",
    "select": "active.selection",
    "select_frames": "active.selection",
    "simulate": "md.simulation",
    "validate": "analysis.validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mbpot' has no attribute {name!r}")
    return getattr(import_module(f"mbpot.{_HOMES[name]}"), name)
