"""What must hold for the output of every DFT code, and the traps of each."""

import json
import re
import tracemalloc
from compression import zstd
from dataclasses import replace

import code_samples as codes
import numpy as np
import pytest
from ase.units import Bohr, Hartree
from code_samples import MOLECULAR, WRITERS, made_up_steps, table
from data_samples import assert_same, saved

from mbpot.data.options import ReadOptions
from mbpot.data.read import iter_frames, read_frames
from mbpot.errors import InputError

WATER = made_up_steps([8, 1, 1], 3, seed=1)
CARBIDE = made_up_steps([22, 6, 6, 22], 2, seed=2)

every_code = pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)


def assert_steps(frames, steps, write=None):
    assert len(frames) == len(steps)
    for frame, step in zip(frames, steps, strict=True):
        if write in MOLECULAR:
            step = replace(step, cell=np.zeros((3, 3)), pbc=np.zeros(3, bool), stress=None)
        assert_same(frame, step, tolerance=1e-6)


def read(folder, text, name="run.out", **options):
    """The frames, and what was said."""
    lines = []
    frames = read_frames([saved(folder, text, name)], ReadOptions(**options), lines.append)
    return frames, "\n".join(lines)


@every_code
def test_every_job_and_step_has_its_own_atoms_and_labels(tmp_path, write):
    frames, said = read(tmp_path, write(WATER) + write(CARBIDE))
    assert_steps(frames, WATER + CARBIDE, write)
    assert "left out" not in said


@every_code
def test_line_ends_blank_lines_and_compression_change_nothing(tmp_path, write):
    text = "\ufeff\r\n" + write(WATER).replace("\n", " \r\n\r\n").rstrip()
    (tmp_path / "run.zst").write_bytes(zstd.compress(text.encode()))
    assert_steps(read_frames([tmp_path / "run.zst"]), WATER, write)


@every_code
def test_an_unconverged_step_is_listed_or_kept_on_request(tmp_path, write):
    frames, said = read(tmp_path, write(WATER, failed=[1]))
    assert_steps(frames, WATER[::2], write)
    assert re.search(r"not converge \(--keep-unconverged.*run\.out, frame 2$", said)
    assert_steps(read(tmp_path, write(WATER, failed=[1]), keep_unconverged=True)[0], WATER, write)
    with pytest.raises(InputError, match=r"did not converge.*frames 1-3"):
        read(tmp_path, write(WATER, failed=[0, 1, 2]))


@every_code
@pytest.mark.parametrize("next_job", [[], CARBIDE], ids=["alone", "restarted"])
def test_a_run_killed_anywhere_gives_its_finished_steps(tmp_path, write, next_job):
    text, counts = write(WATER), set()
    for end in range(len(write(WATER[:1])) + 60, len(text), 23):
        killed = text[:end] + (write(next_job) if next_job else "")
        frames = list(
            iter_frames([saved(tmp_path, killed, "run.out")], ReadOptions(keep_unconverged=True))
        )
        count = len(frames) - len(next_job)
        steps = WATER[:count] + next_job
        if frames[count - 1].stress is None:  # killed between the forces and the stress
            steps[count - 1] = replace(steps[count - 1], stress=None)
        assert_steps(frames, steps, write)
        counts.add(count)
    assert counts == {1, 2, 3}


@every_code
def test_a_table_with_a_row_missing_is_no_label(tmp_path, write):
    marked = replace(WATER[1], forces=np.vstack([WATER[1].forces[:2], np.zeros(3)]))
    text = write([WATER[0], marked, WATER[2]])
    damaged = re.sub(r"(?m)^.*( {3,}-?0\.0{9}){3}(?!\d).*\n", "", text)
    assert damaged.count("\n") == text.count("\n") - 1
    frames, said = read(tmp_path, damaged)
    assert_steps(frames, WATER[::2], write)
    assert "cut off" in said


def test_a_long_outcar_takes_no_more_memory_than_a_short_one(tmp_path):
    peaks = []
    for lines in (2_000, 60_000):
        text = codes.outcar(WATER).replace(
            "  in kB", "   1   -5.1234   2.00000\n" * lines + "in kB"
        )
        path = saved(tmp_path, text, "OUTCAR")
        tracemalloc.start()
        assert len(list(iter_frames([path]))) == 3
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 100_000


def test_outcar_columns_that_touch(tmp_path):
    step = replace(
        WATER[0], cell=WATER[0].cell + np.diag([0, 100, 100]), stress=np.arange(1.0, 7.0) * 10
    )
    assert_steps(read(tmp_path, codes.outcar([step]))[0], [step])


