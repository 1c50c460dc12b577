"""Runs a model's plan on a system, over threads."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats
from mbpot.engine import passes
from mbpot.engine.body_passes import add_bodies
from mbpot.engine.lanes import LANES, aligned_zeros
from mbpot.engine.neighbours import NO_ATOM, System
from mbpot.engine.slots import Scratch, new_scratch
from mbpot.engine.threads import in_parallel, thread_count
from mbpot.errors import InputError
from mbpot.model.bodies import node_amplitudes, plan_bodies
from mbpot.model.model import Model
from mbpot.model.plan import plan

# Waking a thread takes about as long as this many blocks times values.
_WORK_PER_THREAD = 30_000


class Evaluation(NamedTuple):
    energies: Floats  # (atoms,)
    forces: Floats  # (atoms, 3)
    virial: Floats  # (6,) dE/d(strain): stress times volume
    atom_virials: Floats  # (atoms, 6), or empty if not asked for


def refuse_overlap(scratches: Iterable[Scratch]) -> None:
    for scratch in scratches:
        i, j = sorted(scratch.overlap)
        if i != NO_ATOM:
            scratch.overlap[:] = NO_ATOM
            raise InputError(f"atoms {i} and {j} overlap: they are on the same spot")


class Evaluator:
    """Keeps its working memory between calls, so one instance serves one thread."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self.model = model
        self.threads = threads or thread_count()
        self.sums, self.products, self.dots = plan(model)
        self.bodies = plan_bodies(model.basis)
        self.amplitudes = node_amplitudes(self.bodies, model.coefficients)
        self._scratches: list[Scratch] = []

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_scratches": []}  # a copy would lose their alignment

    def __call__(self, system: System, atom_virials: bool = False) -> Evaluation:
        sums, products, atoms = self.sums, self.products, len(system.sites)
        size, sent_size = products.sizes[0].tolist()
        work = len(system.blocks) * (size + len(self.bodies.nodes) + 100)
        threads = min(self.threads, 1 + work // _WORK_PER_THREAD)
        shares = np.array_split(system.blocks, threads) if threads > 1 else [system.blocks]
        scratches = self._scratches_for(system, threads)
        sent = np.zeros((atoms, sent_size))
        tallies = [
            passes.Tally(
                np.zeros((atoms, 1)),
                np.zeros(3 * atoms),
                aligned_zeros(6),
                np.zeros((atoms * atom_virials, 6)),
                np.zeros_like(sent),
            )
            for _ in shares
        ]

        def total(field: str) -> Floats:
            first, *rest = (getattr(tally, field) for tally in tallies)
            return sum(rest, first)

        def send(k: int) -> None:
            passes.send(sums, system, shares[k], scratches[k], sent)

        def evaluate(k: int) -> None:
            work = shares[k], scratches[k], sent, tallies[k]
            passes.evaluate(sums, products, self.dots, system, *work)
            add_bodies(self.bodies, self.amplitudes, system, shares[k].ravel(), tallies[k])

        def receive(k: int) -> None:
            passes.receive(sums, system, shares[k], scratches[k], returned, tallies[k])

        if sent_size:
            in_parallel(send, range(threads), threads)
        in_parallel(evaluate, range(threads), threads)
        if sent_size:
            returned = total("returned")
            in_parallel(receive, range(threads), threads)
        refuse_overlap(scratches)
        return Evaluation(
            total("energies")[:, 0] + self.model.one_body[system.elements],
            total("forces").reshape(-1, 3),
            total("virial").reshape(6, LANES).sum(axis=1),
            total("atom_virials"),
        )

    def _scratches_for(self, system: System, threads: int) -> list[Scratch]:
        most = (system.first[1:] - system.first[:-1]).max(initial=0)
        if len(self._scratches) < threads or len(self._scratches[0].neighbours) <= most:
            sizes = self.products.sizes
            self._scratches = [new_scratch(self.sums, sizes, system) for _ in range(threads)]
        return self._scratches
