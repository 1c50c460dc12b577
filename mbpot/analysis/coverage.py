"""What data covers, and what a model of it will have to guess."""

from collections.abc import Sequence

import numpy as np
from ase.data import chemical_symbols
from ase.units import kB

from mbpot.analysis.table import Table
from mbpot.data.frame import Frame
from mbpot.fit.problem.survey import NEAR, SAME_VOLUME, Survey, survey_of
from mbpot.scoring.counts import atom_counts, elements_in, fractions_of

HEADER = ["", "the data covers", "it lacks"]
VACUUM = 5.0  # Å: an empty layer this thick has a surface on each side
STRAINED = 1.1  # times the volume; less is reached by heat alone
COLD, HOT = 0.001, 0.015  # kT in binding energies: a solid melts at about twice the second
LISTED = 8  # pairs or elements, at most

type Row = tuple[str, list[str]]


def coverage(frames: Sequence[Frame], survey: Survey | None = None) -> Table:
    survey = survey or survey_of(frames, elements_in(frames))
    is_open = np.array([_has_vacuum(frame) for frame in frames])
    rows = {
        "volumes": _volumes([f for f, has in zip(frames, is_open, strict=True) if not has]),
        "distances": _distances(survey),
        "compositions": _compositions(frames, survey),
        "temperatures": _temperatures(frames, survey),
        "surfaces": (
            f"{is_open.sum()} frames with vacuum",
            ["surfaces, clusters"] * (not is_open.any()),
        ),
    }
    return Table(
        "Coverage", HEADER, [[k, has, "; ".join(lacks)] for k, (has, lacks) in rows.items()]
    )


def _has_vacuum(frame: Frame) -> bool:
    if not frame.pbc.all():
        return True
    inverse = np.linalg.inv(frame.cell)
    layers = np.sort(frame.positions @ inverse % 1, axis=0)
    gaps = np.diff(layers, axis=0, append=layers[:1] + 1).max(axis=0)
    return bool((gaps / np.linalg.norm(inverse, axis=0) > VACUUM).any())


def _volumes(bulk: Sequence[Frame]) -> Row:
    if not bulk:
        return "none", ["bulk matter"]
    low, usual, high = np.quantile([frame.volume / len(frame) for frame in bulk], [0, 0.5, 1])
    lacks = ["compression"] * bool(low > usual / STRAINED) + ["expansion"] * bool(
        high < usual * STRAINED
    )
    if high < SAME_VOLUME * low and all(frame.stress is None for frame in bulk):
        lacks.append("any pressure")
    return f"{low:.3g} to {high:.3g} Å³/atom", lacks


def _distances(survey: Survey) -> Row:
    shortest = {
        k: survey.shortest[pair] for k, pair in survey.pairs().items() if pair[0] <= pair[1]
    }
    seen = [f"{name} from {r:.2f} Å" for name, r in shortest.items() if np.isfinite(r)]
    unseen = [name for name, r in shortest.items() if not np.isfinite(r)]
    return _listed(seen) or "none", [f"{_listed(unseen)} within {NEAR:g} Å"] * bool(unseen)


def _compositions(frames: Sequence[Frame], survey: Survey) -> Row:
    shares = np.unique(fractions_of(frames, survey.numbers), axis=0)
    symbols, most = [chemical_symbols[z] for z in survey.numbers], (shares > 0).sum(axis=1).max()
    ranges = [f"{s} {x.min():.0%} to {x.max():.0%}" for s, x in zip(symbols, shares.T, strict=True)]
    impure = [s for s, x in zip(symbols, shares.T, strict=True) if x.max() < 1]
    lacks = [f"pure {_listed(impure)}"] * bool(impure)
    lacks += [f"mixtures of over {most} element(s)"] * bool(most < len(symbols))
    return f"{len(shares)}: {_listed(ranges)}", lacks


def _temperatures(frames: Sequence[Frame], survey: Survey) -> Row:
    if not (has := np.array([frame.forces is not None for frame in frames])).any():
        return "unknown without forces", []
    weights = atom_counts(frames)[has]
    low, high = np.quantile(survey.kT[has], [0.05, 0.95], weights=weights, method="inverted_cdf")
    lacks = ["thermal motion"] * bool(high < COLD * survey.binding)
    lacks += ["heat enough to melt"] * bool(high < HOT * survey.binding and not survey.is_molecular)
    return (
        f"roughly {round(low / kB, -1):.0f} to {round(high / kB, -1):.0f} K, by the forces",
        lacks,
    )


def _listed(words: Sequence[str]) -> str:
    return ", ".join(words[:LISTED]) + (
        f" and {len(words) - LISTED} more" if words[LISTED:] else ""
    )
