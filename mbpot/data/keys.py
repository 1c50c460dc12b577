"""Which of a frame's keys may hold its labels.

A key is a label's word and a *family*: `dft_energy`, `dft_force` and `virial_dft` are all of the
family "dft". Labels of one family come from one calculation, and families are never mixed.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from mbpot.data.options import ReadOptions

_KEY = re.compile(
    r"(?:(.*?)[_.-])??(free_energy|(?:total_?|tot|potential_)?energy|forces?|stress|virials?)"
    r"(?:[_.-](.*))?"
)
# Words that make a key something else than a label: `energy_weight`, `kinetic_energy`.
_OTHER = re.compile(
    r"(^|[_.-])(weight|sigma|units?|std|var|err|error|mask|max|rms|norm|has|atom|kinetic|fermi"
    r"|cutoff|formation|hull|binding|cohesive|homo|lumo|consistent)($|[_.-])"
)


@dataclass(frozen=True)
class Candidates:
    """The keys that may hold each label. Several of a kind must agree in value."""

    energy: tuple[str, ...]
    forces: tuple[str, ...]
    stress: tuple[str, ...]
    virial: tuple[str, ...]


@lru_cache(maxsize=4096)
def parse_key(key: str) -> tuple[str, str]:
    """The kind of label that `key` names ("" if none), and its family."""
    match = _KEY.fullmatch(key.lower())
    if not match or _OTHER.search(key.lower()):
        return "", key.lower()
    before, word, after = match.groups("")
    kinds = {"force": "forces", "virials": "virial", "free_energy": word}
    return kinds.get(word, "energy" if word.endswith("energy") else word), before + after


def family(key: str) -> str:
    return parse_key(key)[1]


def given_keys(option: str | None) -> list[str]:
    """The keys that an option names."""
    keys = [key.strip() for key in (option or "").split(",")]
    return [key for key in keys if key.lower() not in ("", "none")]


@lru_cache(maxsize=256)
def candidates(info: tuple[str, ...], arrays: tuple[str, ...], options: ReadOptions) -> Candidates:
    """Search the keys of a frame (`info`) and of its atoms (`arrays`)."""

    def named(option: str | None, keys: tuple[str, ...]) -> tuple[str, ...]:
        for wanted in given_keys(option):
            if matches := [key for key in keys if key.lower() == wanted.lower()]:
                return (wanted,) if wanted in matches else tuple(matches)
        return ()

    def of_kind(keys: tuple[str, ...], *kinds: str) -> tuple[str, ...]:
        return tuple(key for key in keys if parse_key(key)[0] in kinds)

    # With smearing, the forces are the gradient of the free energy.
    free = of_kind(info, "free_energy")
    energies = free + tuple(
        k for k in of_kind(info, "energy") if family(k) not in map(family, free)
    )
    energy = named(options.energy_key, info) if options.energy_key else energies
    ours = set(map(family, energy or given_keys(options.energy_key)))
    others = set(map(family, energies)) - ours if ours else set()

    def search(keys: tuple[str, ...], *kinds: str) -> tuple[str, ...]:
        matches = [key for key in of_kind(keys, *kinds) if family(key) not in others]
        return tuple([key for key in matches if family(key) in ours] or matches)

    every = arrays + info
    forces = named(options.forces_key, every) if options.forces_key else search(every, "forces")
    if options.stress_key or options.virial_key:
        stress, virial = named(options.stress_key, info), named(options.virial_key, info)
    else:
        tensors = search(info, "stress", "virial")
        stress, virial = of_kind(tensors, "stress"), of_kind(tensors, "virial")
    return Candidates(energy, forces, stress, virial)
