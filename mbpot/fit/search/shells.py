"""Radial functions that suit the data's distances: the core, the cutoffs and the polynomials."""

from collections.abc import Mapping, Sequence

import numpy as np

from mbpot.basis.basis import Basis
from mbpot.basis.elements import element_weights
from mbpot.basis.radial import Core, Shell, orthonormal_recurrence
from mbpot.errors import InputError
from mbpot.fit.problem.survey import FAR, NEAR, Survey, bin_centres

# Data is thin below the distance that this share of the atoms come to, or this many bonds.
THIN_SHARE, THIN_BONDS = 5e-3, 12
INSIDE = 0.92  # the core begins within this share of a bond, even if the data never vibrates
CORE_WIDTH = 0.25  # as a share of the distance where it begins: a gentle change to ZBL
ROOM = 1.1  # a cutoff is at least this times that distance, or no polynomial would have room
# Cutoffs, in nearest-neighbour distances: from just past bcc's second shell to fcc's fifth.
LADDER = 1.3, 1.45, 1.6, 1.75, 1.9, 2.1, 2.3
CONTACT = 2.6  # Å: atoms that are not bonded keep about this far apart, however short the bonds
SPACINGS = 2.3, 4.0  # Å: so short bonds need cutoffs as long as silicon's, and gases no longer
UNSEEN = 0.02  # the share of the polynomials' weight that goes to distances without data


def cutoff_ladder(survey: Survey) -> list[float]:
    return [round(factor * float(np.clip(survey.spacing, *SPACINGS)), 2) for factor in LADDER]


def bonded_cutoff(survey: Survey) -> float:
    """For molecules: their covalent bonds, stretched by a third, and few second neighbours."""
    return round(float(np.clip(1.35 * survey.radii.max(), 1.5, 2.4)), 2)


def core_for(survey: Survey, given: Mapping[str, float], cutoff: float = np.inf) -> Core:
    """The core begins where each pair's data thins out, and well inside `cutoff`.

    A pair that never comes close is scaled from the others by covalent radii.
    """
    enough = np.maximum(THIN_BONDS, THIN_SHARE * np.minimum.outer(survey.atoms, survey.atoms))
    is_dense = np.cumsum(survey.near, axis=-1) >= enough[..., None]
    thin = np.where(is_dense[..., -1], bin_centres(NEAR)[is_dense.argmax(axis=-1)], np.inf)
    scaled = min((thin / survey.radii).min(), INSIDE) * survey.radii
    outer = np.where(np.isfinite(thin), np.minimum(thin, 2 * scaled), scaled)
    outer = np.minimum(
        outer,
        np.minimum(INSIDE * np.maximum(survey.bonds, max(survey.spacing, CONTACT)), cutoff / ROOM),
    )
    # Unlike atoms share their functions with like ones, so that data serves them too.
    outer = np.minimum(outer, np.add.outer(outer.diagonal(), outer.diagonal()) / 2)
    for pair, distance in given.items():
        if pair not in survey.pairs():
            raise InputError(f"core names {pair}; the pairs are {', '.join(survey.pairs())}")
        i, j = survey.pairs()[pair]
        outer[i, j] = outer[j, i] = distance
    return Core(outer, CORE_WIDTH * outer)


def empty_basis(survey: Survey, core: Core, cutoffs: Sequence[float]) -> Basis:
    """With one shell for each cutoff, whose polynomials are orthonormal over the distances seen."""
    shells = []
    for reach in cutoffs:
        cutoff = np.maximum(reach, ROOM * core.outer)
        t = (cutoff[..., None] - bin_centres(FAR)) / (cutoff - core.inner)[..., None]
        seen, edges = np.histogram(np.minimum(t, 1), 200, (0, 1), weights=survey.far)
        weight = seen / (seen.sum() or 1) + UNSEEN / len(seen)
        shells.append(Shell(cutoff, orthonormal_recurrence((edges[1:] + edges[:-1]) / 2, weight)))
    return Basis(survey.numbers, core, tuple(shells), element_weights(survey.numbers))
