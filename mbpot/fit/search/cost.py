"""What a basis costs: its run time in µs on the reference core, or its number of functions."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array

from mbpot.arrays import Floats
from mbpot.basis.basis import AnyFunction
from mbpot.fit.search.work import Part, WorkCount, microseconds


class RunTime(WorkCount):
    unit = 1.0  # about the cost of a model with 300 functions

    def cost(self, functions: Sequence[AnyFunction]) -> float:
        return microseconds(self.total_work(functions))

    def matrix(self, functions: Sequence[AnyFunction]) -> tuple[csr_array, Floats, float]:
        """Which parts each function needs (functions, parts), their prices, and the base price."""
        users: dict[Part, list[int]] = defaultdict(list)
        for k, function in enumerate(functions):
            for part in self.parts(function):
                users[part].append(k)
        prices: dict[tuple[int, ...], float] = defaultdict(float)
        for part, sharing in users.items():  # parts with the same users are paid for together
            prices[tuple(sharing)] += microseconds(self.work(part))
        starts = np.cumsum([0, *map(len, prices)])
        needs = csc_array((np.ones(starts[-1]), np.concatenate(list(prices)), starts))
        return needs.tocsr(), np.array(list(prices.values())), microseconds({"atom": 1})


class FunctionCount:
    """Cost as degrees of freedom, as in the thesis."""

    unit = 300.0

    def cost(self, functions: Sequence[AnyFunction]) -> float:
        return float(len(functions))

    def matrix(self, functions: Sequence[AnyFunction]) -> tuple[csr_array, Floats, float]:
        return eye_array(len(functions), format="csr"), np.ones(len(functions)), 0.0


type Costs = RunTime | FunctionCount
