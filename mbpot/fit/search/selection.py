"""Choosing functions from a pool by benefit over cost (thesis 3.2 and 6.2).

Benefit is the exact fall in the penalised loss, known for every candidate from the Gram matrix.
Cost is what the parts not yet paid for add. Adding one function at a time is short-sighted where
a new part is dear, so `grow` is generous with new parts and `prune` then drops, part by part,
what has not paid off.
"""

import heapq
from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular
from scipy.sparse import csr_array

from mbpot.arrays import Bools, Floats, Ints
from mbpot.basis.index_sets import block_of, blocks_below, missing_blocks
from mbpot.engine.threads import in_parallel
from mbpot.fit.search.cost import Costs
from mbpot.fit.search.front import SAME_COST
from mbpot.fit.solve.ridge import Ridge

OVERSHOOT = 1.25  # a set is grown to this times its budget, so that pruning has a choice
# Each function also counts as this share of the budget, up to the second in units of Costs.unit.
# Below that threshold, those whose parts are all paid for would crowd in, to fit noise.
THRESHOLD, LARGEST_THRESHOLD = 7e-4, 1.8e-3
LOOK_AHEAD = 24  # columns orthogonalised in one pass, which then runs at the speed of BLAS
DEPENDENT = 1e-13  # a column with less of its length left holds only rounding errors
LARGEST_GROUP = 200  # parts with more users than this are too central to drop, or to discount more
RESCAN = 0.9  # prune rates all groups again each time the cost has fallen to this share
TIE = 1e-4  # scores this close count as equal, so that rounding does not decide between them


