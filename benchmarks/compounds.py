"""Alloys and compounds beside their published potentials: errors, and speed in one run.

    python benchmarks/compounds.py fit [--max-cost COST] [NAME...]
    python benchmarks/compounds.py time --conda-lmp PATH [NAME...]

A model matches a peer if its force MAE is no higher, and its energy MAE is at most 1.25 times the
peer's or within 0.3 meV/atom. `fit` keeps the cheapest stable such model, and the default one.
"""

import argparse
import gzip
import json
import resource
import time
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

from timing import OUTPUT, SHARED, mbsg, step_time, thermalised

from mbpot import Model, Settings, load_model, model_errors, read_frames, save_model
from mbpot.cli.display import progress_bar
from mbpot.fit.fitting import finish, prepare
from mbpot.fit.search.front import Candidate
from mbpot.fit.search.search import find_front
from mbpot.fit.solve.ridge import ridge_of
from mbpot.fit.stability.verdict import complaint
from mbpot.model.shipped import model_path

FOLDER = SHARED / "peers"
YARDSTICK = f"pair_style pace recursive\npair_coeff * * {FOLDER}/Mo/ace-m.yace Mo\n"
YARDSTICK_TIME = 22.3  # µs, beside the peers' recorded times
type Peer = dict[str, Any]


def mean_errors(model: Model) -> tuple[float, float]:
    errors = model.record["errors"]["test"]["all"]
    return errors["energy"]["mae"], errors["forces"]["mae"]


def matches(model: Model, peer: Peer) -> bool:
    energy, forces = mean_errors(model)
    return forces <= peer["f_mae"] and energy <= max(1.25 * peer["e_mae"], peer["e_mae"] + 0.3)


def fit(name: str, peer: Peer, settings: Settings) -> None:
    training, test = (
        read_frames([SHARED / "data" / f"{peer['data']}-{part}.extxyz.gz"])
        for part in ("train", "test")
    )

    def scored(model: Model) -> Model:
        errors = model.record.get("errors", {}) | {"test": model_errors(model, test)}
        return replace(model, record={**model.record, "errors": errors})

    with progress_bar() as progress:
        start = time.process_time()
        task = prepare(training, settings, progress=progress)
        front = find_front(task.problem, task.catalogue, progress)
        default = finish(task, front.default)
        seconds, peak = time.process_time() - start, resource.getrusage(0).ru_maxrss / 2**20
        save_model(scored(default), OUTPUT / f"{name}-default.mbsg")
        progress.say(f"{name}: {seconds:.0f} CPU-seconds, {peak:.1f} GiB")

        def may_match(candidate: Candidate) -> bool:
            """Without the stability test, which takes long."""
            solution = ridge_of(task.problem, candidate.basis).fit(candidate.penalty)
            return matches(scored(task.problem.model(candidate.basis, solution.whole)), peer)

        for candidate in dropwhile(lambda c: not may_match(c), front.candidates):
            model = scored(default if candidate is front.default else finish(task, candidate))
            progress.say("cost {:.2f}: {:.2f}, {:.1f}".format(candidate.cost, *mean_errors(model)))
            if matches(model, peer) and not complaint(model.record):
                return save_model(model, OUTPUT / f"{name}-matching.mbsg")


def timed(name: str, peer: Peer, conda_lmp: str) -> None:
    """A peer whose pair style conda-forge lacks gets its recorded time, scaled by a yardstick."""
    how, start = peer["how_to_run"], OUTPUT / f"{name}.data"
    start.write_bytes(gzip.decompress((FOLDER / how["start"]).read_bytes()))
    setup = f'units metal\nread_data "{start}"\ntimestep 0.0005\n'
    if how["lammps"] == "conda-forge":
        pair = f"{how['pair_style']}\n{how['pair_coeff']}\n".replace(
            f"{name}/", f"{FOLDER}/{name}/"
        )
        native = peer.get("us_per_atom_step_native", peer["us_per_atom_step"])
        theirs = step_time(setup, pair, runs=2, lmp=[conda_lmp]) * native / peer["us_per_atom_step"]
    else:
        crystal = thermalised("Mo", mbsg(model_path("Mo"), "Mo"))
        yardstick = step_time(crystal, YARDSTICK, lmp=[conda_lmp])
        theirs = peer["us_per_atom_step"] * yardstick / YARDSTICK_TIME
    print(f"| {name} | {peer['family']} | {peer['e_mae']} | {peer['f_mae']} | {theirs:.1f} | |")
    for kind in ("matching", "default"):
        if (path := OUTPUT / f"{name}-{kind}.mbsg").exists():
            ours = step_time(setup, mbsg(path, " ".join(peer["elements"])))
            errors = "{:.2f} | {:.1f}".format(*mean_errors(load_model(path)))
            print(f"| | mbpot, {kind} | {errors} | {ours:.2f} | {theirs / ours:.0f} |", flush=True)


def main() -> None:
    listed = json.loads((FOLDER / "compounds.json").read_text(encoding="utf-8"))
    peers = {Path(peer["data"]).name: peer for peer in listed if "start" in peer["how_to_run"]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("fit", "time"))
    parser.add_argument("names", nargs="*", default=list(peers))
    parser.add_argument("--conda-lmp", help="conda-forge's lmp program")
    parser.add_argument("--max-cost", type=float, help="in place of the default model")
    given = parser.parse_intermixed_args()
    OUTPUT.mkdir(exist_ok=True)
    for name in given.names:
        if given.part == "fit":
            fit(name, peers[name], Settings(max_cost=given.max_cost))
        else:
            timed(name, peers[name], given.conda_lmp)


if __name__ == "__main__":
    main()
