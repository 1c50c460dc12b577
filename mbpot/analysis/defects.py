"""Point defects, surfaces and stacking faults, in the lattices for which they have usual names."""

import numpy as np
from ase import Atoms
from ase.build import surface
from ase.constraints import FixCartesian, FixSymmetry
from ase.mep import NEB
from ase.optimize import FIRE
from ase.units import J, m

from mbpot.analysis.findings import Curve, Findings, Formula
from mbpot.analysis.specimen import Specimen, shortest_distance
from mbpot.arrays import Floats

Miller = tuple[int, int, int]

WIDTH = 12.0  # Å, the least size of a cell with a point defect
THICKNESS, VACUUM = 24.0, 12.0  # Å, of a slab, and on each of its sides
IMAGES = 5  # between the ends of the vacancy's jump
J_PER_M2 = J / m**2

# Sites as offsets from an atom in cell coordinates. In diamond, its bonds point along [111].
SITES: dict[str, dict[str, tuple[float, float, float]]] = {
    "bcc": {"tetrahedral": (1 / 2, 1 / 4, 0), "octahedral": (1 / 2, 1 / 2, 0)},
    "fcc": {"tetrahedral": (1 / 4, 1 / 4, 1 / 4), "octahedral": (1 / 2, 0, 0)},
    "diamond": {"tetrahedral": (1 / 2, 1 / 2, 1 / 2), "hexagonal": (5 / 8, 5 / 8, 5 / 8)},
}
DUMBBELLS = {"bcc": ("100", "110", "111"), "fcc": ("100",), "diamond": ("110",)}
CUBIC: dict[str, Miller] = {"100": (1, 0, 0), "110": (1, 1, 0), "111": (1, 1, 1)}
SURFACES = {
    **dict.fromkeys(("bcc", "fcc", "diamond"), CUBIC),
    "hcp": {"0001": (0, 0, 1)},
    "zincblende": {"110": (1, 1, 0)},  # the others are polar
    "rocksalt": {"100": (1, 0, 0)},
}
FAULTS: dict[str, dict[str, Miller]] = {
    "bcc": {"110": (1, 1, 0), "112": (1, 1, 2)},
    "fcc": {"111": (1, 1, 1)},
    "diamond": {"111": (1, 1, 1)},
    "hcp": {"0001": (0, 0, 1)},
}


def _excess(specimen: Specimen, atoms: Atoms, name: str, found: Findings, unit: float = 1) -> None:
    """Relax `atoms`, and note their energy over as many atoms of the perfect crystal."""
    found.relax(atoms, name)
    perfect = specimen.copy()
    found.measure([atoms, perfect], difference(name, len(atoms) / len(perfect), unit))


def difference(name: str, times: float = 1, unit: float = 1) -> Formula:
    """The first structure's energy, less `times` the second's."""
    return lambda points: {name: (points[0].energy - times * points[1].energy) / unit}


def vacancy(specimen: Specimen, found: Findings) -> None:
    """Formation at fixed volume, and the barrier of a neighbour's jump by climbing-image NEB."""
    first = specimen.supercell(WIDTH)
    bonds = first.get_distances(0, range(1, len(first)), mic=True, vector=True)
    jumper = np.linalg.norm(bonds, axis=1).argmin()
    del first[0]
    last = specimen.copy(first)
    last.positions[jumper] -= bonds[jumper]
    _excess(specimen, first, "vacancy", found)
    found.relax(last, "vacancy")

    images = [first, *(specimen.copy(first) for _ in range(IMAGES)), last]
    band = NEB(images, k=2.0, climb=True, allow_shared_calculator=True, method="improvedtangent")
    band.interpolate()
    found.relax(band, "vacancy_migration", 0.02, FIRE)
    energies = np.array([image.get_potential_energy() for image in images])
    found.measure([images[energies.argmax()], first], difference("vacancy_migration"))
    found.curves["vacancy migration"] = Curve(
        np.linspace(0, 1, len(images)), energies - energies[0], "share of the jump", "energy, eV"
    )


