"""The structures that the stress test starts from."""

from typing import NamedTuple

import numpy as np
from ase import Atoms

from mbpot.fit.problem.problem import Problem
from mbpot.scoring.counts import composition

START_ATOMS = 32
SLACK, LOOSE_SLACK = 0.1, 0.3  # the second for a random alloy, which may well relax or demix


class Start(NamedTuple):
    atoms: Atoms
    reference: Atoms  # the same atoms, as low in energy as the data suggests they can be
    slack: float  # eV/atom that a run may fall below the reference


def starts_of(problem: Problem) -> list[Start]:
    """Low frames that hold all elements between them, a random alloy, and a demixed one."""
    frames, counts = problem.frames, composition(problem.frames, problem.numbers)
    sizes, has = counts.sum(axis=1), np.array([f.energy is not None for f in frames])
    excess = np.array([f.energy or 0.0 for f in frames]) - counts @ problem.one_body
    excess = np.where(has, excess / sizes, np.inf)
    if has.any():  # relative to other frames of the same composition, as far as a plane can say
        fractions = counts / sizes[:, None]
        usual = has & (excess <= np.quantile(excess[has], 0.9))
        excess -= fractions @ np.linalg.lstsq(fractions[usual], excess[usual])[0]
    # Mixed frames first, and small ones: time goes with the atoms.
    score = excess.clip(-1e3, 1e3) + 0.03 * np.log(np.maximum(sizes, START_ATOMS))
    order = np.lexsort(
        [score.round(4), -(counts > 0).sum(axis=1), [not f.pbc.all() for f in frames]]
    )
    starts: list[Start] = []
    missing = set(problem.numbers)
    for k in order:
        if missing & set(frames[k].numbers.tolist()) and len(starts) < 4:
            missing -= set(frames[k].numbers.tolist())
            atoms = _enlarged(frames[k].to_atoms())
            starts.append(Start(atoms, atoms, SLACK))
    if not starts[0].atoms.pbc.any():  # short runs do not get from one conformer to another
        others = [
            frames[k].to_atoms() for k in np.random.default_rng(0).permutation(len(frames))[:2]
        ]
        return starts + [Start(atoms, atoms, SLACK) for atoms in others]
    alloy = starts[0].atoms.copy()
    if len(starts) > 1 and alloy.pbc.all():
        alloy.numbers = np.random.default_rng(0).permutation(np.resize(problem.numbers, len(alloy)))
        starts.append(Start(alloy, alloy, LOOSE_SLACK))
    if alloy.pbc.all() and len(set(alloy.numbers)) > 1:
        # Clusters of one element are a hole that short runs from a mixture would never reach.
        parted = alloy.copy()
        along = parted.get_scaled_positions()[:, parted.cell.lengths().argmax()]
        parted.numbers[along.round(6).argsort(kind="stable")] = np.sort(alloy.numbers)
        starts.append(Start(parted, alloy, starts[-1].slack))
    return starts


def _enlarged(atoms: Atoms) -> Atoms:
    while atoms.pbc.all() and len(atoms) < START_ATOMS:
        atoms = atoms.repeat(1 + (np.arange(3) == atoms.cell.lengths().argmin()))
    return atoms
