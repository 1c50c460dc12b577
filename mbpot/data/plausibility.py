"""Signs of wrong units, signs or keys that need no fitted model.

Each test judges the typical frame, so a few extreme ones raise no alarm.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from ase.stress import voigt_6_to_full_3x3_stress

from mbpot.data.frame import Frame
from mbpot.data.geometry import bond_ratios, evenly_spaced
from mbpot.data.pair_model import PairModel

FEW = 10  # fewer frames than this may all be extreme by design
SAMPLE = 30  # frames whose distances are measured
MOST_STEPS = 1000  # pairs of frames whose energies are compared
LARGEST_FORCE = 15.0  # eV/Å, root mean square; molecules at 500 K have 1, or 25 in kcal/mol/Å
LARGEST_VIRIAL = 60.0  # eV/atom; a boron carbide at 1 TPa has 25
SMALL_STRAIN = 0.08
SMALL_MOVE = 0.1  # Å
SOFTEST = 0.35  # of the usual stiffness of bonds; in rydberg it is 1/14, in hartree 1/27
PAIRWISE = 0.02  # a pair potential leaves this share of no electronic structure's forces
CLEAR = 0.15  # the least agreement of energies and forces that counts; most DFT sets have over 0.5

_GRADIENTS = "they look like gradients, not forces; negate them in the file"


def find_implausible(frames: Sequence[Frame]) -> Iterator[str]:
    """Each problem found, with the option that mends it."""
    problems = [*_lengths(frames), *_magnitudes(frames), *_derivatives(frames)]
    yield from problems or _bonds(frames)  # which would only blur a cause that is already known


def _lengths(frames: Sequence[Frame]) -> Iterator[str]:
    frames = [frame for frame in frames if len(frame) > 3]  # dimer and trimer scans go anywhere
    bonds = [float(np.median(bond_ratios(frame))) for frame in evenly_spaced(frames, SAMPLE)]
    bonds = [ratio for ratio in bonds if np.isfinite(ratio)]
    if bonds and (min(bonds) > 1.5 or max(bonds) < 0.3):
        yield (
            f"in Å, nearest neighbours would be {np.median(bonds):.2g} times a usual bond length "
            "apart: give --length-unit (bohr or nm)"
        )


def _magnitudes(frames: Sequence[Frame]) -> Iterator[str]:
    energies = [(f.energy, f.numbers) for f in frames if f.energy is not None]
    # The Thomas-Fermi energy, 20.9 Z^(7/3) eV, bounds even all-electron energies.
    shares = [abs(energy) / float(np.sum(25 * z ** (7 / 3) + 25)) for energy, z in energies]
    if _typical(shares) > 1:
        yield "in eV, the energies would exceed the binding of all electrons: give --energy-unit"
    molecules = [f for f in frames if f.energy and not f.pbc.any() and f.numbers.max() > 5]
    ratios = [_all_electron_ratio(frame) for frame in evenly_spaced(molecules, SAMPLE)]
    for unit, ratio in (("hartree", 1), ("rydberg", 2)):
        if ratios and np.allclose(ratios, ratio, rtol=0.02, atol=0):
            yield (
                f"the energies are those of all electrons in {unit}: give --energy-unit {unit}, "
                f"and --force-unit {unit}/bohr too if the forces are per bohr"
            )
    sizes = {len(z) for _, z in energies if len(z) > 1}
    if len(sizes) > 1 and len({energy for energy, _ in energies}) == 1:
        yield (
            f"frames of different sizes all have the energy {energies[0][0]:g}: give --energy-key "
            "with the right key, or with none"
        )
    squares = [
        np.vdot(f.forces, f.forces) / f.forces.size
        for f in frames
        if f.forces is not None and len(f) > 3
    ]
    if (typical := _typical(squares) ** 0.5) > LARGEST_FORCE:
        yield (
            f"forces would typically be {typical:.3g} eV/Å: give --energy-unit, and --force-unit "
            "too if the forces are not in that unit over the length unit"
        )
    stressed = [(np.abs(f.stress).max(), f) for f in frames if f.stress is not None]
    virials = [stress * f.volume / len(f) for stress, f in stressed]
    if _typical(virials) > LARGEST_VIRIAL:
        yield (
            f"stresses would typically be {np.median([stress for stress, _ in stressed]):.3g} "
            "eV/Å³: give --stress-unit (GPa, kbar or bar) and --stress-sign (tension or "
            "compression), or --virial-key if they are virials"
        )


def _all_electron_ratio(frame: Frame) -> float:
    """The energy over that of the free atoms in hartree, by the Thomas-Fermi series."""
    z = frame.numbers
    free_atoms = -np.sum(0.7687 * z ** (7 / 3) - z**2 / 2 + 0.2699 * z ** (5 / 3))
    return float(frame.energy / free_atoms)


def _bonds(frames: Sequence[Frame]) -> Iterator[str]:
    """What a rough pair potential tells of frames that are not small steps apart."""
    if (model := PairModel.of(frames)) is None:
        return
    agreement = model.agreement()
    if agreement < -CLEAR - 3 / max(len(model.energies), 1):  # few energies may disagree by chance
        yield f"the forces point to higher energies: {_GRADIENTS}"
    elif (
        agreement > CLEAR
        and model.force_error > PAIRWISE
        and 0 < (stiffness := model.stiffness()) < SOFTEST
    ):
        yield (
            f"in eV, the bonds would be {1 / stiffness:.0f} times softer than usual, as if the "
            "labels were in hartree or rydberg: give --energy-unit, and --force-unit too if the "
            "forces are per bohr"
        )


def _typical(sizes: list[float]) -> float:
    """The median, or of a few frames the mildest."""
    return float(np.median(sizes) if len(sizes) >= FEW else min(sizes, default=0))


def _derivatives(frames: Sequence[Frame]) -> Iterator[str]:
    """Between two similar frames, the energy changes by the work of the forces and the stress."""
    by_forces, by_stress = [], []
    for change, force_work, stress_work in islice(_steps(frames), MOST_STEPS):
        if stress_work is None:
            by_forces.append(force_work / change)
        elif abs(force_work) < 0.3 * abs(change):
            by_stress.append(stress_work / (change - force_work))
    if ratio := _wrong_ratio(by_forces):
        yield (
            f"the forces are {ratio:.3g} times what the energies of similar frames imply: "
            + (_GRADIENTS if -2 < ratio < -0.5 else "give --energy-unit and --force-unit")
        )
    if ratio := _wrong_ratio(by_stress):
        advice = "--stress-sign (compression for a stress key, tension for a virial key)"
        yield (
            f"the stresses are {ratio:.3g} times what the energies of strained frames imply: give "
            + (advice if -2 < ratio < -0.5 else "--stress-unit and --stress-sign")
        )


def _wrong_ratio(ratios: list[float]) -> float | None:
    """The value that most of the ratios share, if it is far from 1."""
    if len(ratios) < 5 or 0.5 < (middle := float(np.median(ratios))) < 2:
        return None
    # A few ratios must agree closely. Of many, it is enough that they err the same way.
    spread = 0.3 if len(ratios) < 20 else 0.8
    return middle if np.isclose(ratios, middle, rtol=spread, atol=0).mean() >= 0.7 else None


def _steps(frames: Sequence[Frame]) -> Iterator[tuple[float, float, float | None]]:
    """For each frame near the last one of the same atoms: the change of energy, and the work of
    the forces and of the stress (None in an equal cell) by the trapezoidal rule."""
    last: dict[bytes, Frame] = {}
    for new in frames:
        key = new.numbers.tobytes() + new.pbc.tobytes()
        old, last[key] = last.get(key), new
        if old is None or old.energy is None or new.energy is None:
            continue
        change = new.energy - old.energy
        if old.forces is None or new.forces is None or abs(change) < 2e-4 * len(new):
            continue
        moves, stress_work = new.positions - old.positions, None
        if new.pbc.any() and not np.array_equal(old.cell, new.cell):
            if old.stress is None or new.stress is None:
                continue
            cell = (old.cell + new.cell) / 2
            if abs(volume := np.linalg.det(cell)) < 1e-6:
                continue
            strain = np.linalg.solve(cell, new.cell - old.cell)
            if np.abs(strain).max() > SMALL_STRAIN:
                continue
            steps = new.positions @ np.linalg.inv(new.cell) - old.positions @ np.linalg.inv(
                old.cell
            )
            moves = (steps - np.round(steps)) @ cell
            stress = voigt_6_to_full_3x3_stress((old.stress + new.stress) / 2)
            stress_work = abs(volume) * float(np.vdot(stress, strain))
        if np.abs(moves).max() < SMALL_MOVE:
            yield change, -float(np.vdot(old.forces + new.forces, moves)) / 2, stress_work