class Selector:
    """Sets of functions are arrays of indices into the ridge's pool."""

    def __init__(self, ridge: Ridge, costs: Costs) -> None:
        self.ridge, self.gram, self.unit = ridge, ridge.total, costs.unit
        self.needs, self.prices, self.base = costs.matrix(ridge.basis.functions)
        self._users = self.needs.tocsc()
        # While growing, a part is offered at a discount for the other functions that may share it.
        self._discount = np.diff(self._users.indptr).clip(1, LARGEST_GROUP) ** -0.5
        self._blocks = [block_of(function) for function in ridge.basis.functions]
        self._offset, self.threshold = len(ridge.basis.numbers), 0.0

    def without(self, fold: int) -> Selector:
        """A selector that does not see the frames of one fold."""
        other = copy(self)
        other.gram = self.gram - self.ridge.grams[fold]
        return other

    def cost(self, chosen: Sequence[int] | Ints) -> float:
        return self.base + float(self.prices[np.unique(self.needs[chosen].indices)].sum())

    def select(self, chosen: Ints, budget: float, most: int, penalty: float) -> Ints:
        """An admissible set, grown from `chosen`, within `budget` and of about `most` at most."""
        self.threshold = min(THRESHOLD * budget, LARGEST_THRESHOLD * self.unit)
        chosen = self.grow(
            chosen, OVERSHOOT * budget, int(OVERSHOOT * most), penalty, self._discount
        )
        chosen = self.prune(chosen, budget, most, penalty)
        if SAME_COST * self.cost(chosen) < budget and len(chosen) < most:  # a large part has gone
            chosen = self.grow(chosen, budget, most, penalty, np.ones_like(self.prices))
        return self._admissible(chosen, budget, most, penalty)

    def _orthogonalise(self, chosen: Ints, penalty: float) -> tuple[Floats, Floats, Floats]:
        """(factor, length, overlap), with the chosen functions projected out of all columns.

        Row k of `factor` is each column's overlap with the k-th orthogonalised chosen one;
        `length` is a column's squared remainder, and `overlap` its product with the residual.
        """
        gram, columns = self.gram, self.ridge.columns(chosen)
        root = cholesky(self._penalised(columns, penalty), lower=True, check_finite=False)
        factor = np.empty_like(gram)
        known = factor[: len(columns)]
        _multiply(lapack.dtrtri(root, lower=True)[0], gram[columns], known)
        length = gram.diagonal() - np.einsum("kp,kp->p", known, known)
        length[:-1] += self.ridge.diagonal(penalty)
        return factor, length, gram[-1] - known[:, -1] @ known

    def _penalised(self, columns: Ints, penalty: float) -> Floats:
        matrix = self.gram[columns].take(columns, axis=1)
        matrix.flat[:: len(columns) + 1] += self.ridge.diagonal(penalty)[columns]
        return matrix

    def _inverse(self, chosen: Ints, penalty: float) -> tuple[Floats, Floats]:
        """The chosen functions' block of the inverse normal matrix, and their coefficients."""
        columns, offset = self.ridge.columns(chosen), self._offset
        inverse, _ = lapack.dpotri(cholesky(self._penalised(columns, penalty), check_finite=False))
        inverse += np.triu(inverse, 1).T
        return inverse[offset:, offset:], (inverse @ self.gram[-1, columns])[offset:]

    def _unpaid(self, chosen: Ints) -> Floats:
        unpaid = self.prices.copy()
        unpaid[self.needs[chosen].indices] = 0
        return unpaid

    def worth(self, chosen: Ints, penalty: float) -> Floats:
        """What dropping a chosen function would lose; for the others, benefit over cost."""
        _, length, overlap = self._orthogonalise(chosen, penalty)
        extra = self.needs @ (self._unpaid(chosen) * self._discount)
        worth = self._benefit(length, overlap) / (extra + self.threshold)
        inverse, solution = self._inverse(chosen, penalty)
        worth[chosen] = solution**2 / inverse.diagonal()
        return worth

    def _benefit(self, length: Floats, overlap: Floats) -> Floats:
        functions = slice(self._offset, -1)
        return overlap[functions] ** 2 / np.maximum(length[functions], DEPENDENT)

    def grow(
        self, chosen: Ints, budget: float, most: int, penalty: float, discount: Floats
    ) -> Ints:
        """Add to `chosen` until it costs `budget` or holds `most` functions."""
        gram, offset = self.gram, self._offset
        factor, length, overlap = self._orthogonalise(chosen, penalty)
        unpaid, spent = self._unpaid(chosen), self.cost(chosen)
        extra = self.needs @ (unpaid * discount)
        ready: dict[int, Floats] = {}
        is_chosen = np.isin(np.arange(len(extra)), chosen)
        for k in range(offset + len(chosen), min(offset + most, len(factor) - 1)):
            is_free = ~is_chosen & (length[offset:-1] > DEPENDENT)
            if (spent >= budget and is_chosen.any()) or not is_free.any():
                break
            scores = np.where(
                is_free, self._benefit(length, overlap) / (extra + self.threshold), -1
            )
            f = int(np.argmax(scores >= scores.max() * (1 - TIE)))
            j = offset + f
            if j not in ready:  # one pass over `factor` serves the likely next choices too
                likely = np.append(offset + np.argsort(-scores)[:LOOK_AHEAD], j)
                known = _multiply(
                    factor[:k, likely].T, factor[:k], np.empty((len(likely), len(gram)))
                )
                ready, since = dict(zip(likely.tolist(), gram[likely] - known, strict=True)), k
            row = factor[k] = (ready[j] - factor[since:k, j] @ factor[since:k]) / np.sqrt(length[j])
            row[-1] = overlap[j] / np.sqrt(length[j])
            length -= row**2
            overlap -= row[-1] * row
            is_chosen[f] = True
            for part in _row(self.needs, f):
                if unpaid[part]:
                    extra[_row(self._users, part)] -= unpaid[part] * discount[part]
                    spent, unpaid[part] = spent + unpaid[part], 0
        return np.flatnonzero(is_chosen)

    def _admissible(self, chosen: Ints, budget: float, most: int, penalty: float) -> Ints:
        """Prune to within the budget, leaving no hole among the blocks of the index set."""
        target = budget
        while True:
            chosen = self.prune(chosen, target, most, penalty)
            closed = self._close(chosen)
            excess = self.cost(closed) - budget
            if excess <= 0 or len(chosen) <= 1 or target < self.base:
                return closed
            target = min(target, self.cost(chosen)) - max(excess, 0.005 * budget)

    def _close(self, chosen: Ints) -> Ints:
        """Fill each missing block with its cheapest function, or drop what rests on it."""
        blocks = self._blocks
        while missing := missing_blocks({blocks[f] for f in chosen}):
            block = max(missing)
            members = [f for f, other in enumerate(blocks) if other == block]
            if members:
                extra = self.needs[members] @ self._unpaid(chosen)
                chosen = np.union1d(chosen, [members[np.argmin(extra)]])
            else:
                chosen = chosen[[block not in blocks_below(blocks[f]) for f in chosen]]
        return chosen

    def prune(self, chosen: Ints, budget: float, most: int, penalty: float) -> Ints:
        """Drop the functions, or all users of a part, that lose least for what they save."""
        while len(chosen) > 1:
            cost, count = self.cost(chosen), len(chosen)
            saving = cost - max(budget, RESCAN * cost)
            kept = self._prune_once(chosen, saving, max(most, RESCAN * count), penalty)
            if kept.all():
                break
            chosen = chosen[kept]
        return chosen

    def _prune_once(self, chosen: Ints, wanted: float, most: float, penalty: float) -> Bools:
        """Which functions stay, once `wanted` is saved and no more than `most` are left."""
        if wanted <= 0 and len(chosen) <= most:
            return np.ones(len(chosen), bool)
        inverse, solution = self._inverse(chosen, penalty)
        needs = self.needs[chosen]
        users = needs.tocsc()
        count, kept = np.diff(users.indptr), np.ones(len(chosen), bool)
        parts_of = np.split(needs.indices, needs.indptr[1:-1])
        shared = np.flatnonzero((count > 1) & (count <= LARGEST_GROUP))
        groups = sorted({tuple(_row(users, part).tolist()) for part in shared})
        # Dropping a group updates the inverse by inverse - dropped.T @ dropped, kept as a factor.
        dropped, rank = np.empty((len(chosen), len(chosen))), 0

        def rate(group: Ints) -> tuple[float, float, Floats]:
            """(loss per saving, saving, the group's block of the inverse)."""
            parts, uses = np.unique(
                np.concatenate([parts_of[f] for f in group]), return_counts=True
            )
            saving = float(self.prices[parts[count[parts] == uses]].sum())
            done = dropped[:rank, group]
            block = inverse[group[:, None], group] - done.T @ done
            loss = solution[group] @ np.linalg.solve(block, solution[group])
            return _coarse(float(loss) / (saving + len(group) * self.threshold)), saving, block

        alone = needs @ (self.prices * (count == 1)) + self.threshold
        rates = solution**2 / inverse.diagonal() / alone
        queue = [(_coarse(r), (f,)) for f, r in enumerate(rates.tolist())]
        queue += [(rate(np.array(group))[0], group) for group in groups]
        heapq.heapify(queue)
        while (wanted > 0 or len(chosen) - rank > most) and queue:
            _, members = heapq.heappop(queue)
            group = np.array([f for f in members if kept[f]], int)
            if len(group) in (0, kept.sum()):
                continue
            current, saving, block = rate(group)
            if queue and current > queue[0][0]:  # it has become dearer since it was rated
                heapq.heappush(queue, (current, members))
                continue
            root = cholesky(block, lower=True, check_finite=False)
            rows = inverse[group] - dropped[:rank, group].T @ dropped[:rank]
            rows = solve_triangular(root, rows, lower=True, check_finite=False)
            solution -= np.linalg.solve(root, solution[group]) @ rows
            dropped[rank : rank + len(group)], rank = rows, rank + len(group)
            for f in group:
                count[parts_of[f]] -= 1
            kept[group], wanted = False, wanted - saving
        return kept


def _row(matrix: csr_array, k: int | np.integer) -> Ints:
    return matrix.indices[matrix.indptr[k] : matrix.indptr[k + 1]]


def _multiply(left: Floats, right: Floats, out: Floats) -> Floats:
    """In fixed strips, so that threads do not change the rounding; a small one is not shared."""
    parts = [slice(k, k + 768) for k in range(0, right.shape[1], 768)]
    threads = None if left.size * right.shape[1] > 1e7 else 1
    in_parallel(lambda part: np.matmul(left, right[:, part], out=out[:, part]), parts, threads)
    return out


def _coarse(rate: float) -> float:
    """To about TIE."""
    return float(f"{rate:.3e}")
