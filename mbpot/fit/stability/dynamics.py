"""Heating and relaxing many small structures as one system. Masses are 1: only places matter."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from ase.stress import voigt_6_to_full_3x3_stress
from numpy.random import Generator

from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.engine.design import systems_of_frames
from mbpot.engine.evaluator import Evaluator
from mbpot.engine.neighbours import joined
from mbpot.model.model import Model
from mbpot.scoring.counts import atom_counts

HOT_LEGS, LEGS, STEPS = 6, 10, 12  # neighbours are listed, and structures noted, once in a leg
MOST_LEGS = 30  # for a structure that falls fast enough to reach its floor in as many again
SKIN, LONGEST_MOVE, LARGEST_STRAIN = 0.8, 0.1, 0.012  # Å; in a step, Å and strain: a leg's worth
STEP = 0.06  # dt² · stiffness: 25 steps to a vibration
MEMORY = 0.95  # of the velocities in each step, which damps a vibration within a few periods
SETTLED = 1e-4  # Å²: times the stiffness, a change in a leg that ends a relaxation
INERTIA = 6.0  # Å² for each atom: a strain stretches bonds of about 2.5 Å


def quench(
    model: Model,
    frames: Sequence[Frame],
    kT: Floats,
    floors: Floats,
    limits: Floats,
    stiffness: float,
    rng: Generator,
) -> Iterator[tuple[int, Frame]]:
    """Each frame's index and its state, with the model's energy, at first and after each leg.

    A frame is first held at its `kT`, unless that is 0. It then relaxes by FIRE, cell and all.
    It stops once it has settled, or its energy per atom is below its limit. Unless it is on its
    way below its floor, it stops after LEGS.
    """
    evaluate, basis, sizes = Evaluator(model, 1), model.basis, atom_counts(frames)
    moving, dt2 = np.arange(len(frames)), np.full(len(frames), STEP / stiffness)
    moves, strains = np.zeros((sizes.sum(), 3)), np.zeros((len(frames), 3, 3))
    latest = np.full(len(frames), np.inf)
    for leg in range(MOST_LEGS + 1):
        systems = systems_of_frames(frames, basis.numbers, basis.cutoff + SKIN)
        system, cells = joined(systems), np.array([frame.cell for frame in frames])
        owner, first = np.repeat(np.arange(len(frames)), sizes), np.cumsum(sizes) - sizes
        energies = np.add.reduceat(evaluate(system).energies, first)
        for k, frame, energy in zip(moving.tolist(), frames, energies, strict=True):
            yield k, replace(frame, energy=energy)
        heat, change, latest[moving] = (
            kT[moving] * (leg < HOT_LEGS),
            energies - latest[moving],
            energies,
        )
        kept = (energies > limits[moving] * sizes) & (abs(change) > SETTLED * stiffness * sizes)
        kept &= (leg < LEGS) | (energies + MOST_LEGS * change < floors[moving] * sizes)
        if leg == MOST_LEGS or not kept.any():
            return
        x, images = system.sites[:, :3], system.images[:, :3]
        image_owner = np.repeat(np.arange(len(frames)), [len(s.images) for s in systems])
        is_free = (heat == 0) & [frame.pbc.any() for frame in frames]
        for _ in range(STEPS):
            _, forces, _, virials = evaluate(system, atom_virials=True)
            pull = -voigt_6_to_full_3x3_stress(np.add.reduceat(virials, first))
            power = np.add.reduceat(np.vecdot(moves, forces), first) + np.sum(
                strains * pull, (1, 2)
            )
            is_uphill = (heat == 0) & (power < 0)
            dt2 *= np.where(heat > 0, 1, np.where(is_uphill, 0.5, 1.08))
            memory, noise = MEMORY * ~is_uphill, np.sqrt((1 - MEMORY**2) * heat * dt2)
            moves = memory[owner, None] * moves + dt2[owner, None] * forces
            moves += noise[owner, None] * rng.normal(size=x.shape)
            strains = (memory * strains.T + is_free * dt2 / (INERTIA * sizes) * pull.T).T
            moves = moves.clip(-LONGEST_MOVE, LONGEST_MOVE)
            strains = strains.clip(-LARGEST_STRAIN, LARGEST_STRAIN)
            x += moves + np.vecmat(x, strains[owner])
            images += np.vecmat(images, strains[image_owner])
            cells += cells @ strains
        states = compress(zip(frames, np.split(x.copy(), first[1:]), cells, strict=True), kept)
        frames = [replace(frame, positions=at, cell=cell) for frame, at, cell in states]
        moves, moving, sizes = moves[kept[owner]], moving[kept], sizes[kept]
        strains, dt2 = strains[kept], dt2[kept]
