"""Does LAMMPS load the plugin, and does it agree with ASE?"""

import tempfile
from pathlib import Path

import numpy as np
from ase.build import bulk

from mbpot.basis.angles import LEARNED, SHAPES, Bond, Function, unit_function
from mbpot.basis.basis import AnyFunction, Basis
from mbpot.basis.distances import bodies_of, of_degree
from mbpot.basis.elements import element_weights
from mbpot.basis.embedding import Embedding
from mbpot.basis.index_sets import total_degree
from mbpot.basis.radial import Core, Shell, orthonormal_recurrence
from mbpot.calculator import MBSGCalculator
from mbpot.errors import InputError
from mbpot.model.file import save_model
from mbpot.model.model import Model
from mbpot.plugin.build import built_plugin, program
from mbpot.plugin.driver import single_point

TOLERANCE = 1e-9

# What LAMMPS prints, and what it means. The first match is the root cause.
_CAUSES = {
    "was built for LAMMPS": "it was built for another LAMMPS release. Build it again",
    "undefined symbol": "it was built with the headers of another LAMMPS or MPI. Build it again "
    "with those of this one",
    "GLIBCXX": "this LAMMPS has an older C++ library than the plugin needs. Build the plugin "
    "with the compiler that built LAMMPS",
    "libmpi": "LAMMPS does not find its MPI library. Install mbpot with '.[lammps]' again",
    "Open of file": "the system could not load its file. Build it again with --force",
    "Unrecognized pair style": "LAMMPS did not find it. LAMMPS needs its PLUGIN package, and "
    "LAMMPS_PLUGIN_PATH must name the folder of mbsgplugin.so",
}


def _test_model() -> Model:
    """Every shape, both descriptors, a learned channel and a unit, with random coefficients."""
    numbers, pairs, t = (6, 14), np.ones((2, 2)), np.linspace(0, 1, 50)
    learned = {(1, 0): np.arange(16.0).reshape(2, 2, 4) / 16}
    shell = Shell(3.4 * pairs, orthonormal_recurrence(t, np.ones(50), 4), learned)
    bodies = (f for shape in (2, 3, 41) for body in bodies_of(shape, 2) for f in of_degree(body, 1))
    triple = Function(3, (Bond(1, 0, 0, LEARNED),) * 2, 1)
    functions: tuple[AnyFunction, ...] = (
        triple,
        *total_degree(dict.fromkeys(SHAPES, 2), 2),
        unit_function(0),
        *bodies,
    )
    embedding = Embedding((triple,), np.ones((1, 1)), np.array([[0.5, -0.5]]))
    core, weights = Core(1.8 * pairs, 0.3 * pairs), element_weights(numbers)
    basis = Basis(numbers, core, (shell,), weights, functions, embedding=embedding)
    return Model(
        basis, np.random.default_rng(0).normal(0, 1e-3, len(basis)), np.array([-1.0, -2.0])
    )


def check_plugin(lmp: str | None = None) -> str:
    """A report if all is well, or InputError with the cause. `lmp` defaults to the wheel's."""
    if lmp is None:
        built_plugin()
    model, atoms = _test_model(), bulk("SiC", "zincblende", 4.36).repeat(2)
    atoms.rattle(0.1, seed=0)
    atoms.calc = MBSGCalculator(model)
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, path := Path(folder, "check.mbsg"))
        pair = f'pair_style mbsg\npair_coeff * * "{path}" Si C'
        try:
            found = single_point(atoms, ["Si", "C"], pair, lmp=[program(lmp or "lmp")])
        except InputError as error:
            causes = (cause for sign, cause in _CAUSES.items() if sign in str(error))
            cause = next(causes, "see LAMMPS's output above")
            raise InputError(f"{error}\nThe plugin did not run: {cause}.") from None
    pairs = {
        "energies": (found.energies, atoms.get_potential_energies()),
        "forces": (found.forces, atoms.get_forces()),
        "stress": (found.virial / atoms.get_volume(), atoms.get_stress()),
    }
    gaps = {name: abs(ours - ase).max() / abs(ase).max() for name, (ours, ase) in pairs.items()}
    text = ", ".join(f"{name} {gap:.0e}" for name, gap in gaps.items())
    if not all(gap < TOLERANCE for gap in gaps.values()):
        raise InputError(f"LAMMPS and ASE disagree ({text}). Build the plugin again with --force")
    lines = [line for line in found.log.splitlines() if line.startswith(("LAMMPS (", "pair_style"))]
    return "\n".join([*lines, f"LAMMPS agrees with ASE. Relative differences: {text}"])