def interstitials(specimen: Specimen, found: Findings) -> None:
    """Each is relaxed at fixed volume and keeps its symmetry, so some are saddles."""
    perfect, a = specimen.supercell(WIDTH), specimen.atoms.cell[0, 0]
    bonds = perfect.get_distances(0, range(1, len(perfect)), mic=True, vector=True)
    bond = min(bonds, key=np.linalg.norm)
    scale = a * np.sign(bond) if specimen.kind == "diamond" else a
    offsets = {name: [0, scale * np.array(site)] for name, site in SITES[specimen.kind].items()}
    for name in DUMBBELLS[specimen.kind]:
        axis = np.array(CUBIC[name]) * scale
        half = 0.42 * np.linalg.norm(bond) * axis / np.linalg.norm(axis)
        offsets[name] = [-half, half]
    for name, (shift, added) in offsets.items():
        atoms = specimen.copy(perfect + perfect[:1])
        atoms.positions[0] += shift
        atoms.positions[-1] += added
        atoms.set_constraint(FixSymmetry(atoms))
        _excess(specimen, atoms, f"interstitial_{name}", found)


def slab_of(specimen: Specimen, miller: Miller, thickness: float = THICKNESS) -> Atoms:
    """Cut between the layers that lie farthest apart, with z along the normal."""
    atoms = specimen.atoms.copy()
    normal = np.array(miller) @ atoms.cell.reciprocal()
    heights = np.sort(atoms.positions @ normal % 1)
    gaps = np.diff(heights, append=heights[0] + 1)
    atoms.translate(-(heights + gaps / 2)[gaps.argmax()] * normal / (normal @ normal))
    layers = int(np.ceil(thickness * np.linalg.norm(normal)))
    return specimen.copy(surface(atoms, miller, layers, VACUUM, periodic=True))


def faces_of(space_group: int) -> dict[str, Miller]:
    """The low-index faces that the crystal's system tells apart."""
    if space_group >= 195:
        return CUBIC
    faces: dict[str, Miller] = {"100": (1, 0, 0), "010": (0, 1, 0), "001": (0, 0, 1)}
    return {name: face for name, face in faces.items() if name != "010" or space_group < 75}


def surfaces(specimen: Specimen, found: Findings) -> None:
    """Relaxed, but in the smallest cell, so not reconstructed.

    A slab is a stack of whole cells, so stoichiometric. If its faces differ, this is their mean.
    """
    for name, miller in SURFACES.get(specimen.kind, faces_of(specimen.space_group)).items():
        slab = slab_of(specimen, miller)
        _excess(specimen, slab, f"surface_{name}", found, 2 * slab.cell.area(2) * J_PER_M2)


def stacking_faults(specimen: Specimen, found: Findings) -> None:
    """The upper half of a slab slides over the lower, and all atoms relax along the normal."""
    for name, miller in FAULTS[specimen.kind].items():
        slab = slab_of(specimen, miller)
        is_partial = specimen.kind != "bcc"
        slip = _slip(slab, is_partial)
        slab.set_constraint(FixCartesian(range(len(slab)), (True, True, False)))
        shares, states, energies = np.linspace(0, 1, 17), [], []
        for share in shares:
            found.relax(slab, f"fault {name} at {share:.2f}")
            states.append(specimen.copy(slab))
            energies.append(slab.get_potential_energy())
            slab.positions += shares[1] * slip
        unit = slab.cell.area(2) * J_PER_M2
        curve = (np.array(energies) - energies[0]) / unit
        places = {"unstable_fault": curve.argmax()} | ({"stacking_fault": -1} if is_partial else {})
        for what, k in places.items():
            found.measure([states[k], states[0]], difference(f"{what}_{name}", unit=unit))
        label = "share of the " + ("Shockley partial" if is_partial else "slip a/2 <111>")
        found.curves[f"stacking fault ({name})"] = Curve(shares, curve, label, "energy, J/m²")


def _slip(slab: Atoms, is_partial: bool) -> Floats:
    """(atoms, 3) how far each atom slides: by the shortest vector in the plane, or its partial."""
    z = slab.positions[:, 2].round(4)
    levels = np.unique(z)
    gaps, middles = np.diff(levels), (levels[1:] + levels[:-1]) / 2
    narrow = middles[gaps < gaps.min() + 1e-2]  # diamond's glide planes; elsewhere, all planes
    above = (z > narrow[abs(narrow - z.mean()).argmin()])[:, None]
    layer = slab[z < levels[0] + 1e-2].repeat((2, 2, 1))
    vectors = layer.get_distances(0, range(1, len(layer)), mic=True, vector=True)
    shortest = min(vectors, key=np.linalg.norm)
    if not is_partial:
        return above * shortest

    def clearance(slip: Floats) -> float:
        moved = slab.copy()
        moved.positions += slip
        return shortest_distance(moved)

    # One way leads to the fault, the other puts atoms on top of each other.
    partial = above * np.cross(shortest, [0, 0, 1]) / 3**0.5
    return max(partial, -partial, key=clearance)
