"""Errors of a model, summed by frame and kind of label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ase.units import GPa

from mbpot.arrays import Floats, Ints
from mbpot.data.frame import Frame
from mbpot.scoring.counts import members_of_groups

ALL = "all"
UNITS = {"energy": "meV/atom", "forces": "meV/Å", "stress": "GPa"}

# errors[group] has "frames", and {"mae", "rmse", "max"} for each key of UNITS with labels
Errors = dict[str, dict]


class Residuals(NamedTuple):
    """Energies and virials are per atom, in eV."""

    counts: Ints  # (frames, 3) by kind
    absolute: Floats  # (frames, 3)
    squared: Floats  # (frames, 3)
    largest: Floats  # (frames, 3)

    def mean_errors(self, frames: Sequence[Frame]) -> Errors:
        """By group, in UNITS. The last entry, ALL, covers every frame."""
        units = np.array(
            [[1e3, 1e3, 0 if f.stress is None else len(f) / f.volume / GPa] for f in frames]
        )
        groups = {
            f"{g} (group)" if g == ALL else g: m for g, m in members_of_groups(frames).items()
        }
        errors: Errors = {}
        for group, members in (groups | {ALL: np.arange(len(frames))}).items():
            errors[group] = {"frames": len(members)}
            for kind, name in enumerate(UNITS):
                unit = units[members, kind]
                if count := self.counts[members, kind].sum():
                    mae = self.absolute[members, kind] @ unit / count
                    rmse = np.sqrt(self.squared[members, kind] @ unit**2 / count)
                    norms = {
                        "mae": mae,
                        "rmse": rmse,
                        "max": (self.largest[members, kind] * unit).max(),
                    }
                    errors[group][name] = {norm: float(f"{e:.5g}") for norm, e in norms.items()}
        return errors
