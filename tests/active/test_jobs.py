"""Inputs for DFT codes from templates, read back by ASE, and the script that runs them."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.cp2k import parse_input
from ase.io.espresso import read_fortran_namelist
from short import ROOT

from mbpot import InputError, Jobs, Learning, learn
from mbpot.active.settings import read_learning

PW = """&CONTROL
  calculation = "vc-relax", pseudo_dir = "./pseudo", outdir = '/shared/scratch'
/
&SYSTEM ibrav = 1, celldm(1) = 7.9, nat = 8, ntyp = 3, ecutwfc = 4.0d1 nspin = 2  ! not nspin = 1
  starting_magnetization(2) = -0.5, Starting_Magnetization(3) = 0.5
/
&IONS
/
ATOMIC_SPECIES
O 16 O.upf
Ni1 58.7 Ni.upf
Ni2 58.7 Ni.upf
ATOMIC_POSITIONS {crystal}
O 0 0 0
K_POINTS {automatic}
6 6 6 1 1 1
HUBBARD {atomic}
U Ni1-3d 6.0
"""
CP2K = """&GLOBAL
  RUN_TYPE MD
&END GLOBAL
&MOTION
&END MOTION
&FORCE_EVAL
  &DFT
    BASIS_SET_FILE_NAME my basis
    POTENTIAL_FILE_NAME GTH_POTENTIALS
    &KPOINTS
      scheme monkhorst-pack 6 6 6  # for the small cell
    &END
  &END DFT
  &SUBSYS
    &CELL
      ABC 4.2 4.2 4.2
    &END CELL
    &TOPOLOGY
      COORD_FILE_NAME old.xyz
    &END TOPOLOGY
    &KIND Ni
    &END KIND
    &KIND O
    &END KIND
  &END SUBSYS
&END FORCE_EVAL
"""
POTCAR = "".join(f" TITEL  = PAW_PBE {s} 06Sep2000\n End of Dataset\n" for s in ("O", "Ni_pv"))
VASP = {
    "INCAR": "encut = 500; NSW = 99 ! a relaxation\nLDAUU = 0 6\nMAGMOM = 8*1\n",
    "KPOINTS": "mesh\n0\nGamma\n6 6 6\n",
    "POTCAR": POTCAR,
}


def oxide(moments=(2, 0, 2, 0, -2, 0, -2, 0)):
    atoms = bulk("NiO", "rocksalt", a=4.2, cubic=True)
    atoms.set_initial_magnetic_moments(moments)
    return atoms


def jobs_for(folder, code, files, start, **options):
    """Each request with its job's folder."""
    for name, text in files.items():
        (folder / name).write_text(text)
    jobs = Jobs(code, folder if code == "vasp" else folder / next(iter(files)), **options)
    requests = learn(start, folder / "a run", Learning(jobs=jobs)).requests
    return [(ase.io.read(path), folder / "a run" / "jobs" / path.stem) for path in requests]


def assert_same_geometry(written, asked):
    assert (written.numbers == asked.numbers).all()
    assert written.cell.array == pytest.approx(asked.cell.array, abs=1e-7)
    assert written.positions == pytest.approx(asked.positions, abs=1e-7)


def test_espresso_keeps_species_and_their_terms(tmp_path):
    jobs = jobs_for(tmp_path, "espresso", {"pw.in": PW}, oxide())
    for asked, job in jobs:
        written = ase.io.read(job / "pw.in", format="espresso-in")
        assert_same_geometry(written, asked)
        labels = [line.split()[0] for line in (job / "pw.in").read_text().splitlines()]
        species = [{0: "O", -2: "Ni1", 2: "Ni2"}[atom.magmom] for atom in asked]
        assert labels[-len(asked) :] == species
    with (jobs[0][1] / "pw.in").open() as stream:
        namelists, cards = read_fortran_namelist(stream)
    assert dict(namelists["control"]) == {
        **{"calculation": "scf", "tprnfor": True, "tstress": True, "outdir": "scratch"},
        "pseudo_dir": str(tmp_path / "pseudo"),
    }
    assert namelists["system"]["ecutwfc"] == 40 and namelists["system"]["nspin"] == 2
    assert {"3 3 3 1 1 1", "U Ni1-3d 6.0"} <= set(cards)


