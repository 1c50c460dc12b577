"""The problem of extending a model: the new frames, and replay frames in place of the old data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.errors import InputError
from mbpot.fit.extend.evidence import matched
from mbpot.fit.extend.replay import replay_structures
from mbpot.fit.extend.theory import best_weight, difference, has_other_zeros, shift_of
from mbpot.fit.problem.labels import Labels, gather_labels
from mbpot.fit.problem.problem import Earlier, Problem
from mbpot.fit.problem.weights import given_balance
from mbpot.fit.progress import Progress
from mbpot.fit.settings import DEFAULTS, Settings, as_values, settings_from
from mbpot.model.model import Model
from mbpot.scoring.baseline import describe
from mbpot.scoring.counts import elements_in, label_counts
from mbpot.scoring.predict import predict

# Settings that the user leaves alone are the old model's. Any of the second kind asks for a search.
OF_THE_LOSS = ["norm", "sobolev_order", "total_energies"]
OF_THE_BASIS = ["max_cost", "cost", "search", "cutoffs", "shapes", "degree", "descriptors"]
OF_THE_BASIS += ["polynomials", "taper", "core"]
NEEDED = "settings", "data", "weights", "penalty"  # of a model's record
# Of the replay, for each function of the old model; a search has nothing else of it, and gets more.
ATOMS_PER_FUNCTION, SEARCHED, REPLAY_ATOMS = 10, 50, (6000, 30_000)
SCARCE = 0.25  # of the replay atoms that were wanted


class Extension(NamedTuple):
    old: Model  # on the energy zeros of the new frames
    basis: Basis | None  # the old model's, if it is kept
    settings: Settings
    labels: Labels  # the new frames, then the replay
    replay_weights: Floats  # (replay frames, 3)
    shift: Floats  # (old elements,) eV that were added to its one-body energies
    weight: float  # by which the old data's was multiplied

    def applied_to(self, problem: Problem) -> Problem:
        """The weighed problem, with the replay's own weights."""
        weights = np.vstack([problem.new_frames().weights, self.replay_weights])
        atoms = sum(data["atoms"] * data["weight"] for data in self.old_data())
        earlier = Earlier(self.old, self.weight, atoms) if self.basis else None
        return replace(problem, weights=weights, earlier=earlier)

    def old_data(self) -> list[dict[str, Any]]:
        """The hash and size of each set that the old model has seen, and what it now weighs."""
        sets = _data_of(self.old)
        return [data | {"weight": data.get("weight", 1) * self.weight} for data in sets]

    def hull_points(self) -> Floats:
        """Those of the old data, as `Hull` takes them for the new model's elements."""
        points = np.array(self.old.record.get("stability", {}).get("hull", []))
        points = points.reshape(-1, len(self.shift) + 2)
        x, energies = points[points[:, -1] == 0, :-2], points[points[:, -1] == 0, -2]
        places = np.equal.outer(self.old.basis.numbers, self.labels.numbers)
        return np.column_stack([x @ places, energies + x @ self.shift, 0 * energies])

    def recorded(self, record: dict[str, Any]) -> dict[str, Any]:
        """What the record of the fit must say otherwise, as the replay frames are no data."""
        old, new = self.old.record, self.labels.frames[: -len(self.replay_weights)]
        shortest = {
            pair: min(filter(None, [near, old.get("shortest", {}).get(pair)]), default=None)
            for pair, near in record["shortest"].items()
        }
        sizes = {"frames": len(new), "atoms": sum(map(len, new))}
        return {"data": record["data"] | sizes, "extends": self.old_data(), "shortest": shortest}


def extension_of(
    old: Model, frames: Sequence[Frame], settings: Settings, progress: Progress
) -> Extension:
    _check(old, settings)
    known = old.basis.numbers
    labels = gather_labels(frames, _inherited(old, settings, OF_THE_LOSS), known=known)
    is_kept = labels.numbers == known and not _given(settings, OF_THE_BASIS)
    familiar = _familiar(labels, known)
    is_same = _is_same_theory(old, labels, familiar, settings, progress)
    settings = _resolved(old, settings, is_kept, is_same)
    shift = np.zeros(len(known)) if is_same else shift_of(old, familiar.frames)
    old = replace(old, one_body=old.one_body + shift)
    replay = _replay(old, labels, settings, is_kept, progress)
    if not is_same:  # where the old data was densest, it is no nearer to the new theory
        replay = replace(replay, weights=np.minimum(replay.weights, settings.balance))
    weight, penalty = settings.old_weight or 1.0, settings.penalty or old.record["penalty"]
    if not is_same and not settings.old_weight:
        progress.stage("weighing the old model against the new frames")
        weight, penalty = best_weight(old, familiar, replay, penalty)
    if not is_same:
        shifts = ", ".join(f"{s} {e:+.4f}" for s, e in zip(old.basis.symbols, shift, strict=True))
        progress.say(f"the old model is shifted by {shifts} eV, and its data weighs {weight:.2g}")
    basis, weights = old.basis if is_kept else None, weight * replay.weights
    settings = replace(settings, penalty=penalty) if is_kept else settings
    return Extension(old, basis, settings, _joined(labels, replay, weights), weights, shift, weight)