def test_outcar_steps_without_positions_or_by_the_force_field(tmp_path):
    first, second, third = re.split(r"(?=-{6} Iteration\s+[23]\(   1)", codes.outcar(WATER))
    unprinted = re.sub(r"(?s) POSITION.*(?=  FREE)", "", second)
    predicted = second[second.index("  in kB") :].replace("FREE", "ML FREE")
    predicted = predicted.replace("energy   TOTEN", "energy ML TOTEN")
    for middle, cause in [(unprinted, "not printed"), (predicted * 2, "force field")]:
        frames, said = read(tmp_path, first + middle + third)
        assert_steps(frames, WATER[::2])
        assert cause in said


def test_vasp_can_give_the_energy_at_zero_smearing(tmp_path):
    frames, _ = read(tmp_path, codes.outcar(WATER), energy_key="energy")
    assert frames[0].energy == pytest.approx(WATER[0].energy + 0.5)


def test_vasprun_steps_by_the_force_field(tmp_path):
    start, second, third = codes.vasprun(WATER).rsplit("<calculation>", 2)
    predicted = second[second.index("<structure>") :].replace("</calculation>", "")
    frames, said = read(tmp_path, f"{start}{predicted}<calculation>{third}")
    assert_steps(frames, WATER[::2])
    assert "force field" in said


def test_a_vasp_folder_is_read_once_and_quietly(tmp_path):
    for name in ("INCAR", "KPOINTS", "POSCAR", "XDATCAR", "WAVECAR", "slurm-12.out"):
        saved(tmp_path, "half a\n", name)
    saved(tmp_path, "", "CONTCAR")
    saved(tmp_path, codes.outcar(CARBIDE), "OUTCAR.before")
    saved(tmp_path, codes.outcar(WATER), "OUTCAR")
    for xml in (codes.vasprun(WATER), codes.vasprun(WATER[:1])[:-20]):
        saved(tmp_path, xml, "vasprun.xml")
        lines = []
        frames = sorted(read_frames([tmp_path], say=lines.append), key=len)
        assert_steps(frames, WATER + CARBIDE)
        assert len(lines) == 1


def test_espresso_elements_come_from_the_pseudopotentials(tmp_path):
    species = " atomic species   valence    mass     pseudopotential\n  Os  6.00  16.0  O ( 1.00)\n"
    text = codes.espresso(WATER).replace("O1", "Os").replace("     site n.", species + " site n.")
    assert_steps(read(tmp_path, text)[0], WATER)


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (codes.castep, "     0.000000000", " 0.00000(cons'd)"),
        (codes.aims, "  Input geometry", "  constrain_relaxation .true.\n  Input geometry"),
    ],
)
def test_zeros_on_a_fixed_atom_are_no_forces(tmp_path, write, old, new):
    step = replace(WATER[0], forces=np.array([[0.0, 0, 0], [1, 2, 3], [-1, -2, -3]]))
    assert_steps(read(tmp_path, write([step]))[0], [step])  # symmetry makes true zeros
    frames, said = read(tmp_path, write([step]).replace(old, new))
    assert_steps(frames, [replace(step, forces=None)])
    assert "fixed atoms" in said


def test_castep_energies_of_unprinted_structures_are_left_out(tmp_path):
    text = codes.castep(WATER[:1]).replace("Total time", "Final energy = -9.0 eV\nTotal time")
    assert_steps(read(tmp_path, text)[0], WATER[:1])


def test_gaussian_forces_need_the_axes_of_the_input(tmp_path):
    frames, said = read(tmp_path, codes.gaussian(WATER[:2], input_orientation=False))
    rotated = replace(WATER[1], positions=WATER[1].positions[:, [1, 2, 0]], forces=None)
    assert_steps(frames, [WATER[0], rotated], codes.gaussian)
    assert "PrintInputOrient" in said


def test_abinit_data_sets_have_their_own_atoms(tmp_path):
    step, text = WATER[0], codes.abinit(WATER[:1]).replace("   znucl", "   typat2  1 1 2\n   znucl")
    single = text[text.index("== DATASET") : text.index(" Cartesian coordinates (xcart)")]
    single += " cartesian coordinates (angstrom) at end:\n" + table(" {n} {v}", step.positions)
    single += " cartesian forces (hartree/bohr) at end:\n"
    single += table(" {n} {v}", step.forces * Bohr / Hartree)
    frames, _ = read(
        tmp_path, text.replace("== END", single.replace("SET  1", "SET  2") + "== END")
    )
    assert_steps(frames, [step, replace(step, numbers=np.array([1, 1, 8]))])


