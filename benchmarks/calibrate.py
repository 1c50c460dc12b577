"""Fit the rates in mbpot/fit/search/work.py to LAMMPS timings, beside the present ones.

python benchmarks/calibrate.py MODEL.mbsg...    (models of the data sets in SETS)
"""

import sys
from functools import cache

import numpy as np
from ase.data import chemical_symbols
from scipy.optimize import nnls
from timing import CRYSTALS, SHARED, mbsg, standing, step_time, thermalised

from mbpot import load_model, read_frames
from mbpot.fit.problem.survey import Survey, survey_of
from mbpot.fit.search.census import Census
from mbpot.fit.search.work import RATES, WorkCount, microseconds

SETS = {name: f"mlearn/{name}-train" for name in CRYSTALS} | {
    "PIn": "inp/InP",
    "NbMoTaW": "nbmotaw/NbMoTaW-train",
    "HC": "rmd17/toluene-train",
    "HCO": "rmd17/aspirin-train",
}


@cache
def surveyed(numbers: tuple[int, ...]) -> Survey:
    name = SETS["".join(chemical_symbols[z] for z in numbers)]
    frames = read_frames([SHARED / "data" / f"{name}.extxyz.gz"])
    return survey_of(frames, numbers)


def main(paths: list[str]) -> None:
    work, times = [], []
    for path in paths:
        basis = load_model(path).basis
        seen, pair = surveyed(basis.numbers), mbsg(path, elements := " ".join(basis.symbols))
        work.append(WorkCount(Census(basis, seen)).total_work(basis.functions))
        if elements in CRYSTALS:
            setup = thermalised(elements, pair)
        else:
            mixed = max(seen.sample, key=lambda frame: (len(set(frame.numbers)), len(frame)))
            setup = standing(mixed.to_atoms(), basis.symbols)
        times.append(step_time(setup, pair, seconds=0.1))
        print(f"{path}: {times[-1]:.3f} µs, predicted {microseconds(work[-1]):.3f}")
    relative = (
        np.array([[w[kind] for kind in RATES] for w in work]) / np.array(times)[:, None] / 1e3
    )
    # The present rates are a weak prior, which settles those that these models do not.
    present = np.array(list(RATES.values()))
    rates, _ = nnls(
        np.vstack([relative, np.diag(0.15 / present)]), [1] * len(times) + [0.15] * len(RATES)
    )
    print({kind: float(f"{rate:.3g}") for kind, rate in zip(RATES, rates, strict=True)})
    for name, own in (("present", present), ("fitted", rates)):
        ratio = relative @ own
        print(f"{name} rates: predicted / measured from {ratio.min():.2f} to {ratio.max():.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
