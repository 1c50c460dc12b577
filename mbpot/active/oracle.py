"""Getting all the labels of a structure out of one run of an ASE calculator."""

import sys
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator
from ase.calculators.dftd3 import DFTD3
from ase.calculators.espresso import Espresso
from ase.calculators.genericfileio import BaseProfile
from ase.calculators.mixing import LinearCombinationCalculator
from ase.io.espresso import Namelist

from mbpot.active.structures import frame_of, is_same
from mbpot.data.frame import Frame
from mbpot.data.labels import LARGEST_LABEL
from mbpot.errors import InputError
from mbpot.scoring.baseline import NamedCalculator, calculator_of


def oracle_of(named: NamedCalculator) -> BaseCalculator:
    """A table `profile` among the options holds the arguments of the code's profile class."""
    if not isinstance(arguments := named.options.get("profile"), dict):
        return calculator_of(named)
    try:
        module = resolve_name(named.calculator).__module__
        own = [kind for kind in vars(sys.modules[module]).values() if isinstance(kind, type)]
        kinds = [k for k in own if issubclass(k, BaseProfile) and k.__module__ == module]
        if not kinds:
            raise TypeError(f"{module} has no profile class")
        profile = kinds[0](**arguments)
    except Exception as error:  # an import or a profile may raise anything
        raise InputError(f"the profile of {named.calculator!r}: {error}") from None
    return calculator_of(replace(named, options=named.options | {"profile": profile}))


def labelled_apart(structure: Atoms, oracle: BaseCalculator | NamedCalculator, at: Path) -> Frame:
    """For a worker beside others: with a calculator of its own, whose files go to a folder `at`."""
    calculator = oracle_of(oracle) if isinstance(oracle, NamedCalculator) else deepcopy(oracle)
    _move(calculator, at)
    return labelled(structure, calculator)


def _move(calculator: BaseCalculator, folder: Path) -> None:
    calculator.directory = folder  # type: ignore[attr-defined]
    for number, part in enumerate(_parts(calculator), 1):
        _move(part, folder / str(number))


def labelled(structure: Atoms, calculator: BaseCalculator) -> Frame:
    """With the free energy where there is one: that is what the forces are the gradient of."""
    frame, atoms = frame_of(structure), structure.copy()
    wanted = ["energy", "free_energy", "forces", *["stress"] * bool(frame.pbc.all())]
    given = _calculate(calculator, atoms, wanted)
    if "forces" not in given or given.isdisjoint(("energy", "free_energy")):
        raise ValueError(f"the calculator gave no {'energy' if 'forces' in given else 'forces'}")
    atoms.calc = calculator
    getters = {
        "stress": atoms.get_stress,
        "forces": partial(atoms.get_forces, apply_constraint=False),
    }
    labels = {name: get() for name, get in getters.items() if name in given}
    labels["energy"] = atoms.get_potential_energy(force_consistent="free_energy" in given)
    if not is_same(frame, Frame.of(atoms)):
        raise ValueError("the calculator moved the atoms: set it up for a single point")
    if not all((np.abs(label) < LARGEST_LABEL).all() for label in labels.values()):
        raise ValueError("the result is not finite")
    return replace(frame, **labels)


def _calculate(calculator: BaseCalculator, atoms: Atoms, wanted: list[str]) -> set[str]:
    """Ask for all that it offers of `wanted` at once, and return the names of what it gave.

    ASE's getters ask for one property at a time, and a code that was not told of the next one
    runs again. So do the calculators that add up others, whose parts are therefore asked first.
    """
    names = [name for name in wanted if name in calculator.implemented_properties]
    if parts := _parts(calculator):
        return set.intersection(*(_calculate(part, atoms, names) for part in parts))
    if not isinstance(calculator, BaseCalculator):  # GPAW's, which adds to a finished calculation
        return set(names)
    if isinstance(calculator, Espresso):
        _switch_on_printing(calculator, "stress" in names)
    # As BaseCalculator.get_property does. Its get_properties would keep stale results.
    changes = calculator.check_state(atoms)
    calculator.atoms, calculator.results = None, {}
    calculator.calculate(atoms, names, changes)
    if calculator.atoms is None:
        calculator.atoms = atoms.copy()
    return {name for name in names if calculator.results.get(name) is not None}


def _parts(calculator: BaseCalculator) -> list[BaseCalculator]:
    if isinstance(calculator, LinearCombinationCalculator):
        return calculator.mixer.calcs
    if isinstance(calculator, DFTD3):
        return [part for part in (calculator.dft, calculator.dftd3) if part is not None]
    return []


def _switch_on_printing(espresso: Espresso, stress: bool) -> None:
    """ASE writes the same input whatever it is asked, and pw.x prints only energies by default."""
    inputs = Namelist(espresso.parameters.get("input_data"))
    inputs.to_nested("pw")
    control = inputs["control"]
    if espresso.parameters.get("calculation", control.get("calculation", "scf")) != "scf":
        raise ValueError("Espresso's calculation must be 'scf', or it labels another geometry")
    control["tprnfor"] = True
    if stress:
        control.setdefault("tstress", True)  # the user may turn it off: some functionals have none
    espresso.parameters["input_data"] = inputs
