"""The distances in the data, and the radial channels that suit them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from ase.data import chemical_symbols, covalent_radii

from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.basis.elements import element_weights
from mbpot.basis.radial import Core, Shell, orthonormal_recurrence
from mbpot.data.frame import Frame
from mbpot.engine.design import batches, system_of_frames
from mbpot.errors import InputError

BIN = 0.005  # Å
THIN = 5e-3  # data is thin below the distance that this share of the atoms come to
THIN_BONDS = 12  # or below this many bonds, if that is more
CORE_WIDTH = 0.25  # as a share of the distance where the core begins
ROOM = 1.1  # a cutoff is at least this times that distance
NEAR, FAR = 4.0, 10.0  # Å: all frames are searched for close pairs, a sample for far ones
FAR_ATOMS = 3000
CUTOFF_FACTORS = (1.3, 1.45, 1.6, 1.75, 1.9, 2.1, 2.3)  # times the nearest-neighbour distance
COVALENT = 1.6  # Å; a shorter nearest-neighbour distance means molecules, or the like


@dataclass(frozen=True, eq=False)
class Survey:
    numbers: tuple[int, ...]
    atoms: Floats  # (elements,) weighted counts
    near: Floats  # (elements, elements, bins) bonds from the first element to the second
    far: Floats  # (elements, elements, bins) the same per atom, from a sample, out to FAR
    shortest: Floats  # (elements, elements); infinite for a pair never closer than NEAR
    spacing: float  # the median distance to the nearest neighbour
    sample: Sequence[Frame]  # in random order

    def cutoff_ladder(self) -> list[float]:
        spacing = min(max(self.spacing, 2.3), 4.0)  # molecules need to see beyond their bonds
        return [round(factor * spacing, 2) for factor in CUTOFF_FACTORS]

    @property
    def bonded_cutoff(self) -> float | None:
        """For molecules, a cutoff that takes in their covalent bonds and little else."""
        longest = 2 * covalent_radii[list(self.numbers)].max()
        return (
            round(float(np.clip(1.35 * longest, 1.5, 2.4)), 2) if self.spacing < COVALENT else None
        )

    def neighbours(self, cutoff: Floats | float) -> float:
        """The mean number of neighbours within a cutoff, or within one for each pair."""
        return float(self.far.sum(where=_centres(FAR) < np.expand_dims(cutoff, -1)))

    def pairs(self) -> dict[str, tuple[int, int]]:
        symbols = [chemical_symbols[z] for z in self.numbers]
        return {f"{a}-{b}": (i, j) for i, a in enumerate(symbols) for j, b in enumerate(symbols)}

    def core(self, given: Mapping[str, float], cutoff: float = np.inf) -> Core:
        """The core begins where each pair's data thins out, and well inside `cutoff`.

        A pair that never comes close is scaled from the others by covalent radii.
        """
        enough = np.maximum(THIN_BONDS, THIN * np.minimum.outer(self.atoms, self.atoms))
        is_dense = np.cumsum(self.near, axis=-1) >= enough[..., None]
        thin = np.where(is_dense[..., -1], _centres(NEAR)[is_dense.argmax(axis=-1)], np.inf)
        radii = np.add.outer(*[covalent_radii[list(self.numbers)]] * 2)
        ratio = min((thin / radii).min(), 0.9)
        outer = np.where(np.isfinite(thin), np.minimum(thin, 2 * ratio * radii), ratio * radii)
        outer = np.minimum(outer, min(0.92 * max(self.spacing, 2.6), cutoff / ROOM))
        # Unlike atoms share their functions with like ones, so that data serves them too.
        outer = np.minimum(outer, np.add.outer(outer.diagonal(), outer.diagonal()) / 2)
        for pair, distance in given.items():
            if pair not in self.pairs():
                raise InputError(f"core names {pair}; the pairs are {', '.join(self.pairs())}")
            i, j = self.pairs()[pair]
            outer[i, j] = outer[j, i] = distance
        return Core(outer, CORE_WIDTH * outer)

    def basis(self, core: Core, cutoffs: Sequence[float]) -> Basis:
        """An empty basis with one shell for each cutoff."""
        shells = tuple(self._shell(core, cutoff) for cutoff in cutoffs)
        return Basis(self.numbers, core, shells, element_weights(self.numbers))

    def _shell(self, core: Core, reach: float) -> Shell:
        """Polynomials orthonormal over the distances seen, and a little over all the others."""
        cutoff = np.maximum(reach, ROOM * core.outer)
        t = (cutoff[..., None] - _centres(FAR)) / (cutoff - core.inner)[..., None]
        seen, edges = np.histogram(np.minimum(t, 1), 200, (0, 1), weights=self.far)
        weight = seen / max(seen.sum(), 1e-300) + 0.02 / len(seen)
        return Shell(cutoff, orthonormal_recurrence((edges[1:] + edges[:-1]) / 2, weight))


def _centres(reach: float) -> Floats:
    return BIN * (np.arange(round(reach / BIN)) + 0.5)


def survey(frames: Sequence[Frame], numbers: tuple[int, ...], weights: Floats) -> Survey:
    """`weights` (frames,) are at most 1; a frame that the fit will ignore should not count."""
    count = len(numbers)
    shortest, nearest = np.full(count**2, np.inf), []

    def histogram(frames: Sequence[Frame], weights: Floats, reach: float) -> tuple[Floats, Floats]:
        bins = len(_centres(reach))
        bonds, atoms, done = np.zeros(count**2 * bins), np.zeros(count), 0
        for batch in batches(frames, 2000):
            system = system_of_frames(batch, numbers, reach)
            weight = np.repeat(weights[done : done + len(batch)], [len(f) for f in batch])
            i, j, r = system.bonds()
            pair = system.elements[i] * count + system.elements[j]
            place = pair * bins + np.minimum(r / BIN, bins - 1).astype(int)
            bonds += np.bincount(place, weight[i], len(bonds))
            atoms += np.bincount(system.elements, weight, count)
            done += len(batch)
            if reach == NEAR:
                np.minimum.at(shortest, pair, r)
            else:
                nearest.append(np.minimum.reduceat(r, np.unique(i, return_index=True)[1]))
        return bonds.reshape(count, count, bins), atoms

    near, atoms = histogram(frames, weights, NEAR)
    order = np.random.default_rng(0).permutation(len(frames))
    chosen = order[: 1 + np.searchsorted(np.cumsum([len(frames[k]) for k in order]), FAR_ATOMS)]
    sample = [frames[k] for k in chosen]
    far, sampled = histogram(sample, weights[chosen], FAR)
    distances = np.concatenate(nearest)
    spacing = float(np.median(distances)) if len(distances) else NEAR
    return Survey(
        numbers, atoms, near, far / sampled.sum(), shortest.reshape(count, -1), spacing, sample
    )
