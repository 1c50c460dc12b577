"""Molecular dynamics in LAMMPS and in ASE, in µs per atom-step on one core."""

import resource
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from ase import Atoms, units
from ase.build import bulk, molecule
from ase.md.verlet import VelocityVerlet
from peak import HAS_AVX512, peak, share_of_peak
from rows import Row, fresh_python, seconds
from timing import OUTPUT, SHARED, crystal_commands, mbsg, standing, step_time, thermalised

from mbpot import MBSGCalculator, Settings, fit_model, load_model, read_frames, save_model
from mbpot.model.shipped import model_path

MO = model_path("Mo")
ACE = f"pair_style pace\npair_coeff * * {SHARED}/peers/Mo/ace-m.yace Mo\n"


@cache
def without_hops() -> Path:
    frames = read_frames([SHARED / "data" / "mlearn" / "Mo-train.extxyz.gz"])
    model = fit_model(frames, Settings(max_cost=0.6, shapes=(2, 3, 42, 53)))
    save_model(model, path := OUTPUT / "stars.mbsg")
    return path


def crystal(cells: int) -> Atoms:
    atoms = bulk("Mo", a=3.168, cubic=True).repeat(cells)
    atoms.rattle(0.08, seed=0)
    return atoms


def lammps(conda_lmp: str) -> Iterator[Row]:
    """The shipped Mo potential, 2000 atoms of the crystal at 1000 K, unless the row says else."""
    pair = mbsg(MO, "Mo")
    usual = thermalised("Mo", pair)
    small = f"{crystal_commands('Mo', (5, 5, 5))}\nvelocity all create 2000 1\n"

    def row(
        case: str, setup: str, path: Path = MO, options: str = "", has_peer: bool = True
    ) -> Row:
        own = step_time(setup, mbsg(path, "Mo", options))
        other = step_time(setup, ACE, 0.3, 1, lmp=[conda_lmp]) if has_peer else 0
        # A vector holds twice as many floats, and AVX2's is half as long.
        lanes = (2 if "mixed" in options else 1) / (2 if "avx2" in options else 1)
        share = share_of_peak(load_model(path), crystal(5), own) / lanes
        beside = f"ACE {other:.1f}" if has_peer else ""
        return Row("LAMMPS", case, f"{own:.2f}", beside, f"{share:.0%}" if setup is usual else "")

    yield Row("core", "multiply-add peak", f"{peak() / 1e3:.0f} per ns")
    yield row("Mo", usual)
    for options in ["precision mixed"] + HAS_AVX512 * ["simd avx2", "simd avx2 precision mixed"]:
        yield row(f"`{options}`", usual, options=options, has_peer=False)
    yield row("a small model without hops", usual, without_hops(), has_peer=False)
    yield row("liquid, 5000 K", thermalised("Mo", pair, 5000))
    yield row("slab", usual + "change_box all z delta -15 15 units box\n")
    yield row("250 atoms", small)
    yield row("16,000 atoms", usual + "replicate 2 2 2\n")
    for name, path in (("without hops", without_hops()), ("with hops", MO)):
        own = step_time(usual + "replicate 8 8 8\n", mbsg(path, "Mo"), 1, runs=1)
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1_024_000
        yield Row(
            "LAMMPS", f"1,024,000 atoms, {name}", f"{own:.2f}, in {memory:.0f} bytes per atom"
        )
    alloy, elements = crystal(5), ["Nb", "Mo", "Ta", "W"]
    alloy.set_cell(alloy.cell * 3.24 / 3.168, scale_atoms=True)
    alloy.symbols = np.random.default_rng(0).choice(elements, len(alloy))
    own = step_time(standing(alloy, elements), mbsg(model_path("NbMoTaW"), " ".join(elements)))
    share = share_of_peak(load_model("NbMoTaW"), alloy, own)
    yield Row("LAMMPS", "four elements: NbMoTaW", f"{own:.2f}", "", f"{share:.0%}")


def ase_step(path: Path, atoms: Atoms, kelvin: float = 1000) -> float:
    spread = np.sqrt(2 * kelvin * units.kB * atoms.get_masses())[:, None]
    atoms.set_momenta(spread * np.random.default_rng(0).normal(size=(len(atoms), 3)))
    atoms.calc = MBSGCalculator(path, threads=1)
    run, steps = VelocityVerlet(atoms, units.fs), int(np.clip(400_000 // len(atoms), 40, 2000))
    run.run(2)
    return 1e6 * seconds(lambda: run.run(steps)) / steps / len(atoms)


def ase() -> Iterator[Row]:
    usual = thermalised("Mo", mbsg(MO, "Mo"))
    own = ase_step(model_path("ethanol"), molecule("CH3CH2OH"), 250)
    yield Row("ASE", "ethanol, 9 atoms", f"{9e-3 * own:.2f} ms a step")
    for cells, path in ((4, MO), (10, MO), (37, MO), (10, without_hops())):
        atoms, name = (
            bulk("Mo", a=3.168, cubic=True).repeat(cells),
            "Mo" if path == MO else "the small model",
        )
        own, other = ase_step(path, atoms), step_time(usual, mbsg(path, "Mo"))
        yield Row(
            "ASE", f"{name}, {len(atoms):,} atoms", f"{own:.2f}", f"{own / other:.2f} × LAMMPS"
        )
    code = "import ase.build, mbpot; mbpot.MBSGCalculator('Mo').get_forces(ase.build.bulk('Mo'))"
    with tempfile.TemporaryDirectory() as cache_folder:
        for state in ("cold", "warm"):
            own = fresh_python(code, NUMBA_CACHE_DIR=cache_folder)[0]
            yield Row(
                "ASE", f"from starting Python to the first force, {state} cache", f"{own:.1f} s"
            )
    atoms = crystal(10)
    calculator = MBSGCalculator(MO, threads=1)
    own = 1e6 * seconds(lambda: calculator.calculate(atoms, ["gamma"]), runs=5) / len(atoms)
    yield Row("grades", "ASE, with the forces", f"{own:.2f}")
    own = step_time(usual, mbsg(MO, "Mo") + "fix grade all pair 1 mbsg gamma 1\n")
    yield Row("grades", "LAMMPS, at every step", f"{own:.2f}")
