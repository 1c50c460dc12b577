"""A shipped potential's card, from its file and from measurements."""

import re
import sys
import textwrap
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import molecule
from dft_constants import reference_file
from materials import FOLDER, LIQUID, MATERIALS, MOLECULE, read_material

from mbpot import Model, load_model
from mbpot.analysis.errors import error_table
from mbpot.analysis.specimen import build_crystal
from mbpot.analysis.summary import summary
from mbpot.analysis.table import Table, cell_text
from mbpot.analysis.validation import validate
from mbpot.analysis.validation_result import Validation
from mbpot.plugin.build import build_plugin
from mbpot.plugin.driver import structure_commands
from mbpot.scoring.residuals import ALL

sys.path.append(str(FOLDER.parent / "benchmarks"))
from timing import OUTPUT, mbsg, step_time

ATOMS = 2000  # in a timing
UNLISTED = ("volume", "B_prime", "md_", "compression_limit", "holes")


def markdown(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    return "\n".join("| " + " | ".join(map(cell_text, row)) + " |" for row in rows)


def lammps_time(
    path: Path, model: Model, atoms: Atoms, kelvin: float, tethered: bool
) -> tuple[float, int]:
    """µs per atom-step on one core, and the number of atoms. Tethers keep molecules apart."""
    build_plugin()
    OUTPUT.mkdir(exist_ok=True)
    atoms = atoms.repeat(round((ATOMS / len(atoms)) ** (1 / 3)))
    pair = mbsg(path, " ".join(model.basis.symbols))
    warm_up = f"""
        timestep {0.0005 if "H" in atoms.symbols else 0.001}
        velocity all create {2 * kelvin} 1
        {"fix apart all spring/self 0.5" if tethered else ""}
        fix warm all nve
        run 100 post no
        unfix warm
    """
    setup = structure_commands(atoms, model.basis.symbols)[0]
    return step_time(setup + pair + warm_up, ""), len(atoms)


def _specimen(name: str, model: Model) -> Atoms:
    if (crystal := MATERIALS[name].crystal) == LIQUID:
        return read_material(name)[1][0].to_atoms()
    if crystal == MOLECULE:
        return molecule("CH3CH2OH")
    return build_crystal(crystal, model.basis.symbols)


def _speed(path: Path, model: Model, name: str, validation: Validation) -> str:
    material, atoms = MATERIALS[name], _specimen(name, model)
    what = {MOLECULE: "separate molecules", LIQUID: "the liquid"}.get(
        material.crystal, "the crystal"
    )
    if material.crystal == MOLECULE:
        atoms.center(model.basis.cutoff)
        atoms.pbc = True
    elif material.crystal != LIQUID:
        scale = validation.found.values["volume"] * len(atoms) / atoms.get_volume()
        atoms.set_cell(atoms.cell * scale ** (1 / 3), scale_atoms=True)
    kelvin = 300 if material.crystal == LIQUID else material.hot / 3
    micros, count = lammps_time(path, model, atoms, kelvin, material.crystal == MOLECULE)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{micros:.2f} µs per atom-step in LAMMPS: {count} atoms of {what} near {kelvin:.0f} K, "
        f"on one core{f' ({cpu[1]})' if cpu else ''}."
    )


def write_card(name: str, folder: Path) -> Path:
    material, path = MATERIALS[name], folder / f"{name}.mbsg"
    model, reference = load_model(path), reference_file(name)
    is_crystal = material.crystal not in (MOLECULE, LIQUID)
    validation = validate(
        model,
        None if is_crystal else _specimen(name, model),
        material.crystal if is_crystal else None,
        reference if reference.exists() else None,
        temperature=material.hot,
        fixed_cell=material.crystal == LIQUID,
    )
    facts, values, record = summary(model), validation.found.values, model.record
    errors = error_table("test", record["errors"]["test"])
    totals = [
        [f"all, {own}", *error_table(own, record["errors"][own]).rows[-1][1:]]
        for own in ("training", "cross-validation")
    ]
    properties = validation.table()
    listed = [row[:-1] for row in properties.rows if not row[0].startswith(UNLISTED)]
    held_out = "" if "{}" in material.data else " (one in five, held out at random)"
    source = validation.reference.source
    unseen = ", ".join(pair for pair, distance in record["shortest"].items() if distance is None)
    picoseconds = np.max(validation.found.curves["hot run"].x)

    blocks = [
        f"# {name}",
        f"Functions: {facts['functions']}. Cutoffs: {facts['cutoffs']}.",
        _speed(path, model, name, validation),
        "## Data",
        f"{material.credit}; {material.theory}. From {material.origin}. "
        f"{record['data']['frames']} frames for training, and "
        f"{record['errors']['test'][ALL]['frames']} for the test{held_out}.",
        f"## {errors.title}",
        markdown(errors._replace(rows=[*errors.rows, *totals])),
        f"## Properties of {validation.specimen}",
        markdown(Table("", properties.header[:-1], listed)),
        "[Validation](../docs/validation.md) defines them."
        + (
            " The reference is [fitted to the data's stresses](README.md#reference-values)."
            * bool(source)
        ),
        "## Range of validity",
        f"- The data covers {material.covers}.",
        f"- It lacks {material.lacks}. Values for these are extrapolations.",
        *(
            f"- {line[0].upper()}{line[1:]}."
            for line in validation.verdict.lines()
            if "DFT" in line or "not trust" in line
        ),
        f"- The repulsive core takes over below {facts['core below']}.",
        *[f"- The data has no close {unseen} pair, so such a bond's energy is arbitrary."]
        * bool(unseen),
        f"- One-body energies: {facts['one-body']}.",
        f"- Stability checks, with random relaxations and {picoseconds:.1f} ps at "
        f"{material.hot:.0f} K (closest approach "
        f"{values['md_shortest']:.2f} Å): {'; '.join(validation.warnings) or 'no warnings'}.",
        "## Refit",
        f"```sh\npython potentials/refit.py {name}\n```",
    ]
    text = "\n\n".join(block if "\n" in block else _wrapped(block) for block in blocks)
    card = path.with_suffix(".md")
    card.write_text(re.sub(r"(?<=\.)\n\n- ", "\n- ", text) + "\n", encoding="utf-8")
    return card


def _wrapped(block: str) -> str:
    indent = "  " * block.startswith("- ")
    return textwrap.fill(block, 100, subsequent_indent=indent, break_on_hyphens=False)
