"""A teacher in the place of the prior potential: any ASE calculator, on the data's energy zeros."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ase.calculators.calculator import BaseCalculator

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.data.geometry import energy_plane
from mbpot.errors import InputError
from mbpot.fit.stability.hull import DISTINCT, Hull
from mbpot.scoring.baseline import NamedCalculator, less_baseline
from mbpot.scoring.counts import composition, energies_of, fractions_of


class Teacher(NamedTuple):
    calculator: BaseCalculator
    baseline: NamedCalculator | None  # which the data has lost, and so must the teacher
    hull: Hull
    shift: Floats  # (elements,) eV, added for each atom

    def _label(self, frame: Frame) -> Frame:
        atoms = frame.to_atoms()
        atoms.calc = self.calculator
        has_stress = frame.pbc.all() and "stress" in self.calculator.implemented_properties
        energy = atoms.get_potential_energy() + composition([frame], self.hull.numbers) @ self.shift
        forces, stress = atoms.get_forces(), atoms.get_stress() if has_stress else None
        if not all(np.isfinite(x).all() for x in (energy, forces, stress) if x is not None):
            raise ValueError("its results are not finite")
        return replace(frame, energy=energy.item(), forces=forces, stress=stress)

    def _labelled(self, frames: Sequence[Frame]) -> list[Frame | str]:
        """Each frame with the teacher's labels, or why it has none. Only one MPI rank asks."""
        answers: list[Frame | str] = []
        for frame in frames if ranks.is_first() else ():
            try:
                answers += less_baseline([self._label(frame)], self.baseline)
            except Exception as error:  # a calculator may raise anything
                answers.append(f"{type(error).__name__}: {error}")
        return ranks.agreed(answers)

    def relabelled(self, frames: Sequence[Frame]) -> list[Frame]:
        """The frames keep the prior's labels where the teacher fails, or has a hole of its own.

        So do lone atoms: universal potentials have seen few, and miss them by an eV or more.
        """
        return [
            answer
            if isinstance(answer, Frame)
            and (len(frame) > 1 or frame.pbc.any())
            and energies_of([answer]) > floor
            else frame
            for frame, answer, floor in zip(
                frames, self._labelled(frames), self.hull(frames)[0], strict=True
            )
        ]

    def aligned(self, data: Sequence[Frame], rough: Sequence[Frame]) -> Teacher:
        """With the shift that brings its energies to those of the `data`.

        Data of one composition fixes only the sum over its formula. The rest comes from the
        `rough` frames, which are of any composition and have the prior's labels.
        """
        answers, numbers = self._labelled([*data, *rough]), self.hull.numbers
        for frame, answer in zip(data, answers, strict=False):
            if isinstance(answer, str):
                raise InputError(f"the teacher failed on {frame.source or frame}: {answer}")
        frames = [*data, *rough]
        taught = [energies_of([a])[0] if isinstance(a, Frame) else np.nan for a in answers]
        gaps, x = energies_of(frames) - taught, fractions_of(frames, numbers)
        is_known = np.isfinite(gaps)
        is_data = is_known & (np.arange(len(frames)) < len(data))
        shift = energy_plane(x[is_known], gaps[is_known])
        shift += np.linalg.lstsq(x[is_data], (gaps - x @ shift)[is_data], rcond=DISTINCT)[0]
        return self._replace(shift=self.shift + shift)