def _joined(labels: Labels, replay: Problem, weights: Floats) -> Labels:
    """With the replay frames, and with the old lone atoms where the new frames have none."""
    fixed = compress(zip(replay.numbers, replay.one_body.tolist(), strict=True), replay.is_fixed)
    plain = weights / np.maximum(replay.settings.balance, 1e-300)
    return labels._replace(
        frames=[*labels.frames, *replay.frames],
        weights=np.vstack([labels.weights, plain]),
        isolated=dict(fixed) | labels.isolated,
    )


def _data_of(model: Model) -> list[dict[str, Any]]:
    return [*model.record.get("extends", []), model.record["data"]]


def _check(old: Model, settings: Settings) -> None:
    lacks = [f"record.{key}" for key in NEEDED if key not in old.record]
    if lacks := lacks + ["the tables of grades and error bars"] * (not old.uncertainty):
        raise InputError(
            f"the model cannot be extended, since its file lacks {', '.join(lacks)}: fit it to "
            "its old and new data with --basis-from"
        )
    if old.baseline != describe(settings.baseline):
        raise InputError(
            f"the settings must name the baseline of the model: {old.baseline or 'it has none'}"
        )
    if settings.pressure is not None:
        raise InputError(
            "an extended model takes its pressures from the old one: remove `pressure`"
        )


def _given(settings: Settings, keys: Sequence[str]) -> set[str]:
    return {key for key in keys if getattr(settings, key) != getattr(DEFAULTS, key)}


def _inherited(old: Model, settings: Settings, keys: Sequence[str]) -> Settings:
    open_keys = set(keys) - _given(settings, keys)
    earlier = {key: value for key, value in old.record["settings"].items() if key in open_keys}
    return settings_from(as_values(settings) | earlier, "the settings of the old model")


def _resolved(old: Model, settings: Settings, is_kept: bool, is_same: bool) -> Settings:
    """With the old model's loss, so that a new frame counts as an old one did.

    The balance of its labels suits only its own level of theory.
    """
    keys = OF_THE_LOSS + ([] if _given(settings, OF_THE_BASIS) else OF_THE_BASIS)
    settings, weights = _inherited(old, settings, keys), old.record["weights"]
    contrast = old.record.get("contrast_penalty", 0.0)
    energy, _, stress = given_balance(settings)
    if is_same and settings.energy_weight is None:
        energy = weights["energy"] or energy
    if is_same and settings.stress_weight is None:
        stress = weights["stress"] or stress
    if settings.contrast_penalty is None and (is_kept or contrast):
        settings = replace(settings, contrast_penalty=contrast)
    return replace(settings, energy_weight=float(energy), stress_weight=float(stress))


def _familiar(labels: Labels, known: Sequence[int]) -> Labels:
    """The frames without new elements."""
    chosen = [k for k, f in enumerate(labels.frames) if np.isin(f.numbers, known).all()]
    return labels._replace(
        frames=[labels.frames[k] for k in chosen], weights=labels.weights[chosen]
    )


def _is_same_theory(
    old: Model, labels: Labels, familiar: Labels, settings: Settings, progress: Progress
) -> bool:
    if settings.same_theory:
        return True
    if not familiar.frames:
        if settings.same_theory is False or has_other_zeros(old, labels.frames, labels.numbers):
            raise InputError(
                "the new frames are of another level of theory, or have other energy zeros, and "
                f"all have new elements: add a few with only {', '.join(old.basis.symbols)}"
            )
        progress.say("all frames have new elements: taking them to be of the old level of theory")
        return True
    if settings.same_theory is False:
        return False
    sign = ranks.agreed(difference(old, familiar.frames))
    verdict = f"another level of theory: {sign}" if sign else "the old level of theory"
    progress.say(f"the new frames seem to be of {verdict}. `same_theory` can overrule this")
    return not sign


def _replay(
    old: Model, labels: Labels, settings: Settings, is_kept: bool, progress: Progress
) -> Problem:
    """The replay frames with the old model's labels and their weights, as a problem of its own."""
    progress.stage("replaying what the old model knows")
    assert old.uncertainty
    old_atoms = sum(data["atoms"] for data in _data_of(old))
    wanted = np.clip((ATOMS_PER_FUNCTION if is_kept else SEARCHED) * len(old.basis), *REPLAY_ATOMS)
    frames = list(predict(old, ranks.agreed(replay_structures(old, labels.frames, wanted))))
    atoms, symbols = sum(map(len, frames)), ", ".join(old.basis.symbols)
    if len(frames) < 2 or not set(elements_in(frames)).issuperset(old.basis.numbers):
        raise InputError(
            "found no structures that the old model knows, so it would forget them: add a few "
            f"frames like its training data, with {symbols}"
        )
    progress.say(f"{len(frames)} replay frames with {atoms} atoms stand for the old data")
    if atoms < SCARCE * wanted:
        progress.say("warning: that is few, and the model may forget: add frames like its old data")
    weights = (label_counts(frames) > 0) * settings.balance * old_atoms / atoms
    replay = Problem(
        settings,
        frames,
        old.basis.numbers,
        np.zeros(len(frames), int),
        1,
        weights,
        old.one_body,
        np.isin(old.basis.symbols, old.record.get("isolated", [])),
        labels.baseline,
        contrast_penalty=old.record.get("contrast_penalty", 0.0),
    )
    return matched(replay, old.basis, old.uncertainty.posterior.matrix, old.record["penalty"])
