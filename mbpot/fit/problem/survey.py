"""What the data is like: its energies by composition, its distances, and its kind of matter.

Every later stage asks the survey, and none works these things out for itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from ase.data import chemical_symbols, covalent_radii

from mbpot.arrays import Bools, Floats, Ints
from mbpot.data.frame import Frame
from mbpot.data.geometry import energy_plane
from mbpot.data.periodic_table import COHESIVE_ENERGIES
from mbpot.engine.design import batches, system_of_frames
from mbpot.scoring.counts import (
    ENERGY,
    FORCES,
    atom_counts,
    energies_of,
    fractions_of,
    label_counts,
    random_frames,
)

BIN = 0.005  # Å, of the histograms of distances
NEAR, FAR = 4.0, 10.0  # Å: all frames are searched for close pairs, a sample for far ones
SAMPLE_ATOMS = 3000  # enough for a smooth histogram
COVALENT = 1.6  # Å; only bonds to H, and between the elements from B to F, are shorter
BONDED = 1.25  # atoms are bonded within this times the sum of their covalent radii
NETWORK = 2.5  # bonds per atom: molecules have about 2, graphene has 3
# A frame is extreme at 5 times the usual forces, or 6 times the usual spread of the energies.
EXTREME_FORCE, EXTREME_ENERGY = 5, 6
SAME_VOLUME = 1.01  # energies at volumes closer than this give no pressure
CURVATURE = 17  # stiffness · spacing² / cohesive energy, as in Cu, Mo and Si
USUAL_FORCE, USUAL_ENERGY = 1.0, 0.5  # eV/Å and eV/atom at the least, as in any hot liquid


@dataclass(frozen=True, eq=False)
class Survey:
    numbers: tuple[int, ...]
    element_energies: Floats  # (elements,) the plane through the energies per atom
    excess: Floats  # (frames,) eV/atom above that plane; NaN without an energy
    trust: Floats  # (frames,) in (0, 1]: low where forces or energies are far beyond the rest
    atoms: Floats  # (elements,) counts, weighted by trust
    near: Floats  # (elements, elements, bins) bonds from the first element to the second
    far: Floats  # (elements, elements, bins) the same per atom, from the sample, out to FAR
    shortest: Floats  # (elements, elements); infinite for a pair never closer than NEAR
    spacing: float  # the median distance to the nearest neighbour
    bonds: Floats  # (elements, elements) covalent radii, scaled to the nearest neighbours
    binding: float  # eV/atom, the mean cohesive energy of the elements: the scale of energies
    stiffness: float  # eV/Å², that holds an atom in place; known to a factor of 2 or so
    kT: Floats  # (frames,) eV, that the forces imply: <F²> = stiffness · kT
    has_one_volume: bool  # it is periodic, but its energies cannot give a pressure
    sample: Sequence[Frame]  # in random order

    @property
    def radii(self) -> Floats:
        return _radii(self.numbers)

    @cached_property
    def is_molecular(self) -> bool:
        """Whether it is made of molecules, alone or condensed: short bonds, but no network."""
        return self.spacing < COVALENT and self.neighbours(BONDED * self.radii) < NETWORK

    def neighbours(self, cutoff: Floats | float) -> float:
        """The mean number of neighbours within a cutoff, or within one for each pair."""
        return float(self.far.sum(where=bin_centres(FAR) < np.expand_dims(cutoff, -1)))

    def pairs(self) -> dict[str, tuple[int, int]]:
        symbols = [chemical_symbols[z] for z in self.numbers]
        return {f"{a}-{b}": (i, j) for i, a in enumerate(symbols) for j, b in enumerate(symbols)}


def _radii(numbers: Sequence[int]) -> Floats:
    """(elements, elements) sums of covalent radii."""
    return np.add.outer(*[covalent_radii[list(numbers)]] * 2)


def bin_centres(reach: float) -> Floats:
    return BIN * (np.arange(round(reach / BIN)) + 0.5)


def typical(values: Floats, weights: Ints) -> float:
    """The upper quartile: above the perfect crystals, below the extreme frames."""
    if not weights.any():
        return 1.0
    return max(float(np.quantile(values, 0.75, weights=weights, method="inverted_cdf")), 1e-9)


def survey_of(
    frames: Sequence[Frame],
    numbers: tuple[int, ...],
    is_label: Bools | None = None,
    robust: bool = False,
) -> Survey:
    """`is_label` (frames, 3) says which labels count. If `robust`, extreme frames count less."""
    is_label = label_counts(frames) > 0 if is_label is None else is_label
    element_energies, excess = _energies(frames, numbers, is_label[:, ENERGY])
    trust = _trust(frames, excess, is_label) if robust else np.ones(len(frames))
    near, atoms, shortest, _ = _distances(frames, numbers, trust, NEAR)
    chosen = random_frames(frames, SAMPLE_ATOMS)
    sample = [frames[k] for k in chosen]
    far, sampled, _, nearest = _distances(sample, numbers, trust[chosen], FAR)
    z, lengths, ratios = nearest if nearest.size else np.array([[0], [NEAR], [1]])
    scales = [np.median(ratios[z == k] if k in z else ratios) for k in range(len(numbers))]
    bonds = np.add.outer(*[scales * covalent_radii[list(numbers)]] * 2)
    spacing, cohesive = (
        float(np.median(lengths)),
        float(COHESIVE_ENERGIES[list(numbers)] @ atoms / atoms.sum()),
    )
    stiffness = CURVATURE * cohesive / spacing**2
    forces = np.array([0 if f.forces is None else np.mean(abs(f.forces)) for f in frames])
    distances = near, far / sampled.sum(), shortest, spacing, bonds
    heat = (
        cohesive,
        stiffness,
        np.pi / 2 * forces**2 / stiffness,
    )  # a mean is less moved by one collision
    return Survey(
        numbers,
        element_energies,
        excess,
        trust,
        atoms,
        *distances,
        *heat,
        _has_one_volume(frames, is_label[:, ENERGY]),
        sample,
    )


def _energies(frames: Sequence[Frame], numbers: Sequence[int], has: Bools) -> tuple[Floats, Floats]:
    fractions = fractions_of(frames, numbers)
    energies = np.where(has, energies_of(frames), np.nan)
    plane = energy_plane(fractions[has], energies[has])
    return plane, energies - fractions @ plane


def _has_one_volume(frames: Sequence[Frame], has_energy: Bools) -> bool:
    volumes = defaultdict(list)
    for frame in compress(frames, has_energy):
        volumes[np.sort(frame.numbers).tobytes()].append(frame.volume * frame.pbc.all())
    is_varied = any(max(each) > SAME_VOLUME * min(each) > 0 for each in volumes.values())
    return not is_varied and any(frame.pbc.all() for frame in frames)


def _trust(frames: Sequence[Frame], excess: Floats, is_label: Bools) -> Floats:
    forces = np.array([0 if f.forces is None else np.sqrt(np.mean(f.forces**2)) for f in frames])
    energies = np.nan_to_num(excess)
    usual_force = max(typical(forces, is_label[:, FORCES] * atom_counts(frames)), USUAL_FORCE)
    usual_energy = max(typical(abs(energies), is_label[:, ENERGY]), USUAL_ENERGY)
    forces, energies = (
        forces / (EXTREME_FORCE * usual_force),
        energies / (EXTREME_ENERGY * usual_energy),
    )
    return 1 / (1 + forces**4 + energies**4)


def _distances(
    frames: Sequence[Frame], numbers: Sequence[int], weights: Floats, reach: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Weighted counts of bonds and of atoms, each pair's shortest bond, and (3, atoms) each
    atom's element, shortest bond, and shortest in covalent radii."""
    count, bins = len(numbers), len(bin_centres(reach))
    bonds, atoms, shortest = np.zeros(count**2 * bins), np.zeros(count), np.full(count**2, np.inf)
    nearest, done = [], 0
    for batch in batches(frames):
        system = system_of_frames(batch, numbers, reach)
        weight = np.repeat(weights[done : (done := done + len(batch))], atom_counts(batch))
        i, j, r = system.bonds()
        pair = system.elements[i] * count + system.elements[j]
        np.add.at(bonds, pair * bins + np.minimum(r / BIN, bins - 1).astype(int), weight[i])
        np.add.at(atoms, system.elements, weight)
        np.minimum.at(shortest, pair, r)
        measures = np.array([system.elements[i], r, r / _radii(numbers).flat[pair]])
        nearest.append(
            np.minimum.reduceat(measures, system.first[:-1][np.diff(system.first) > 0], 1)
        )
    return bonds.reshape(count, count, -1), atoms, shortest.reshape(count, -1), np.hstack(nearest)
