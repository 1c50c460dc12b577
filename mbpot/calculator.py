"""The ASE calculator."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, PropertyNotImplementedError, all_changes

from mbpot.engine.evaluator import Evaluator
from mbpot.engine.neighbours import Neighbours, System, blocks_of
from mbpot.engine.uncertainty import Doubts
from mbpot.errors import InputError
from mbpot.model.file import load_model
from mbpot.model.model import Model

SKIN = 1.0  # Å; neighbour lists are reused until an atom has moved half of it


class MBSGCalculator(Calculator):
    """Runs a model, or a .mbsg file, on any cell and any periodicity.

    `threads` defaults to OMP_NUM_THREADS, or to all cores. A model fitted on top of a baseline
    gives only the difference to it: add the baseline back, and say so with `baseline_added`.

    `get_property` also gives "gamma" (atoms,), the extrapolation grade, and the standard
    deviations "energy_std" and "forces_std" (atoms, 3). They cost nothing unless asked for.
    """

    implemented_properties: ClassVar[list[str]] = [  # type: ignore[misc]
        *("energy", "free_energy", "energies"),
        *("forces", "stress", "stresses"),
        *("gamma", "energy_std", "forces_std"),
    ]

    def __init__(
        self, model: Model | str | Path, threads: int | None = None, baseline_added: bool = False
    ) -> None:
        super().__init__()
        self.model = model if isinstance(model, Model) else load_model(model)
        if self.model.baseline and not baseline_added:
            raise InputError(
                f"this model was fitted on top of the baseline {self.model.baseline}: add that "
                "calculator back (ase.calculators.mixing.SumCalculator), and pass "
                "baseline_added=True"
            )
        self._evaluate = Evaluator(self.model, threads)
        self._cutoff = self.model.basis.cutoff
        # Kept apart from `self.atoms`, which ASE clears before each new calculation.
        self._neighbours: Neighbours | None = None
        self._numbers: bytes | None = None

    def check_state(self, atoms: Atoms, tol: float = 1e-15) -> list[str]:
        """What changed since the last call. ASE's own comparison takes longer than our forces."""
        if self.atoms is None:
            return list(all_changes)
        return [
            name
            for name in ("positions", "numbers", "cell", "pbc")
            if np.asarray(getattr(atoms, name)).tobytes()
            != np.asarray(getattr(self.atoms, name)).tobytes()
        ]

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Any = all_changes,
    ) -> None:
        atoms = self.atoms if atoms is None else atoms
        assert atoms is not None
        volume = abs(np.linalg.det(atoms.cell.array))
        if not volume and {"stress", "stresses"} & set(properties):
            raise PropertyNotImplementedError("stress needs a cell with a volume")
        self.results, self.atoms = {}, None  # an error leaves no stale result
        system = self._system(atoms)
        found = self._evaluate(system, "stresses" in properties)
        energy = float(found.energies.sum())
        if not np.isfinite(energy + found.forces.sum()):
            raise InputError(
                "the energy or a force is not finite: the model or structure is broken"
            )
        self.atoms = atoms.copy()
        self.results = {
            "energy": energy,
            "free_energy": energy,
            "energies": found.energies,
            "forces": found.forces,
        }
        if volume:
            self.results["stress"] = found.virial / volume
        if "stresses" in properties:
            self.results["stresses"] = found.atom_virials / volume
        if "gamma" in properties:
            self.results["gamma"] = self._doubts.grades(system)
        if {"energy_std", "forces_std"} & set(properties):
            self.results["energy_std"], self.results["forces_std"] = self._doubts.deviations(system)

    @cached_property
    def _doubts(self) -> Doubts:
        return Doubts(self.model, self._evaluate.threads)

    def _system(self, atoms: Atoms) -> System:
        positions, cell, pbc = atoms.positions, atoms.cell.array, atoms.pbc
        if (numbers := atoms.numbers.tobytes()) != self._numbers:
            self._elements = self.model.basis.elements_of(atoms.numbers)
            self._blocks, self._numbers = blocks_of(self._elements), numbers
        if not (
            self._neighbours and self._neighbours.still_cover(positions, cell, pbc, self._cutoff)
        ):
            self._neighbours = Neighbours(positions, cell, pbc, self._cutoff + SKIN)
        return self._neighbours.system(positions, cell, self._elements, self._blocks)