def test_vasp_gets_atoms_and_moments_in_the_order_of_potcar(tmp_path):
    jobs = jobs_for(tmp_path, "vasp", VASP, [oxide(), bulk("Ni", cubic=True)])
    for asked, job in jobs:
        asked = asked[np.argsort(asked.numbers, kind="stable")]
        assert_same_geometry(ase.io.read(job / "POSCAR"), asked)
        tags = dict(line.split(" = ") for line in (job / "INCAR").read_text().splitlines())
        moments = list(map(float, tags["MAGMOM"].split()))
        assert moments == asked.get_initial_magnetic_moments().tolist()
        assert (tags["ENCUT"], tags["NSW"], tags["ISPIN"]) == ("500", "0", "2")
        is_oxide = "O" in asked.symbols
        assert tags["LDAUU"] == ("0 6" if is_oxide else "6")
        assert (job / "POTCAR").read_text().count("TITEL") == 1 + is_oxide
    assert (jobs[0][1] / "KPOINTS").read_text() == "mesh\n0\nGamma\n3 3 3\n"


def test_cp2k_gets_a_single_point(tmp_path):
    (asked, job), *_ = jobs_for(tmp_path, "cp2k", {"a.inp": CP2K, "my basis": ""}, oxide(None))
    text = (job / "cp2k.inp").read_text()
    system = parse_input(text).get_subsection("FORCE_EVAL/SUBSYS")
    for name, rows in (("CELL", asked.cell.array), ("COORD", asked.positions)):
        written = [line.split()[1:] for line in system.get_subsection(name).keywords]
        assert np.array(written, float) == pytest.approx(rows, abs=1e-7)
    for line in ("ENERGY_FORCE", "&FORCES ON", "pack 3 3 3", f'"{tmp_path / "my basis"}"'):
        assert line in text
    assert "MOTION" not in text and "old.xyz" not in text


def test_the_script_runs_its_task_and_the_loop_reads_the_result(tmp_path):
    code = (
        "from ase.io import read; from ase.calculators.emt import EMT\n"
        "a = read('pw.in', format='espresso-in'); a.calc = EMT(); a.get_forces(); a.write('o.xyz')"
    )
    options = {
        "command": shlex.join([sys.executable, "-c", code]),
        "sbatch": ("--comment=it's $(mine)", "--exclusive"),
    }
    jobs = jobs_for(tmp_path, "espresso", {"pw.in": PW}, oxide(), **options)
    script = tmp_path / "a run" / "jobs" / "submit.sh"
    assert f'--array=0-{len(jobs) - 1}\n#SBATCH --comment="it\'s $(mine)"\n' in script.read_text()
    subprocess.run(["bash", script], env=os.environ | {"SLURM_ARRAY_TASK_ID": "2"}, check=True)
    left = jobs_for(tmp_path, "espresso", {"pw.in": PW}, oxide(), **options)
    assert [job for _, job in left] == [job for _, job in jobs[:2] + jobs[3:]]
    assert "00003" not in script.read_text()


@pytest.mark.parametrize(
    ("code", "files", "complaint"),
    [
        ("espresso", {"pw.in": "nothing"}, "no input of pw.x"),
        ("espresso", {"pw.in": PW.replace("O 16 O.upf\n", "")}, "lacks O"),
        ("espresso", {"pw.in": PW.replace("-0.5", "0.5")}, "each sign"),
        ("espresso", {"pw.in": PW.replace("{automatic}", "tpiba")}, "automatic or gamma"),
        ("espresso", {"pw.in": PW.replace("6 6 6", "6 x")}, "three counts"),
        ("espresso", {"pw.in": PW.replace("nat = 8", "nbnd = 40")}, "sets nbnd"),
        ("vasp", {"INCAR": ""}, "cannot read the template"),
        ("vasp", VASP | {"POTCAR": POTCAR[:-20]}, "lacks Ni"),
        ("vasp", VASP | {"INCAR": "NELECT = 64"}, "sets NELECT"),
        ("vasp", VASP | {"KPOINTS": "path\n10\nLine"}, "must be a Gamma"),
        ("cp2k", {"a.inp": "@INCLUDE more\n" + CP2K}, "directives"),
        ("cp2k", {"a.inp": CP2K + "&END"}, "an &END for each"),
        ("cp2k", {"a.inp": CP2K}, "opposed moments"),
    ],
)
def test_a_template_that_cannot_serve_is_refused(tmp_path, code, files, complaint):
    with pytest.raises(InputError, match=complaint):
        jobs_for(tmp_path, code, files, oxide())


def test_an_option_cannot_add_a_line_to_the_script(tmp_path):
    learning = read_learning(ROOT / "examples" / "learn" / "aluminium.toml")
    assert len(learn(bulk("Al", cubic=True), tmp_path, learning).requests) == 8
    broken = replace(learning, jobs=replace(learning.jobs, sbatch=("--time=1\necho",)))
    with pytest.raises(InputError, match="sbatch"):
        learn(bulk("Al", cubic=True), tmp_path, broken)
