"""Each way in which LAMMPS drops neighbours gives the model's numbers, or an error."""

import numpy as np
import pytest
from ase.build import bulk
from session import SAVE, session_fixture, show  # noqa: F401
from specimens import assert_close, evaluated

from mbpot import InputError
from mbpot.plugin.driver import structure_commands

TYPES = ["Mo", "Si"]
ATOMS = bulk("Mo", cubic=True).repeat(2)
ATOMS.rattle(0.1, seed=0)
ATOMS.symbols[8:] = "Si"
MBSG = "pair_style mbsg\npair_coeff * * MODEL Mo Si\n"
HYBRID = "pair_style hybrid mbsg zero 3\npair_coeff * * zero\npair_coeff * * mbsg MODEL Mo "
BOND = "create_bonds single/bond 1 1 2\n"
EVERYONE, MO, SI = slice(None), slice(8), slice(8, None)


@pytest.fixture
def run(session, specimen):
    def energy_and_forces(commands, style="bond"):
        setup = structure_commands(ATOMS, TYPES)[0].replace(
            "create_box 2 box",
            "create_box 2 box bond/types 1 extra/bond/per/atom 4 extra/special/per/atom 30",
        )
        text = f"""atom_style {style}
            {setup}
            bond_style zero
            bond_coeff 1
            group mo type 1
            set type 1 mol 1
            set type 2 mol 2
            {commands.replace("MODEL", str(specimen[1]))}
            run 0
            {show("pe")}{SAVE}"""
        return session.script(text)[0, 0], session.saved(TYPES)[1]

    return energy_and_forces


@pytest.mark.parametrize(
    ("commands", "systems"),
    [
        (MBSG, [EVERYONE]),
        (MBSG + BOND + "special_bonds lj/coul 1 1 1", [EVERYONE]),
        (MBSG + BOND + "special_bonds lj/coul 1e-100 0 0.5", [EVERYONE]),
        (MBSG + BOND + "special_bonds lj 0 0 0 coul 1 1 1", [EVERYONE]),
        (HYBRID + "NULL\ncreate_bonds single/bond 1 9 10\ncreate_bonds single/bond 1 8 9", [MO]),
        (HYBRID + "Si\npair_coeff 1 2 zero", [MO, SI]),
        (HYBRID + "Si\npair_coeff * 2 zero\npair_coeff 1 2 zero", [MO]),
        (MBSG + "neigh_modify exclude type 1 2", [MO, SI]),
        (MBSG + "neigh_modify exclude molecule/inter all", [MO, SI]),
        (MBSG + "atom_modify first mo\nneigh_modify include mo", [MO]),
    ],
)
def test_whole_systems_have_the_models_energy(specimen, run, commands, systems):
    energy, forces = run(commands)
    expected, total = np.zeros_like(forces), 0
    for part in systems:
        atoms = evaluated(specimen[0], ATOMS[part])
        expected[part], total = atoms.get_forces(), total + atoms.get_potential_energy()
    assert_close(energy, total)
    assert_close(forces, expected)


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        (MBSG + BOND, "special_bonds hides the bonded atoms [12] and [12]"),
        (HYBRID + "NULL\n" + BOND, "special_bonds hides"),
        (  # 1-3 neighbours, through a NULL atom and with no angle
            HYBRID + "NULL\ncreate_bonds single/bond 1 8 9\ncreate_bonds single/bond 1 9 7",
            "bonded atoms [78] and [78]",
        ),
        (MBSG + "fix 1 all bond/create 2 1 1 2.8 1 iparam 1 1 jparam 1 1\nrun 3", "bonded atoms"),
        (MBSG + "neigh_modify exclude group mo mo", "neigh_modify exclude"),
        (MBSG + "neigh_modify exclude type 1 1", "neigh_modify exclude"),
        (MBSG + "neigh_modify exclude molecule/intra all", "neigh_modify exclude"),
        (HYBRID + "Si\npair_coeff 2 2 zero", "later pair_coeff"),
    ],
)
def test_gaps_in_an_environment_are_refused(run, commands, message):
    with pytest.raises(InputError, match=f"ERROR[^\n]*mbsg: [^\n]*{message}"):
        run(commands)
