"""Does the time of learned channels grow with the number of elements? One model, with 1 to 16.

python benchmarks/elements.py
"""

from dataclasses import replace

import numpy as np
from ase.build import bulk
from timing import OUTPUT, mbsg, standing, step_time

from mbpot import Frame, Model, save_model
from mbpot.basis.angles import SHAPES
from mbpot.fit.channels.sizes import SIZES, stars_of
from mbpot.fit.problem.survey import survey_of
from mbpot.fit.search.shells import core_for, empty_basis

OUTPUT.mkdir(exist_ok=True)
print("| elements | µs per atom-step | file, MB |")
for count in (1, 2, 5, 16):
    rng, numbers = np.random.default_rng(0), tuple(range(21, 21 + count))
    atoms = bulk("Cu", cubic=True).repeat(4)
    atoms.numbers = rng.permutation(np.resize(numbers, len(atoms)))
    atoms.rattle(0.1, rng=rng)
    survey = survey_of([Frame.of(atoms)], numbers)
    basis = stars_of(
        SIZES[1]._replace(units=0), empty_basis(survey, core_for(survey, {}), (4, 5)), list(SHAPES)
    )
    shells = tuple(
        replace(s, learned={key: rng.normal(size=old.shape) for key, old in s.learned.items()})
        for s in basis.shells
    )
    model = Model(replace(basis, shells=shells), np.full(len(basis), 1e-9), np.zeros(count))
    save_model(model, path := OUTPUT / "elements.mbsg")
    time = step_time(standing(atoms, basis.symbols), mbsg(path, " ".join(basis.symbols)), 0.2)
    print(f"| {count} | {time:.2f} | {path.stat().st_size / 1e6:.1f} |", flush=True)
