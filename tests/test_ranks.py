"""Telling one parallel run from many copies, by what each launcher puts in the environment."""

import os
import subprocess
import sys

import pytest

from mbpot import InputError, Learning, Stage, learn
from mbpot.plugin.build import program
from mbpot.plugin.driver import run_lammps

SRUN = {"SLURM_NTASKS": "4", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
COPIES = {
    "srun --mpi=none": SRUN,
    "srun below a shell of one task": SRUN | {"OMPI_COMM_WORLD_SIZE": "1"},
    "the mpirun of another MPI": {"OMPI_COMM_WORLD_SIZE": "2"},
}
ALONE = {
    "a batch script": {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"},
    "a task farm": SRUN | {"MBPOT_INDEPENDENT_TASKS": "1"},
}
EMPTY_BOX = """units metal
    region box block 0 9 0 9 0 9
    create_box 1 box
    mass 1 95.95
    pair_style mbsg
    pair_coeff * * {} Mo
    run 0"""
WORLD = [sys.executable, "-c", "from mbpot import ranks; print(ranks.world())"]


def started(command, variables=None):
    environment = os.environ | (variables or {})
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("launch", COPIES | ALONE)
def test_copies_are_refused(launch, lmp, specimen, tmp_path):
    variables = (COPIES | ALONE)[launch]
    script = EMPTY_BOX.format(specimen[1])
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), *lmp]
    trainer = started(WORLD, variables)
    if launch in ALONE:
        assert trainer.stdout == "None\n"
        run_lammps(script, tmp_path, lmp=command)
    else:
        assert "MPI has not joined them" in trainer.stderr
        with pytest.raises(InputError, match="MPI has not joined them"):
            run_lammps(script, tmp_path, lmp=command)


@pytest.mark.parametrize("variables", [{"PMIX_RANK": "0"}, {"PMIX_RANK": "3"}, SRUN])
def test_launchers_that_state_no_mpi_size_still_share_the_work(variables):
    """MPICH's own launcher stands in for PMIx: its size is hidden once MPI has started."""
    script = f"""
import os, numpy
from mpi4py import MPI
from mbpot import ranks
del os.environ["PMI_SIZE"]
os.environ.update({variables})
ranks.add_up(total := numpy.array([sum(ranks.my_share(range(10)))], float))
if ranks.is_first():
    print(total[0], ranks.world().size)
"""
    assert (
        started([program("mpiexec"), "-n", "2", sys.executable, "-c", script]).stdout == "45.0 2\n"
    )


def test_each_rank_may_have_a_lammps_of_its_own(plugin, specimen):
    script = f"""
from lammps import lammps
from mpi4py import MPI
alone = lammps(comm=MPI.COMM_SELF, cmdargs=["-screen", "none", "-log", "none"])
alone.commands_string({EMPTY_BOX.format(specimen[1])!r})
"""
    done = started([program("mpiexec"), "-n", "2", sys.executable, "-c", script])
    assert done.returncode == 0, done.stderr


def test_ranks_with_different_jobs_are_refused():
    done = started([program("mpiexec"), "-n", "1", *WORLD, "a", ":", "-n", "1", *WORLD, "b"])
    assert "different arguments" in done.stderr


def test_an_error_on_one_rank_ends_them_all():
    script = """
from mbpot import ranks
from mbpot.cli.app import new_app, run
app = new_app()
app.command("fit")(lambda: bytearray(1 << 60) if ranks.is_first() else ranks.agreed(0))
run(app, [])
"""
    done = started([program("mpiexec"), "-n", "2", sys.executable, "-c", script])
    assert done.returncode and "out of memory" in done.stderr


def test_the_learning_loop_is_one_process(tmp_path, monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "4")
    with pytest.raises(InputError, match="runs as one process"):
        learn("start.xyz", tmp_path, Learning((Stage(1, 300),)))
