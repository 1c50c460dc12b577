"""Learn copper from one crystal, with ASE's EMT in the place of DFT.

    python copper.py [FOLDER]

Kill it whenever you like: the same command goes on from where it was.
"""

import sys
from pathlib import Path

from ase.build import bulk
from ase.calculators.emt import EMT

from mbpot import Learning, Stage, learn

MELT_AND_QUENCH = (
    Stage(time=10, temperature=(300, 2500), pressure=0),
    Stage(time=5, temperature=2500, pressure=(0, 10)),
    Stage(time=10, temperature=(2500, 300), pressure=(10, 0)),
)


def learn_copper(folder, schedule=MELT_AND_QUENCH, **settings):
    return learn(bulk("Cu"), folder, Learning(schedule, **settings), oracle=EMT(), say=print)


if __name__ == "__main__":
    outcome = learn_copper(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "output/copper")
    print(f"{outcome.status} with {outcome.labels} labels: {outcome.model}")
