"""The figures of docs/active-learning.md.

    python benchmarks/active_learning.py thesis|forces|deviations DATA_FOLDER
    python benchmarks/active_learning.py loop|scale
    python benchmarks/active_learning.py cells Al|Cu3Au

DATA_FOLDER holds w14/W14.extxyz.gz and acac/*.extxyz.gz. Times are CPU seconds.
"""

import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import lammps
import numpy as np
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.lammpsrun import LAMMPS
from scipy.stats import spearmanr

import mbpot
from mbpot import Frame, Learning, MBSGCalculator, Selection, Settings, Stage
from mbpot.active.candidates import Describer
from mbpot.active.choice import Choice, Known
from mbpot.active.oracle import labelled
from mbpot.active.selection import LEAST_PENALTY
from mbpot.active.starter import representatives, starter_basis
from mbpot.analysis.validation import examine
from mbpot.data.convert import frame_from_atoms, write_frames
from mbpot.engine.design import Design
from mbpot.fit.solve.penalties import first_penalty, roughness
from mbpot.plugin.build import build_plugin, program
from mbpot.plugin.driver import run_lammps, structure_commands

SEEDS, POOL = range(10), 6000
SIZES = (136, 150, 200, 250, 300, 400, 500, 750, 1000, 1100, 1250, 1500)
COVARIANCE_SIZES = SIZES[:8]
REFIT = Settings(repair=False)


def tungsten(data, functions):
    frames = mbpot.read_frames([Path(data, "w14", "W14.extxyz.gz")])
    return frames, starter_basis(representatives(frames), functions, REFIT)


