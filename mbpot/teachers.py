"""Teachers: universal potentials, or any other ASE calculator, by name."""

import warnings
from importlib.util import find_spec
from pkgutil import resolve_name

from ase.calculators.calculator import BaseCalculator, Calculator

from mbpot.errors import InputError

DEFAULT_TEACHER = "sevennet-0"
# Their weights come inside the package `sevenn`. It would take any other word for a file to
# unpickle, or for a download.
SEVENNETS = DEFAULT_TEACHER, "sevennet-l3i5"
ALIASES = {"emt": "ase.calculators.emt:EMT"}


def teacher_calculator(name: str) -> Calculator:
    """One of SEVENNETS or ALIASES, or "module:name" of a class or function that needs no argument.

    That module is imported and run, so the name must come from the user, not from a model's file.
    """
    if name.lower() in SEVENNETS:
        return _sevennet(name.lower())
    if ":" not in (path := ALIASES.get(name.lower(), name)):
        raise InputError(
            f"unknown teacher {name!r}: use {', '.join([*SEVENNETS, *ALIASES])}, or module:name "
            "of a class or function that makes an ASE calculator"
        )
    try:
        calculator = resolve_name(path)()
    except Exception as error:  # a calculator may raise anything
        raise InputError(f"teacher {name!r}: {type(error).__name__}: {error}") from None
    if not isinstance(calculator, BaseCalculator):
        raise InputError(f"teacher {name!r} does not make an ASE calculator")
    return calculator  # type: ignore[return-value]


def _sevennet(name: str) -> Calculator:
    if not find_spec("sevenn"):
        raise InputError(
            f"the teacher {name} needs PyTorch and sevenn: install mbpot with '.[teacher]', or "
            "name another teacher"
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # about TorchScript, and GPU accelerators
            from sevenn.calculator import SevenNetCalculator

            return SevenNetCalculator(name)
    except Exception as error:  # most often, a PyTorch that sevenn does not support
        raise InputError(
            f"cannot load the teacher {name} ({type(error).__name__}: {error}): install mbpot "
            "with '.[teacher]', which picks versions that work together"
        ) from None
