"""What extending a model gains and forgets, on test sets.

    python benchmarks/extend.py NAME FOLDER

NAME is one of the functions below. Models are kept in FOLDER, and those that it has are not fitted
again. `theory` needs FOLDER/student.mbsg and the extra `teacher`:

    mbpot distill Si.cif -o FOLDER/student.mbsg --max-cost 1.5 --atoms 4000
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import SHARED

from mbpot import Settings, fit_model, load_model, model_errors, read_frames, save_model
from mbpot.scoring.predict import residuals_of
from mbpot.teachers import DEFAULT_TEACHER, teacher_calculator

TUNGSTEN = 74


def split(name):
    return (
        read_frames([SHARED / "data" / f"{name}-{part}.extxyz.gz"]) for part in ("train", "test")
    )


def drawn(frames, count):
    return [frames[k] for k in sorted(np.random.default_rng(0).permutation(len(frames))[:count])]


def fitted(name, *arguments, **keywords):
    if not (path := options.folder / f"{name}.mbsg").exists():
        start = time.process_time()
        save_model(fit_model(*arguments, **keywords), path)
        print(f"{name}: {time.process_time() - start:.0f} CPU-s")
    return load_model(path)


def row(name, errors):
    cells = [
        errors[kind][norm] for kind in ("energy", "forces", "stress") for norm in ("mae", "rmse")
    ]
    print(f"| {name} |", " | ".join(f"{cell:.3g}" for cell in cells), "|")


def silicon():
    """The shipped potential, and five of its own frames."""
    train, test = split("mlearn/Si")
    extended = fitted("Si-extended", drawn(train, 5), extend="Si")
    before, after = (model_errors(model, test) for model in ("Si", extended))
    for group in before:
        row(f"{group}, shipped", before[group])
        row(f"{group}, extended", after[group])


def tungsten():
    """A fifth of the Nb-Mo-Ta-W frames: those with W extend a model of the others."""
    train, test = split("nbmotaw/NbMoTaW")
    train, settings = drawn(train, len(train) // 5), Settings(max_cost=1.5, repair=False)
    old = fitted("NbMoTa", [f for f in train if TUNGSTEN not in f.numbers], settings)
    new = [f for f in train if TUNGSTEN in f.numbers]
    extended = fitted("NbMoTa-extended", new, settings, extend=old)
    whole, familiar = (
        fitted("NbMoTaW", train, settings),
        [f for f in test if TUNGSTEN not in f.numbers],
    )
    row("without W, Nb-Mo-Ta", model_errors(old, familiar)["all"])
    for name, model in (("extended", extended), ("fitted to all", whole)):
        row(f"without W, {name}", model_errors(model, familiar)["all"])
        row(f"all, {name}", model_errors(model, test)["all"])


def theory():
    """Silicon from a teacher, corrected with 20 frames of DFT."""
    train, test = split("mlearn/Si")
    few, student = drawn(train, 20), load_model(options.folder / "student.mbsg")
    calculator = teacher_calculator(DEFAULT_TEACHER)

    def taught(frame):
        atoms = frame.to_atoms()
        atoms.calc = calculator
        labels = {"forces": atoms.get_forces(), "stress": atoms.get_stress()}
        return replace(frame, energy=atoms.get_potential_energy(), **labels)

    # The teacher gets its energy zero from the same 20 frames.
    shift = np.mean([(f.energy - taught(f).energy) / len(f) for f in few])
    shifted = [replace(f, energy=f.energy + shift * len(f)) for f in map(taught, test)]
    row("teacher", residuals_of(test, shifted).mean_errors(test)["all"])
    row("student", model_errors(student, test)["all"])
    row("20 frames alone", model_errors(fitted("Si-few", few), test)["all"])
    row("corrected", model_errors(fitted("Si-corrected", few, extend=student), test)["all"])


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (silicon, tungsten, theory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=benchmarks)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| | E MAE | E RMSE | F MAE | F RMSE | S MAE | S RMSE |")
    benchmarks[options.name]()