def splits(count):
    """(generator, pool, test set) for each seed."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        yield rng, *np.split(rng.permutation(count), [POOL])


def thesis(data):
    """Figures 8.11 and 8.14: 135 functions and a constant, fitted to energies per atom."""
    frames, basis = tungsten(data, 135)
    candidates = list(Describer(basis, 1.0, forces=False)(frames))
    rows, design = np.array([c.signature for c in candidates]), Design(basis)
    cores = [design.values([f], np.zeros(len(f), int))[-1, 0] for f in frames]
    targets = (np.array([f.energy for f in frames]) - cores) / [len(f) for f in frames]
    stiffness = np.array([0, *(roughness(f) ** 2 for f in basis.functions)])
    nothing = Known(np.zeros((136, 136)), np.zeros((0, 136)), list)
    errors = {}
    for rng, pool, test in splits(len(frames)):
        own, squares = [candidates[k] for k in pool], np.mean(rows[pool] ** 2, axis=0)
        unit = np.maximum(first_penalty(Settings()) * stiffness, LEAST_PENALTY) * squares

        def picked(criterion, count, own=own, unit=unit, pool=pool):
            wish = Selection(count, criterion=criterion, gamma=0.01, forces=False, per_atom=False)
            return pool[list(Choice(own, nothing, unit * 136, wish).picks)]

        greedy = picked("information", SIZES[-1])
        sets = {("maxvol", 136): picked("maxvol", None)}
        sets |= {("random", n): rng.choice(pool, n, replace=False) for n in SIZES}
        sets |= {("information", n): greedy[:n] for n in SIZES}
        sets |= {("covariance", n): picked("covariance", n) for n in COVARIANCE_SIZES}
        for key, chosen in sets.items():
            plain = np.linalg.lstsq(rows[chosen] / squares**0.5, targets[chosen])[0] / squares**0.5
            fits = plain, leave_one_out_ridge(rows[chosen], targets[chosen], stiffness)
            errors.setdefault(key, []).append([rms(rows[test] @ c - targets[test]) for c in fits])
    names = "random", "information", "covariance", "maxvol"
    for k, fit in enumerate(("least squares", "tuned penalty")):
        print("frames", *names, f"({fit}; median energy RMSE in meV/atom)")
        for n in SIZES:
            found = (errors[name, n] for name in names if (name, n) in errors)
            print(n, *(f"{1e3 * np.median(own, axis=0)[k]:.1f}" for own in found))


def leave_one_out_ridge(rows, targets, stiffness):
    """The fit with the penalty that suits this training set best, which helps a random one most."""
    best, squares = (np.inf, None), (rows**2).sum(axis=0)
    for penalty in 10.0 ** np.arange(-14, -2):
        q, r = np.linalg.qr(np.vstack([rows, np.diag(np.sqrt(penalty * stiffness * squares))]))
        q = q[: len(rows)]
        coefficients = np.linalg.solve(r, q.T @ targets)
        loss = rms((rows @ coefficients - targets) / (1 - (q**2).sum(axis=1)))
        best = min(best, (loss, coefficients), key=lambda entry: entry[0])
    return best[1]


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def force_rmse(model, frames):
    return mbpot.model_errors(model, frames)["all"]["forces"]["rmse"]


def forces(data, functions=200):
    """200 random frames, against a selection with half their atoms."""
    frames, basis = tungsten(data, int(functions))
    table = []
    for rng, pool, test in splits(len(frames)):
        pool, test = [frames[k] for k in pool], [frames[k] for k in test]
        random = [pool[k] for k in rng.choice(POOL, 200, replace=False)]
        budget = sum(map(len, random)) // 2
        sources = {
            p.frame.source for p in mbpot.select_frames(pool, basis, Selection(atoms=budget))
        }
        chosen = [frame for frame in pool if frame.source in sources]
        errors = [force_rmse(mbpot.fit_model(own, REFIT, basis), test) for own in (random, chosen)]
        table.append([2 * budget, sum(map(len, chosen)), len(chosen), *errors])
        print("atoms random, atoms selected, frames selected, force RMSEs:", *table[-1], flush=True)
    print("medians:", *np.median(table, axis=0))


def deviations(data, model=None):
    """Trained on acetylacetone at 300 K up to a cost of 2, unless a model is given."""
    folder = Path(data, "acac")
    frames = mbpot.read_frames([folder / "train_300K.extxyz.gz"])
    model = model or mbpot.fit_model(frames, Settings(max_cost=2))
    calculator = MBSGCalculator(model)
    print(len(calculator.model.basis), "functions")
    for kelvin in (300, 600):
        table = []
        for frame in mbpot.read_frames([folder / f"test_MD_{kelvin}K.extxyz.gz"]):
            calculator.calculate(frame.to_atoms(), ["gamma", "forces_std"])
            found = calculator.results
            error, deviation = abs(found["forces"] - frame.forces), found["forces_std"]
            holds_energy = abs(found["energy"] - frame.energy) < 1.645 * found["energy_std"]
            covered = np.mean(error < 1.645 * deviation), holds_energy
            table.append([rms(error), rms(deviation), found["gamma"].max(), *covered])
        error, deviation, grade, *covered = np.transpose(table)
        print(
            f"{kelvin} K: Spearman {spearmanr(error, deviation)[0]:.3f}; 90% intervals cover "
            f"{covered[0].mean():.1%} of forces and {covered[1].mean():.1%} of energies; "
            f"median grade {np.median(grade):.2f}"
        )


def loop(seed=0):
    """Copper from one crystal and Mishin's EAM; then a larger melt and quench in LAMMPS."""
    build_plugin()
    eam = Path(lammps.__file__).parent / "share/lammps/potentials/Cu_mishin1.eam.alloy"
    oracle = LAMMPS(command=program("lmp"), pair_style="eam/alloy", pair_coeff=[f"* * {eam} Cu"])
    crystal = bulk("Cu", cubic=True).repeat(2)
    schedule = Stage(6, (300, 2500), 0), Stage(4, 2500, 0), Stage(6, (2500, 300), 0)
    with tempfile.TemporaryDirectory() as folder, oracle:
        learning = Learning(
            schedule, max_labels=150, explore=(), batch=6, search=False, seed=int(seed)
        )
        outcome = mbpot.learn(crystal, Path(folder, "run"), learning, oracle, say=print)
        print(outcome.status, "with", outcome.labels, "labels")
        for style, file in (("mbsg", outcome.model), ("eam/alloy", eam)):
            frames = melt_and_quench(crystal.repeat(2), style, file, folder)
            if style == "mbsg":
                truth = [labelled(frame.to_atoms(), oracle) for frame in frames]
                errors = mbpot.model_errors(mbpot.load_model(outcome.model), truth)["all"]
                print("errors along the way, in meV/atom and meV/Å:", errors)