@pytest.mark.parametrize("first", [0, 1])
def test_abacus_dynamics_takes_positions_from_its_dump(tmp_path, first):
    dump = ""
    for index, s in list(enumerate(WATER))[::2]:
        dump += f"MDSTEP:  {index}\nLATTICE_CONSTANT: 2.0 Angstrom\nLATTICE_VECTORS\n"
        dump += table("{v}", s.cell / 2) + "INDEX  LABEL  POSITION (Angstrom)\n"
        dump += table(" {n}  {el} {v}", s.positions, s)
    saved(tmp_path, dump, "MD_dump")
    frames, _ = read(tmp_path, codes.abacus(WATER, dynamics_from=first), "running_md.log")
    assert_steps(frames, WATER[::2])


def test_cp2k_energies_of_a_numerical_stress_are_no_steps(tmp_path):
    strained = " *** NUMERICAL STRESS ***\n ENERGY| Total FORCE_EVAL ( QS ) energy [a.u.]: -9.0\n"
    strained += " *** NUMERICAL STRESS END ***\n"
    text = codes.cp2k(WATER).replace(" ENERGY|", strained + " ENERGY|")
    assert_steps(read(tmp_path, text)[0], WATER)


def cp2k_files(folder, steps):
    for kind, factor in [("pos", 1), ("frc", Bohr / Hartree), ("vel", 1e-3)]:
        text = ""
        for index, s in enumerate(steps):
            text += f"  {len(s)}\n i = {index}, time = 0.5, E = {s.energy / Hartree:.10f}\n"
            text += table(" {el} {v}", factor * (s.positions if kind == "pos" else s.forces), s)
        saved(folder, text, f"ice-{kind}-1.xyz")


def test_a_cp2k_trajectory_is_joined_by_step(tmp_path):
    cp2k_files(tmp_path, WATER)
    with pytest.raises(InputError, match=r"CP2K trajectory does not hold its cell"):
        read_frames([tmp_path])
    cells = "".join(table(f" {k}  0.5 {{v}} 1.0", [s.cell.ravel()]) for k, s in enumerate(WATER))
    saved(tmp_path, "# Step Time\n" + cells, "ice-1.cell")
    steps = [replace(step, stress=None) for step in WATER]
    for paths in ([tmp_path], sorted(tmp_path.glob("*.xyz"))):
        assert_steps(read_frames(paths), steps)
    forces = tmp_path / "ice-frc-1.xyz"
    forces.write_text("".join(forces.read_text().splitlines(keepends=True)[5:])[:-4])
    assert_steps(read_frames([tmp_path]), [replace(steps[0], forces=None), steps[1]])


def test_a_cp2k_log_lends_its_trajectory_cell_stress_and_convergence(tmp_path):
    steps = [replace(step, cell=WATER[0].cell) for step in WATER]
    cp2k_files(tmp_path, steps)
    log = codes.cp2k(steps, failed=[1], run_type="MD")
    assert_steps(read(tmp_path, log)[0], steps[::2])
    assert_steps(read_frames([tmp_path]), steps[::2])
    with pytest.raises(InputError, match="does not hold its cell"):
        read(tmp_path, log.replace(" CELL| Vol", " MD| Ensemble type  NPT_I\n CELL| Vol"))


def pymatgen_structure(step):
    sites = zip("OHH", codes.fractions(step).tolist(), strict=True)
    return {
        "@module": "this",  # prints when imported
        "lattice": {"matrix": step.cell.tolist()},
        "sites": [{"species": [{"element": el, "occu": 1}], "abc": abc} for el, abc in sites],
    }


def test_pymatgen_entries(tmp_path, capsys):
    entries = [
        {
            "structure": pymatgen_structure(s),
            "group": "ice",
            "outputs": {"energy": s.energy, "forces": s.forces.tolist(), "virial_stress": [1] * 6},
        }
        for s in WATER
    ]
    for text in (json.dumps(entries, indent=1), "\n".join(map(json.dumps, entries))):
        frames, said = read(tmp_path, text, "set.json")
        assert_steps(frames, [replace(step, stress=None) for step in WATER])
        assert frames[0].group == "ice"
        assert "stress left out" in said
    assert not capsys.readouterr().out
    with pytest.raises(InputError, match="partly occupied"):
        read(tmp_path, text.replace('"occu": 1', '"occu": 0.5'), "set.json")


def test_pymatgen_ionic_steps(tmp_path):
    steps = [
        {
            "structure": pymatgen_structure(s),
            "e_fr_energy": s.energy + 30 * codes.KBAR * s.volume,
            "forces": s.forces.tolist(),
            "stress": (-codes.tensor(s) / codes.KBAR).tolist(),
            "electronic_steps": [{"e_fr_energy": -1.0 - n} for n in range(2 + k % 2)],
        }
        for k, s in enumerate(WATER)
    ]
    run = {"input": {"incar": {"PSTRESS": 30, "NELM": 3}}, "output": {"ionic_steps": steps}}
    assert_steps(read(tmp_path, json.dumps(run), "run.json")[0], WATER[::2])
