"""A folder of inputs for each open request, and one SLURM array script that runs them."""

import shlex
from collections.abc import Callable
from pathlib import Path

from ase import Atoms

from mbpot.active.folder import Folder
from mbpot.active.jobs.cp2k import Cp2k
from mbpot.active.jobs.espresso import Espresso
from mbpot.active.jobs.template import Template, require_periodic
from mbpot.active.jobs.vasp import Vasp
from mbpot.active.settings import Jobs
from mbpot.errors import InputError
from mbpot.files import write_atomically

CODES: dict[str, Callable[[Path], Template]] = {"vasp": Vasp, "espresso": Espresso, "cp2k": Cp2k}
SCRIPT = """\
#!/bin/bash
#SBATCH --job-name=mbpot
#SBATCH --array=0-{last}
{options}
# With sbatch, each task runs one job. With bash alone, they run one after another.
jobs=({names})
[[ -z $SLURM_ARRAY_TASK_ID ]] || jobs=("${{jobs[SLURM_ARRAY_TASK_ID]}}")
status=0
for job in "${{jobs[@]}}"; do
    (cd {folder}/"$job" && bash -c {command}) || status=1
done
exit $status
"""


def template_of(jobs: Jobs, starts: list[Atoms]) -> Template:
    """Tried on the starts, so that most faults show before any work is done."""
    template = CODES[jobs.code](jobs.template)
    for start in starts:
        require_periodic(start)
        template.files(start, start)
    return template


def write_jobs(run: Folder, jobs: Jobs, template: Template, start: Atoms) -> Path:
    """Returns the script. Inputs are written anew each time, so a mended template takes effect."""
    pending = run.pending()
    for number in pending:
        files, folder = template.files(run.structure(number), start), run.job(number)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
        for name, text in files.items():
            write_atomically(folder / name, text)
    options = (option.partition("=") for option in jobs.sbatch)
    script = SCRIPT.format(
        last=len(pending) - 1,
        options="".join(
            f'#SBATCH {key}="{value}"\n' if equals else f"#SBATCH {key}\n"
            for key, equals, value in options
        ),
        names=" ".join(run.job(number).name for number in pending),
        folder=shlex.quote(str(folder.parent)),
        command=shlex.quote(jobs.command or template.command),
    )
    write_atomically(path := folder.parent / "submit.sh", script)
    return path
