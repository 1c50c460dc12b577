"""The pool of candidates, which moves with the frontier of the chosen set."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from mbpot.basis.basis import AnyFunction, ordered, place
from mbpot.fit.search.catalogue import Catalogue

RUNNERS_UP = 0.2  # the share of the free places that go to the best of the candidates that lost


class Frontier:
    def __init__(self, catalogue: Catalogue) -> None:
        self._defeats: Counter[AnyFunction] = Counter()
        self._neighbours = catalogue.neighbours

    def next_pool(
        self,
        chosen: Mapping[AnyFunction, float],
        lost: Mapping[AnyFunction, float],
        scouts: Iterable[AnyFunction],
        shells: tuple[int, ...],
        size: int,
    ) -> list[AnyFunction]:
        """`chosen` holds what dropping each function would lose, `lost` benefits over costs.

        A function is promising if its neighbours matter, and less so each time it has lost.
        `scouts` always get a place.
        """
        pool = {*chosen, *scouts}
        pool.update(_ranked(lost)[: int(RUNNERS_UP * max(size - len(pool), 0))])
        self._defeats.update(lost.keys())
        promise: dict[AnyFunction, float] = defaultdict(float)
        for function, worth in chosen.items():
            for other in self._neighbours(function, shells):
                promise[other] += worth**0.5
        fresh = {f: p / (1 + self._defeats[f]) ** 3 for f, p in promise.items() if f not in pool}
        return ordered([*pool, *_ranked(fresh)[: max(size - len(pool), 0)]])


def _ranked(scores: Mapping[AnyFunction, float]) -> list[AnyFunction]:
    """Best first. Scores are rounded, so that rounding errors do not decide the order."""
    return sorted(scores, key=lambda f: (-float(f"{scores[f]:.1e}"), place(f)))
