"""A rough pair potential fitted to a sample of frames, to judge their labels by.

Each pair of elements has φ(r) = (1 - r / cutoff)² Σ c_n T_n(x), with Chebyshev polynomials T_n and
x linear in 1 / r. It explains most of the forces of any data set, in a few hundredths of a second.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from ase.data import atomic_numbers
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import coo_array

from mbpot.arrays import Floats, Ints
from mbpot.data.frame import Frame
from mbpot.data.geometry import RADII, bond_ratios, evenly_spaced, pairs_within

TERMS = 8  # for each pair of elements
MOST_FRAMES = 60
MOST_ATOMS = 3000  # in all frames of the sample
MOST_COLUMNS = 600
REACH = 2.0  # the cutoff, in typical distances between nearest neighbours
STEP = 3e-3  # Å, of the finite differences

# Bonds of these elements are so many times softer than their length suggests.
_SOFT = {
    "H Li Na K Rb Cs Fr Mg Ca Sr Ba Ra Eu Yb Zn Cd Hg Ga In Tl Sn Pb Bi": 3,
    "He Ne Ar Kr Xe Rn": 1000,
}
_SOFTNESS = np.ones(len(RADII))
for _symbols, _factor in _SOFT.items():
    _SOFTNESS[[atomic_numbers[symbol] for symbol in _symbols.split()]] = _factor


def usual_stiffness(lengths: Floats) -> Floats:
    """In eV/Å², after Badger's rule: 12 for C-C and 1.5 for neighbours in copper."""
    return 40 / lengths**3.5


@dataclass(frozen=True)
class _Pairs:
    """The ordered pairs of atoms of all frames, each array (pairs, ...)."""

    atom: Ints  # the first, counted through the frames
    frame: Ints
    numbers: Ints  # (pairs, 2), the lower first
    distance: Floats
    direction: Floats

    @classmethod
    def of(cls, frames: Sequence[Frame], cutoff: float) -> _Pairs:
        parts, start = [], 0
        for index, frame in enumerate(frames):
            i, j, distance, vector = pairs_within(frame, cutoff)
            numbers = np.sort(frame.numbers[np.column_stack([i, j])], axis=1)
            parts.append((start + i, np.full(len(i), index), numbers, distance, vector))
            start += len(frame)
        atom, in_frame, numbers, distance, vector = map(np.concatenate, zip(*parts, strict=True))
        return cls(atom, in_frame, numbers, distance, vector / distance[:, None])


