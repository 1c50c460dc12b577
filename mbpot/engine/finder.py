"""The find step: list the bodies of the `distances` descriptor.

A body lies within two bonds of its root, so the root's own neighbour list holds all of it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import inlined, kernel, step
from mbpot.engine.neighbours import NO_ATOM, System
from mbpot.errors import InputError
from mbpot.model.bodies import Bodies

# The columns of a found body. Atom a > 0 is the far end of the system's pair in column ROOT + a.
KIND, ROOT, COLUMNS = 0, 1, 6
CHUNK = 1 << 15  # bodies listed at a time, unless one atom has more
MAX_BODIES = 1 << 23  # of one atom


class Near(NamedTuple):
    """A root's neighbours, by element and then by distance. Place 0 is the root itself."""

    arms: Floats  # (neighbours + 1, 4) the vector from the root, and its length
    pairs: Ints  # (neighbours + 1,)
    bounds: Ints  # (elements + 1,) each element's places
    taken: Ints  # (5,) the place of each atom of the body in hand


def find_bodies(plan: Bodies, system: System, roots: Ints) -> Iterator[Ints]:
    """Chunks of rows (bodies, COLUMNS), each sorted by kind."""
    if not len(plan.kinds):
        return
    room = 1 + np.diff(system.first).max(initial=0)
    elements = 1 + max(system.elements.max(initial=0), plan.atoms[:, 0].max())
    bounds, taken = np.zeros(elements + 1, np.int64), np.zeros(COLUMNS - ROOT, np.int64)
    near = Near(np.zeros((room, 4)), np.zeros(room, np.int32), bounds, taken)
    found = np.empty((CHUNK, COLUMNS), np.int32)
    while len(roots):
        count, done = _find(plan, system, roots, near, found)
        if done:
            yield found.take(found[:count, KIND].astype(np.uint16).argsort(kind="stable"), axis=0)
        elif len(found) < MAX_BODIES:
            found = np.empty((4 * len(found), COLUMNS), np.int32)
        else:
            raise InputError(
                f"atom {roots[0]} is the root of over {MAX_BODIES} bodies: the structure is too "
                "dense for these `distances` shapes and cutoffs"
            )
        roots = roots[done:]


@step
def _sort_neighbours(system: System, root: int, near: Near) -> None:
    x, arms, place = system.sites, near.arms, 1
    for element in range(len(near.bounds) - 1):
        near.bounds[element] = place
        for p in range(system.first[root], system.first[root + 1]):
            j, image = system.other[p], system.images[system.image[p]]
            if system.elements[j] != element:
                continue
            dx, dy = x[j, 0] - x[root, 0] + image[0], x[j, 1] - x[root, 1] + image[1]
            dz = x[j, 2] - x[root, 2] + image[2]
            r, k = np.sqrt(dx * dx + dy * dy + dz * dz), place
            while k > near.bounds[element] and arms[k - 1, 3] > r:
                for c in range(4):
                    arms[k, c] = arms[k - 1, c]
                near.pairs[k] = near.pairs[k - 1]
                k -= 1
            arms[k, 0], arms[k, 1], arms[k, 2], arms[k, 3], near.pairs[k] = dx, dy, dz, r, p
            place += 1
    near.bounds[-1] = place


@inlined
def _next_place(plan: Bodies, row: int, atom: int, near: Near) -> int:
    """The first place after taken[atom] that can hold this atom of the body, or 0."""
    element, parent, predecessor = plan.atoms[row, 0], plan.atoms[row, 1], plan.atoms[row, 2]
    arms, taken, cutoff = near.arms, near.taken, plan.cutoffs[row, 0]
    x, y, z, r = arms[taken[parent]]
    for k in range(
        max(near.bounds[element], taken[atom] + 1, taken[predecessor] + 1), near.bounds[element + 1]
    ):
        if arms[k, 3] >= r + cutoff:
            break
        is_free = (arms[k, 0] - x) ** 2 + (arms[k, 1] - y) ** 2 + (arms[k, 2] - z) ** 2 < cutoff**2
        for earlier in range(1, atom):
            is_free &= taken[earlier] != k
        if is_free:
            return k
    return 0


@kernel
def _find(plan: Bodies, system: System, roots: Ints, near: Near, found: Ints) -> tuple[int, int]:
    """Fill `found` for as many of the roots as it has room for: (bodies, roots)."""
    count, taken = 0, near.taken
    for done in range(len(roots)):
        root, before = roots[done], count
        if root == NO_ATOM:
            continue
        _sort_neighbours(system, root, near)
        for kind in range(len(plan.kinds)):
            first, size = plan.kinds[kind, 0], plan.kinds[kind, 1] - plan.kinds[kind, 0]
            atom, taken[1] = int(plan.atoms[first, 0] == system.elements[root]), 0
            while atom:  # depth first
                taken[atom] = _next_place(plan, first + atom, atom, near)
                if not taken[atom]:
                    atom -= 1
                elif atom + 1 < size:
                    atom += 1
                    taken[atom] = 0
                elif count == len(found):
                    return before, done
                else:
                    found[count, KIND], found[count, ROOT] = kind, root
                    for a in range(1, size):
                        found[count, ROOT + a] = near.pairs[taken[a]]
                    count += 1
    return count, len(roots)
