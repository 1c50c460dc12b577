"""Properties of the perfect crystal or molecule: compression, strain and vibration."""

import tempfile
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from ase import Atoms
from ase.cell import Cell
from ase.eos import EquationOfState
from ase.optimize import LBFGS
from ase.units import GPa
from ase.vibrations import Vibrations
from matscipy.elasticity import full_3x3x3x3_to_Voigt_6x6, measure_triclinic_elastic_constants
from phonopy import Phonopy
from phonopy.structure.atoms import PhonopyAtoms
from phonopy.structure.cells import guess_primitive_matrix

from mbpot.analysis.findings import MAX_STEPS, Curve, Findings
from mbpot.analysis.specimen import ALLOY, Specimen
from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.fit.stability.structures import scaled

STRAIN = 0.005
PHONON_WIDTH = 18.0  # Å
DISPLACEMENT = 0.01  # Å
IMAGINARY = -0.02  # THz; rounding leaves acoustic modes a little below zero


def scaled_energies(specimen: Specimen, scales: Floats) -> Floats:
    """eV per atom over the relaxed specimen, with all lengths multiplied by each of `scales`."""
    structures = (
        specimen.copy(scaled(Frame.of(specimen.atoms), scale).to_atoms()) for scale in scales
    )
    return np.array([own.get_potential_energy() / len(own) for own in structures]) - specimen.energy


def equation_of_state(specimen: Specimen, found: Findings) -> None:
    """A Birch-Murnaghan fit within 6% of the volume, and the curve over a wider range."""
    near, wide = np.linspace(0.94, 1.06, 9), np.linspace(0.7, 1.5, 41)
    volume = found.values["volume"]
    energies = scaled_energies(specimen, wide ** (1 / 3))
    found.curves["equation of state"] = Curve(
        volume * wide, energies, "volume, Å³/atom", "energy, eV/atom"
    )
    fit = EquationOfState(
        volume * near, scaled_energies(specimen, near ** (1 / 3)), "birchmurnaghan"
    )
    found.values |= {"B": fit.fit()[2] / GPa, "B_prime": fit.eos_parameters[2]}


def elastic_constants(specimen: Specimen, found: Findings) -> None:
    """From stresses at ±STRAIN, with the atoms relaxed. A random alloy is averaged to a cube."""
    tensor = measure_triclinic_elastic_constants(
        specimen.copy(), STRAIN, LBFGS, fmax=2e-4, steps=MAX_STEPS
    )
    C = full_3x3x3x3_to_Voigt_6x6(tensor, check_symmetry=False) / GPa
    C = (C + C.T) / 2
    if specimen.kind == ALLOY or specimen.space_group >= 195:
        found.values |= {
            "C11": C.diagonal()[:3].mean(),
            "C12": C[[0, 0, 1], [1, 2, 2]].mean(),
            "C44": C.diagonal()[3:].mean(),
        }
    else:
        pairs = combinations_with_replacement(range(6), 2)
        least = 1e-3 * abs(C).max()  # the rest vanish by symmetry
        found.values |= {f"C{i + 1}{j + 1}": C[i, j] for i, j in pairs if abs(C[i, j]) > least}
    if np.linalg.eigvalsh(C)[0] <= 0:
        found.warnings.append("elastic: the crystal is unstable against some strain")


def phonons(specimen: Specimen, found: Findings) -> None:
    """Bands along ASE's standard path. The extremes also cover a mesh over the whole zone."""
    atoms = specimen.atoms
    cell = PhonopyAtoms(
        atoms.get_chemical_symbols(),
        cell=atoms.cell.array,
        scaled_positions=atoms.get_scaled_positions(),
    )
    repeats = np.diag(specimen.repeats(PHONON_WIDTH))
    phonon: Any = Phonopy(cell, repeats, guess_primitive_matrix(cell))
    phonon.generate_displacements(distance=DISPLACEMENT, is_plusminus=True)
    phonon.forces = [
        specimen.copy(Atoms(own.symbols, own.positions, cell=own.cell, pbc=True)).get_forces()
        for own in phonon.supercells_with_displacements
    ]
    phonon.produce_force_constants(calculate_full_force_constants=False)
    phonon.symmetrize_force_constants()
    path = Cell(phonon.primitive.cell).bandpath(npoints=200)
    phonon.run_qpoints(path.kpts)
    phonon.run_mesh([12] * 3, is_gamma_center=True)
    bands = phonon.qpoints.frequencies
    everywhere = np.append(bands, phonon.mesh.frequencies)
    found.values |= {"phonon_min": everywhere.min(), "phonon_max": everywhere.max()}
    if everywhere.min() < IMAGINARY:
        found.warnings.append(f"phonons: imaginary frequencies, up to {-everywhere.min():.2f} THz")

    x, places, names = path.get_linear_kpoint_axis()
    ticks: dict[float, str] = {}
    for place, name in zip(places / x[-1], names, strict=True):
        ticks[place] = "|".join(filter(None, [ticks.get(place), name.replace("G", "Γ")]))
    found.curves["phonons"] = Curve(x / x[-1], bands, "", "frequency, THz", tuple(ticks.items()))


def vibrations(specimen: Specimen, found: Findings) -> None:
    """A molecule's harmonic frequencies, without its translations and rotations."""
    atoms = specimen.copy()
    with tempfile.TemporaryDirectory() as folder:
        run = Vibrations(atoms, name=f"{folder}/forces", delta=DISPLACEMENT / 2)
        run.run()
        roots = run.get_frequencies()
    signed = roots.real - roots.imag
    rigid = 5 if atoms.get_moments_of_inertia()[0] < 1e-3 else 6  # a linear one has two rotations
    modes = np.sort(signed[np.argsort(abs(signed))[rigid:]])
    found.values |= {"vibration_min": modes[0], "vibration_max": modes[-1]}
    numbers = np.arange(1.0, len(modes) + 1)
    found.curves["vibrations"] = Curve(numbers, modes, "mode", "frequency, 1/cm")
    if modes[0] < 0:
        found.warnings.append("phonons: the molecule relaxed to a saddle, with an imaginary mode")