def cells(name):
    """The loop from four atoms with EMT, a melt and quench, and no other setting."""
    start = bulk("Al", cubic=True) if name == "Al" else bulk("Cu", a=3.75, cubic=True)
    start.symbols[0] = "Al" if name == "Al" else "Au"
    schedule = Stage(10, (300, 2500), 0), Stage(10, (2500, 300), 0)
    with tempfile.TemporaryDirectory() as folder:
        outcome = mbpot.learn(start, folder, Learning(schedule), EMT(), say=print)
        print(outcome.status, "with", outcome.labels, "labels")
        calculators = MBSGCalculator(outcome.model), EMT()
    parts = "elastic", "vacancy", "surfaces"
    own, true = (examine(start, each, parts=parts)[0].values for each in calculators)
    for key in true:
        print(f"{key}: {own[key]:.4g} against {true[key]:.4g}")


def melt_and_quench(atoms, style, file, folder):
    script = f"""{structure_commands(atoms, ["Cu"])[0]}
        pair_style {style}
        pair_coeff * * {file} Cu
        timestep 0.003
        velocity all create 600 1
        compute msd all msd
        thermo_style custom step pe c_msd[4]
        dump d all custom 1000 melt.dump id type x y z
        dump_modify d format float %.12g
    """
    for first, last in ((300, 2500), (2500, 2500), (2500, 300), (300, 300)):
        script += f"""
            fix md all npt temp {first} {last} 0.2 iso 0 0 2
            run 7000 post no
            print "{style} at {last} K: $(pe/atoms:%.3f) eV, $(vol/atoms:%.2f) A^3, \
mean squared displacement $(c_msd[4]:%.1f) A^2" append {style[:3]}.txt
        """
    run_lammps(script, folder)
    print(Path(folder, f"{style[:3]}.txt").read_text())
    options = mbpot.ReadOptions(elements=("Cu",))
    return mbpot.read_frames([Path(folder, "melt.dump")], options, labelled=False)


def scale():
    """`mbpot select` with no model, so with its own 200 functions and two passes over the file."""
    rng = np.random.default_rng(0)
    crystal = frame_from_atoms(bulk("W", cubic=True).repeat((1, 2, 3)), labelled=False)

    def distorted() -> Frame:
        strain = np.eye(3) + rng.normal(0, 0.03, (3, 3))
        positions = crystal.positions @ strain + rng.normal(0, rng.uniform(0.02, 0.2), (12, 3))
        return replace(crystal, positions=positions, cell=crystal.cell @ strain)

    with tempfile.TemporaryDirectory() as folder:
        write_frames((distorted() for _ in range(100_000)), Path(folder, "pool.extxyz"))
        command = [program("mbpot"), "select", "pool.extxyz", "-n", "200", "-o", "picked.extxyz"]
        subprocess.run(command, cwd=folder, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{used.ru_utime + used.ru_stime:.0f} s, {used.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    experiments = {f.__name__: f for f in (thesis, forces, deviations, loop, cells, scale)}
    if len(sys.argv) < 2 or sys.argv[1] not in experiments:
        sys.exit(__doc__)
    experiments[sys.argv[1]](*sys.argv[2:])
