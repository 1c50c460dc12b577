"""The data behind each shipped potential."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mbpot import Frame, Settings, read_frames

FOLDER = Path(__file__).resolve().parent
DATA = FOLDER.parent.parent / "shared" / "data"


class Material(NamedTuple):
    data: str  # "{}" stands for train or test; without it, one frame in five is held out
    theory: str
    credit: str
    origin: str  # the repository that the data came from, and its licence
    covers: str
    lacks: str
    crystal: str  # a lattice, or MOLECULE or LIQUID
    hot: float  # K, of the stability run
    settings: Settings = Settings()


MOLECULE, LIQUID = "molecule", "liquid"
ZUO = "Zuo et al., J. Phys. Chem. A 124, 731 (2020)"
MLEARN = "materialsvirtuallab/mlearn, BSD-3-Clause"
FITSNAP = "FitSNAP/FitSNAP, GPL-2.0"
FAR_OFF = "interstitials, other crystals, clusters and high pressure"

MATERIALS = {
    "W": Material(
        "w14/W14",
        "PBE, CASTEP",
        "Szlachta, Bartók and Csányi, Phys. Rev. B 90, 104108 (2014)",
        f"{FITSNAP}, as redistributed with Wood et al., Phys. Rev. B 99, 184305 (2019)",
        "strained and vibrating bcc, vacancies, surfaces, gamma surfaces and screw dislocations",
        f"the liquid, {FAR_OFF}",
        "bcc",
        3000,
    ),
    "Mo": Material(
        "mlearn/Mo-{}",
        "PBE, VASP",
        ZUO,
        MLEARN,
        "strained bcc, vacancies, surfaces, and dynamics from 300 to 6000 K",
        FAR_OFF,
        "bcc",
        6000,
        Settings(max_cost=3.3),  # README.md says why
    ),
    "Si": Material(
        "mlearn/Si-{}",
        "PBE, VASP",
        ZUO,
        MLEARN,
        "strained diamond, vacancies, surfaces, and dynamics from 300 to 3374 K",
        FAR_OFF,
        "diamond",
        3400,
    ),
    "Cu": Material(
        "mlearn/Cu-{}",
        "PBE, VASP",
        f"{ZUO}, and Li et al., Phys. Rev. B 98, 094104 (2018)",
        "materialsvirtuallab/mlearn and materialsvirtuallab/snap, BSD-3-Clause",
        "strained fcc, vacancies, surfaces and molecular dynamics",
        f"stacking faults, {FAR_OFF}",
        "fcc",
        3000,
    ),
    "Li": Material(
        "mlearn/Li-{}",
        "PBE, VASP",
        ZUO,
        MLEARN,
        "strained bcc, vacancies, surfaces, and dynamics from 300 to 907 K",
        FAR_OFF,
        "bcc",
        900,
        Settings(group_weights={"Elastic": 300}),  # README.md says why
    ),
    "NbMoTaW": Material(
        "nbmotaw/NbMoTaW-{}",
        "PBE, VASP",
        "Li, Chen, Zheng, Zuo and Ong, npj Comput. Mater. 6, 70 (2020)",
        "materialsvirtuallab/snap, BSD-3-Clause",
        "the six binary bcc solutions, and each element's strains, surfaces and dynamics",
        f"frames of three or four elements (which only the test set has), vacancies, {FAR_OFF}",
        "bcc",
        3000,
    ),
    "InP": Material(
        "inp/InP",
        "LDA, VASP",
        "Cusentino, Wood and Thompson, J. Phys. Chem. A 124, 5456 (2020)",
        FITSNAP,
        "strained and compressed zincblende, vacancies, interstitials and antisites",
        "surfaces, the liquid and large cells with long-range fields",
        "zincblende",
        1000,
    ),
    "ethanol": Material(
        "rmd17/ethanol-{}",
        "PBE/def2-SVP",
        "Christensen and von Lilienfeld, Mach. Learn.: Sci. Technol. 1, 045018 (2020)",
        "andersx/rmd17-npz, CC0-1.0, split 01",
        "molecular dynamics of one molecule in vacuum",
        "broken bonds, and any contact between two molecules",
        MOLECULE,
        500,
    ),
    "AlCrFeCoNi": Material(
        "hea/AlCrFeCoNi-{}",
        "spin-polarised PBE, GPAW",
        "Zeng et al., Comput. Mater. Sci. 237, 112925 (2024)",
        "cengc13/ml-hea-corrosion-code-data, MIT",
        "random fcc solutions of up to five elements near their lattice sites, and their surfaces",
        "stresses, the liquid, and any account of magnetic order but the data's own",
        "fcc",
        1500,
    ),
    "water": Material(
        "water/water-{}",
        "revPBE0-D3, CP2K",
        "Schran, Brezina and Marsalek, J. Chem. Phys. 153, 104105 (2020)",
        "MarsalekGroup/paper-c-nnp, CC-BY-SA-4.0, which is the licence of this potential too",
        "64 molecules of the liquid at one density",
        "stresses, ice, the vapour, surfaces, ions and high pressure",
        LIQUID,
        400,
    ),
}


def read_material(name: str) -> tuple[list[Frame], list[Frame]]:
    """The training frames and the test frames."""
    pattern = f"{MATERIALS[name].data}.extxyz.gz"
    if "{}" in pattern:
        training, test = (read_frames([DATA / pattern.format(part)]) for part in ("train", "test"))
        return [_without_bad_stress(f) for f in training] if name == "Li" else training, test
    frames = read_frames([DATA / pattern])
    is_test = np.random.default_rng(0).permutation(len(frames)) < len(frames) // 5
    return (
        [frame for frame, held in zip(frames, is_test, strict=True) if not held],
        [frame for frame, held in zip(frames, is_test, strict=True) if held],
    )


def _without_bad_stress(frame: Frame) -> Frame:
    """The stresses of lithium's sheared crystals contradict their energies, even in sign."""
    is_sheared = frame.group == "Elastic" and abs(frame.stress[3:]).max() > 1e-5
    return replace(frame, stress=None) if is_sheared else frame