class PairModel:
    def __init__(self, frames: list[Frame], pairs: _Pairs, cutoff: float) -> None:
        self.frames, self.pairs, self.cutoff = frames, pairs, cutoff
        _, self.kind = np.unique(pairs.numbers @ [len(RADII), 1], return_inverse=True)
        self.kinds = int(self.kind.max()) + 1
        self.shortest = np.full(self.kinds, 0.9 * cutoff)
        np.minimum.at(self.shortest, self.kind, pairs.distance)
        self.force_design, self.forces = self._force_rows()
        self.energy_design, self.energies = self._energy_rows()
        self.coefficients, misfit = _solve(self.force_design, self.forces)
        spare = max(1 - len(self.coefficients) / len(self.forces), 0.1)  # of the degrees of freedom
        self.force_error = (misfit / spare) ** 0.5  # relative to the forces

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> PairModel | None:
        """None where there are too few forces to judge by."""
        if not (sample := _sample(frames)):
            return None
        bonds = [bond_ratios(f) * 2 * RADII[f.numbers] for f in evenly_spaced(sample, 5)]
        cutoff = REACH * float(np.median(np.concatenate(bonds)))
        if not 1 < cutoff < 10 or not len((pairs := _Pairs.of(sample, max(cutoff, 3))).atom):
            return None
        columns = TERMS * len(np.unique(pairs.numbers @ [len(RADII), 1]))
        if columns > min(MOST_COLUMNS, sum(map(len, sample))):
            return None
        return cls(sample, pairs, max(cutoff, 3))

    def agreement(self) -> float:
        """How much better the forces as given fit the energies than their negatives, -2 to 2."""
        return self.misfit(-1) - self.misfit(1)

    def misfit(self, sign: int) -> float:
        """The unexplained share of the energies plus that of the forces, taken with this sign."""
        design = np.vstack([self.force_design, self.energy_design])
        return _solve(design, np.concatenate([sign * self.forces, self.energies]))[1]

    def stiffness(self) -> float:
        """The typical bond's curvature over what is usual; 0 if the forces do not tell it."""
        pairs = self.pairs
        nearest = np.full(pairs.atom.max() + 1, np.inf)
        np.minimum.at(nearest, pairs.atom, pairs.distance)
        longest = np.minimum(1.1 * nearest[pairs.atom], 1.2 * RADII[pairs.numbers].sum(axis=1))
        is_bond = pairs.distance < longest
        if self.force_error > 0.7 or len(np.unique(pairs.atom[is_bond])) < len(nearest) / 2:
            return 0.0
        second = (self._terms(STEP) - 2 * self._terms(0) + self._terms(-STEP)) / STEP**2
        curvature = (second * self.coefficients.reshape(-1, TERMS)[self.kind]).sum(axis=1)
        usual = usual_stiffness(pairs.distance) / _SOFTNESS[pairs.numbers].max(axis=1)
        return float(np.median((curvature / usual)[is_bond]))

    def _terms(self, shift: float) -> Floats:
        """The basis functions at each pair's distance plus `shift`, (pairs, TERMS)."""
        r, shortest = self.pairs.distance + shift, self.shortest[self.kind]
        x = 2 * (1 / r - 1 / self.cutoff) / (1 / shortest - 1 / self.cutoff) - 1
        return chebvander(x, TERMS - 1) * (1 - r[:, None] / self.cutoff) ** 2

    def _summed(self, terms: Floats, row: Ints, rows: int, factor: Floats) -> Floats:
        """Σ factor × terms over the pairs of each row, (rows, kinds × TERMS)."""
        places = row * self.kinds + self.kind, np.arange(len(row))
        adder = coo_array((factor, places), shape=(rows * self.kinds, len(row)))
        return (adder @ terms).reshape(rows, -1)

    def _force_rows(self) -> tuple[Floats, Floats]:
        slopes = (self._terms(STEP) - self._terms(-STEP)) / (2 * STEP)
        sizes, pairs = list(map(len, self.frames)), self.pairs
        design = [self._summed(slopes, pairs.atom, sum(sizes), axis) for axis in pairs.direction.T]
        forces = [frame.forces for frame in self.frames if frame.forces is not None]
        weights = np.tile(np.repeat(_tempered([float(f.std()) for f in forces]), sizes), 3)
        return _normalised(np.vstack(design), np.vstack(forces).T.ravel(), weights)

    def _energy_rows(self) -> tuple[Floats, Floats]:
        """Differences between frames of one kind, so that no energy zero is needed."""
        halves = np.full(len(self.kind), 0.5)
        design = self._summed(self._terms(0), self.pairs.frame, len(self.frames), halves)
        energies = np.array([np.nan if f.energy is None else f.energy for f in self.frames])
        kinds = list(map(_kind, self.frames))
        later = np.array([k for k in range(1, len(kinds)) if kinds[k] == kinds[k - 1]], dtype=int)
        later = later[np.isfinite(energies[later] - energies[later - 1])]
        changes = energies[later] - energies[later - 1]
        if len(changes) < 5 or not np.median(np.abs(changes)):
            return design[:0], changes[:0]
        return _normalised(design[later] - design[later - 1], changes, _tempered(np.abs(changes)))


def _kind(frame: Frame) -> tuple[str, bytes, bytes]:
    """Frames of one kind differ mostly by displacements, of which the forces tell."""
    return frame.group, np.sort(frame.numbers).tobytes(), frame.pbc.tobytes()


def _sample(frames: Sequence[Frame]) -> list[Frame]:
    """Frames with forces from all over the set, those of one kind in a row."""
    frames = _in_twos([f for f in frames if 2 < len(f) <= MOST_ATOMS], 10 * MOST_FRAMES)
    # Only disordered frames, where each atom has its own force, tell how forces vary with distance.
    sizes = {f: f.forces.std() for f in frames if f.forces is not None and _is_disordered(f.forces)}
    if not sizes:
        return []
    typical = np.median(list(sizes.values()))
    usable = [frame for frame, size in sizes.items() if 0.3 * typical < size < 5 * typical]
    return _in_twos(usable, min(MOST_FRAMES, MOST_ATOMS * len(usable) // sum(map(len, usable))))


def _in_twos(frames: list[Frame], most: int) -> list[Frame]:
    """About `most` of the frames, each next to another of its kind where there is one."""
    kinds = defaultdict(list)
    for frame in frames:
        kinds[_kind(frame)].append(frame)
    twos = [alike[k : k + 2] for alike in kinds.values() for k in range(0, len(alike), 2)]
    return [frame for two in evenly_spaced(twos, max(most // 2, 1)) for frame in two]


def _is_disordered(forces: Floats) -> bool:
    sizes = np.abs(forces) / (np.abs(forces).max() or 1)
    return len(np.unique(sizes.round(4))) > min(2 * len(forces), 100)


def _tempered(sizes: Sequence[float] | Floats) -> Floats:
    """Weights that keep a few extreme frames from deciding everything."""
    return 1 / (np.array(sizes) + np.median(sizes))


def _normalised(design: Floats, labels: Floats, weights: Floats) -> tuple[Floats, Floats]:
    weights = weights / np.linalg.norm(labels * weights)
    return design * weights[:, None], labels * weights


def _solve(design: Floats, labels: Floats) -> tuple[Floats, float]:
    """The coefficients and the sum of squared errors."""
    coefficients = np.linalg.lstsq(design.T @ design, design.T @ labels, rcond=1e-12)[0]
    return coefficients, float(np.sum((design @ coefficients - labels) ** 2))
