"""Refit shipped potentials, and write their cards.

    python potentials/refit.py Mo Si [--keep-basis] [--cards-only]

It runs in a checkout, with the data in ../shared/data.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cards import write_card
from materials import FOLDER, MATERIALS, read_material

from mbpot import train
from mbpot.cli.display import print_model, progress_bar
from mbpot.data.convert import write_frames


def refit(name: str, folder: Path, keep_basis: bool = False) -> None:
    with tempfile.TemporaryDirectory() as scratch, progress_bar() as progress:
        training, test = Path(scratch, "train.extxyz"), Path(scratch, "test.extxyz")
        for frames, path in zip(read_material(name), (training, test), strict=True):
            write_frames(frames, path)
        start = time.perf_counter()
        output, basis = folder / f"{name}.mbsg", name if keep_basis else None
        settings = MATERIALS[name].settings
        done = train(
            [training], output, [test], settings, basis_from=basis, progress=progress, report=False
        )
    print_model(done.model)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB
    print(f"\n{name}: {time.perf_counter() - start:.0f} s, {peak:.2f} GiB at the peak", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", choices=MATERIALS)
    parser.add_argument("--cards-only", action="store_true", help="keep the models as they are")
    parser.add_argument("--keep-basis", action="store_true", help="fit only the coefficients")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="of the models and cards")
    arguments = parser.parse_args()
    for name in arguments.names:
        # A process for each step, so that each fit has a peak memory of its own.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            if not arguments.cards_only:
                pool.submit(refit, name, arguments.folder, arguments.keep_basis).result()
            print("wrote", pool.submit(write_card, name, arguments.folder).result(), flush=True)


if __name__ == "__main__":
    main()
