"""Redo the thesis's figures 8.4, 8.5, 8.7 and 8.19 and its tables 8.1 and 8.2, for docs/thesis.md.

python benchmarks/thesis [PART...]
"""

import argparse
import time

import molecules
import tungsten

PARTS = {
    "8.4": tungsten.polynomials,
    "8.5": tungsten.norms,
    "8.7": tungsten.adaptive,
    "tungsten-defaults": tungsten.defaults,
    "8.1": molecules.training_size,
    "8.19": molecules.body_orders,
    "8.2": molecules.grids,
    "molecule-defaults": molecules.defaults,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=" ".join(PARTS))
for name in parser.parse_args().parts:
    start = time.perf_counter()
    print(f"\n## {name}", flush=True)
    PARTS[name]()
    print(f"({time.perf_counter() - start:.0f} s)")
