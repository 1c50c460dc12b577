"""Made-up output in the layout of each DFT code.

Each writer takes the steps of one job, and the indices of those whose SCF fails. Beside the right
numbers it prints the wrong ones that the code prints too.
"""

from itertools import groupby

import numpy as np
from ase.data import chemical_symbols
from ase.stress import voigt_6_to_full_3x3_stress
from ase.units import Bohr, GPa, Hartree, Rydberg

from mbpot.data.frame import Frame

KBAR = GPa / 10


def made_up_steps(numbers, count, seed):
    rng, steps = np.random.default_rng(seed), []
    for _ in range(count):
        cell = np.diag([6.0, 7.0, 8.0]) + rng.uniform(-0.5, 0.5, (3, 3)).round(3)
        positions = np.outer(range(len(numbers)), [1.0, 0.5, 0.3])
        positions += rng.uniform(-0.1, 0.1, positions.shape)
        labels = rng.uniform(-21, -20), rng.normal(size=positions.shape), rng.normal(size=6) / 100
        steps.append(Frame(np.array(numbers), positions, cell, np.ones(3, bool), *labels))
    return steps


def table(template, values, step=None):
    """A line a row. `template` takes the row as {v}, and {n}, {el}, {z} or {axis} as its name."""
    lines = []
    for index, row in enumerate(values):
        z = step.numbers[index] if step else 0
        names = {"n": index + 1, "el": chemical_symbols[z], "z": z, "axis": "xyz"[index % 3]}
        lines.append(template.format(v="".join(f"{x:16.9f}" for x in row), **names) + "\n")
    return "".join(lines)


def fractions(step):
    return step.positions @ np.linalg.inv(step.cell)


def tensor(step):
    return voigt_6_to_full_3x3_stress(step.stress)


def species(step):
    return [(chemical_symbols[z], len(list(same))) for z, same in groupby(step.numbers)]


def outcar(steps, failed=()):
    text = " vasp.6.4.2 20Jul23 (build Jan 01 2024) complex\n"
    text += "".join(f" POTCAR:    PAW_PBE {el}_sv 01Jan2000\n" for el, _ in species(steps[0])) * 2
    text += "   ions per type = " + "".join(f"{n:4}" for _, n in species(steps[0])) + "\n"
    text += "   NELM   =      2;   NELMIN=  2\n   EDIFF  = 0.1E-04   stopping-criterion for ELM\n"
    for k, s in enumerate(steps):
        for iteration, change in enumerate([1.0, 1e-3 if k in failed else 1e-6], 1):
            text += f"------ Iteration {k + 1:6}({iteration:4})  ------\n"
            text += f" total energy-change (2. order) :{-change:14.7E}  ({-change:14.7E})\n"
            text += "  free energy    TOTEN  =        -1.00000000 eV\n"
        text += "------ aborting loop because EDIFF is reached ------\n"
        text += "  in kB" + "".join(f"{x:12.5f}" for x in -s.stress[[0, 1, 2, 5, 3, 4]] / KBAR)
        text += "\n      direct lattice vectors                 reciprocal lattice vectors\n"
        text += "".join("".join(f"{x:13.9f}" for x in [*row, 0, 0, 0]) + "\n" for row in s.cell)
        text += " POSITION            TOTAL-FORCE (eV/Angst)\n -----\n"
        text += table("{v}", np.hstack([s.positions, s.forces])) + " -----\n"
        text += "  FREE ENERGIE OF THE ION-ELECTRON SYSTEM (eV)\n  -----\n"
        text += f"  free  energy   TOTEN  = {s.energy:18.8f} eV\n\n"
        text += f"  energy  without entropy= -2.0  energy(sigma->0) = {s.energy + 0.5:18.8f}\n"
    return text + " General timing and accounting informations for this job:\n"


def vasprun(steps, failed=(), pressure=30.0):
    def varray(name, values):
        return f'<varray name="{name}">\n{table("<v>{v}</v>", values)}</varray>\n'

    def energy(value):
        return f'<energy>\n<i name="e_fr_energy">{value:.9f}</i>\n</energy>\n'

    text = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<modeling>\n<generator>\n</generator>\n'
    text += '<parameters>\n<i name="NELM">2</i>\n<i name="EDIFF">0.00001</i>\n'
    text += f'<i name="PSTRESS">{pressure}</i>\n<i name="NELM">1</i>\n</parameters>\n'
    rows = table("<rc><c>{el} </c><c>1</c></rc>", steps[0].positions, steps[0])
    text += f'<atominfo>\n<array name="atoms">\n<set>\n{rows}</set>\n</array>\n</atominfo>\n'
    for k, s in enumerate(steps):
        text += "<calculation>\n"
        for error in (1e-3 if k in failed else 1e-6, 0):
            text += f"<scstep>\n{energy(s.energy + 0.3 + error)}</scstep>\n"  # without dispersion
        text += f"<structure>\n<crystal>\n{varray('basis', s.cell)}</crystal>\n"
        text += varray("positions", fractions(s)) + "</structure>\n"
        text += varray("forces", s.forces) + varray("stress", -tensor(s) / KBAR)
        text += energy(s.energy + pressure * KBAR * s.volume) + "</calculation>\n"
    return text + "</modeling>\n"


def espresso(steps, failed=()):
    alat = 10 * Bohr
    text = "     Program PWSCF v.7.3 starts\n     convergence threshold     =      1.0E-06\n"
    text += "     celldm(1)=  10.000000  celldm(2)=   0.000000\n     crystal axes: (cart. coord.)\n"
    text += table("  a({n}) = ({v} )", steps[0].cell / alat)
    text += "     site n.     atom                  positions (alat units)\n"
    text += table("  {n}  {el}1  tau( {n}) = ({v}  )", steps[0].positions / alat, steps[0])
    for k, s in enumerate(steps):
        if k:
            text += "CELL_PARAMETERS (alat= 10.00000000)\n" + table("{v}", s.cell / alat)
            text += "ATOMIC_POSITIONS (crystal)\n" + table("{el}1 {v}  0 0 1", fractions(s), s)
        text += "!    total energy              =      -1.00000000 Ry\n"
        text += "     EXX: now go back to refine exchange calculation\n"
        text += f"!!   total energy              = {s.energy / Rydberg:16.9f} Ry\n"
        text += f"     estimated scf accuracy    <  {1e-3 if k in failed else 1e-7:.8f} Ry\n"
        text += "     Forces acting on atoms (cartesian axes, Ry/au):\n\n"
        text += table("  atom {n} type 1  force = {v}", s.forces * Bohr / Rydberg)
        text += "     The non-local contrib.  to forces\n"
        text += table("  atom {n} type 1  force = {v}", s.positions)
        text += "          total   stress  (Ry/bohr**3)          (kbar)     P=  1.00\n"
        text += table("{v}   1.00  2.00  3.00", -tensor(s) * Bohr**3 / Rydberg)
    return text + "   JOB DONE.\n"


def aims(steps, failed=()):
    text = "   Invoking FHI-aims ...\n  Input geometry:\n  | Unit cell:\n"
    text += table("  |{v}", steps[0].cell) + "  | Atomic structure:\n  |  Atom  x [A]\n"
    text += table("  |  {n}: Species {el} {v}", steps[0].positions, steps[0])
    for k, s in enumerate(steps):
        text += "   Begin self-consistency loop: Re-initialization.\n"
        text += "  Self-consistency cycle converged.\n" * (k not in failed)
        text += "  |   Analytical stress tensor - Symmetrized   |\n"
        text += table("  |  {axis} {v}  |", tensor(s))
        text += "  Energy and forces in a compact form:\n  | Total energy corrected : -1.0 eV\n"
        text += f"  | Electronic free energy        :  {s.energy:.12E} eV\n"
        text += "  Total atomic forces (unitary forces cleaned) [eV/Ang]:\n"
        text += table("  |  {n} {v}", s.forces)
        text += "  Atomic structure (and velocities) as used in the preceding time step:\n"
        text += table("  lattice_vector {v}", s.cell)
        text += table("  atom {v}  {el}\n   velocity 1.0 2.0 3.0", s.positions, s)
    return text + "   Have a nice day.\n"


def castep(steps, failed=()):
    text = " |      CCC   AA    SSS  TTTTT  EEEEE  PPPP        |\n"
    for k, s in enumerate(steps):
        structure = "  Real Lattice(Bohr)   Reciprocal Lattice(1/A)\n"
        structure += table("{v}    0.1  0.1  0.1", s.cell / Bohr)
        structure += "  x  Element    Atom        Fractional coordinates of atoms  x\n"
        structure += table("  x  {el}   {n} {v}   x", fractions(s), s) + "  xxxx\n"
        text += structure + "Calculating total energy with cut-off of  290.000eV.\n"
        text += "Final energy, E             =  -1.000000000     Ha\n"
        text += "Calculating total energy with cut-off of  300.000eV.\n"
        text += "*Warning* max. SCF cycles performed but system has not\n" * (k in failed)
        text += "Final energy, E             =  -2.000000000     Ha\n"
        text += "Final free energy (E-TS)    =  -3.000000000     Ha\n"
        text += "Dispersion corrected final energy*, Ecor.          =  -4.000000000     Ha\n"
        text += (
            f"Dispersion corrected final free energy* (Ecor.-TS) = {s.energy / Hartree:.10f} Ha\n"
        )
        text += "NB dispersion corrected est. 0K energy* =  -5.000000000     Ha\n" + structure
        text += " ****** Symmetrised Forces ******\n *  Cartesian components (Ha/Bohr)  *\n"
        text += table(" * {el}  {n} {v}  *", s.forces * Bohr / Hartree, s)
        text += " ****** Stress Tensor ******\n *  Cartesian components (GPa)  *\n"
        text += table(" *  {axis} {v}  *", tensor(s) / GPa)
    return text + "Total time          =      1.00 s\n"


def gaussian(steps, failed=(), input_orientation=True):
    text = " Entering Link 1 = l1.exe PID= 1.\n Symbolic Z-matrix:\n Charge =  0 Multiplicity = 1\n"
    text += table(" {el} {v}", steps[0].positions, steps[0])
    for k, s in enumerate(steps):
        for name, positions in [("Input", s.positions), ("Standard", s.positions[:, [1, 2, 0]])]:
            if input_orientation or name == "Standard":
                text += f"     {name} orientation:\n ----\n Center Atomic Atomic\n ----\n"
                text += table("  {n}  {z}  0 {v}", positions, s) + " ----\n"
        text += " >>>>>>>>>> Convergence criterion not met.\n" * (k in failed)
        text += " SCF Done:  E(RB2PLYP) =  -1.00000000000     A.U. after    9 cycles\n"
        text += f" E2(B2PLYP) = -0.1D+00 E(B2PLYP) = {s.energy / Hartree:.12E}\n".replace(
            "E-", "D-"
        )
        text += " Center     Atomic          Forces (Hartrees/Bohr)\n Number Number X Y Z\n ----\n"
        text += table("  {n}  {z} {v}", s.forces * Bohr / Hartree, s) + " ----\n"
    return text + " Normal termination of Gaussian 16\n"


def orca(steps, failed=()):
    text = "        * O   R   C   A *\n"
    for k, s in enumerate(steps):
        text += "CARTESIAN COORDINATES (ANGSTROEM)\n----\n" + table(" {el} {v}", s.positions, s)
        text += f"   *   SCF {'NOT ' * (k in failed)}CONVERGED AFTER  9 CYCLES   *\n"
        text += f"Total Energy : -1.0 Eh\nFINAL SINGLE POINT ENERGY  {s.energy / Hartree:.12f}\n"
        text += "DISPERSION GRADIENT\n----\n" + table(" {n}  {el}  : {v}", s.positions, s)
        text += "CARTESIAN GRADIENT\n----\n\n"
        text += table(" {n}  {el}  : {v}", -s.forces * Bohr / Hartree, s)
    return text + "      ****ORCA TERMINATED NORMALLY****\n"


def cp2k(steps, failed=(), run_type="ENERGY_FORCE"):
    text = " CP2K| version string:   CP2K version 2025.1\n GLOBAL| Project name   ice\n"
    text += f" GLOBAL| Run type   {run_type}\n"
    for k, s in enumerate(steps):
        if not k or run_type != "MD":
            text += " CELL| Volume [angstrom^3]:  1.0\n"
            for axis, row in zip("abc", s.cell, strict=True):
                text += table(f" CELL| Vector {axis} [angstrom]: {{v}}   |{axis}| = 1.0", [row])
            text += " MODULE QUICKSTEP: ATOMIC COORDINATES IN ANGSTROM\n\n Atom Kind Element\n"
            text += table("  {n}  1 {el} {z} {v}  6.00  16.0000", s.positions, s)
        text += f" *** SCF run {'NOT converged' if k in failed else 'converged in 9 steps'} ***\n"
        text += f" ENERGY| Total FORCE_EVAL ( QS ) energy [hartree]  {s.energy / Hartree:.15f}\n"
        text += " FORCES| Atomic forces [hartree/bohr]\n FORCES|   Atom  x  y  z  |f|\n"
        text += table(" FORCES|  {n} {v}  1.00000000E+00", s.forces * Bohr / Hartree)
        text += " STRESS| Analytical stress tensor [bar]\n STRESS|   x   y   z\n"
        text += table(" STRESS|  {axis} {v}", -tensor(s) / KBAR * 1000)
    return text + "  **** ****  PROGRAM ENDED AT   2025-01-01\n"


def abacus(steps, failed=(), dynamics_from=None):
    text = "   ABACUS v3.10.0\n READING UNITCELL INFORMATION\n  lattice constant (Bohr) = 2\n"
    for k, s in enumerate(steps):
        if not k or dynamics_from is None:
            text += "DIRECT COORDINATES\n  atom  x  y  z  mag\n"
            text += table("taud_{el}{n} {v}  0.0000", fractions(s), s)
            text += " Lattice vectors: (Cartesian coordinate: in unit of a_0)\n"
            text += table("{v}", s.cell / Bohr / 2)
        if dynamics_from is not None:
            text += f" STEP OF MOLECULAR DYNAMICS : {dynamics_from + k}\n"
        text += f" E_KohnSham   {s.energy / Rydberg:.9f}   {s.energy:.9f}\n"
        if k in failed:
            text += " !! convergence has not been achieved @_@\n"
        else:
            text += f" final etot is {s.energy:.9f} eV\n"
        text += " TOTAL-FORCE (eV/Angstrom)\n ----\n" + table(" {el}{n} {v}", s.forces, s)
        text += " TOTAL-STRESS (KBAR)\n ----\n" + table("{v}", -tensor(s) / KBAR) + " ----\n"
    return text + " !FINAL_ETOT_IS -1.0 eV\n"


def abinit(steps, failed=()):
    elements, types = np.unique(steps[0].numbers, return_inverse=True)
    text = ".Version 9.10.3 of ABINIT\n   typat1   " + "\n    ".join(map(str, types + 1))
    text += "\n   znucl   " + " ".join(f"{z:.5f}" for z in elements) + "\n== DATASET  1 ====\n"
    text += " Real(R)+Recip(G) space primitive vectors, cartesian coordinates (Bohr,Bohr^-1):\n"
    text += table(" R({n})= {v}  G({n})=  0.1  0.1  0.1", steps[0].cell / Bohr)
    for k, s in enumerate(steps):
        text += f" ETOT  9  {s.energy / Hartree:.12f}  -1.0E-09\n"
        text += " nstep=    9 was not enough SCF cycles to converge;\n" * (k in failed)
        text += " Cartesian components of stress tensor (hartree/bohr^3)\n"
        for diagonal, shear in (s.stress * Bohr**3 / Hartree).reshape(2, 3).T:
            text += f"  sigma(1 1)= {diagonal:.8E}  sigma(3 2)= {shear:.8E}\n"
        text += " Cartesian coordinates (xcart) [bohr]\n" + table("{v}", s.positions / Bohr)
        text += " Cartesian forces (fcart) [Ha/bohr]; max,rms= 1.0 1.0 (free atoms)\n"
        text += table("{v}", s.forces * Bohr / Hartree)
        text += " Real space primitive translations (rprimd) [bohr]\n" + table("{v}", s.cell / Bohr)
        text += f" Total energy (etotal) [Ha]= {s.energy / Hartree:.14E}\n"
    text += " cartesian coordinates (angstrom) at end:\n" + table(" {n} {v}", s.positions)
    return text + "== END DATASET(S) ====\n"


WRITERS = (outcar, vasprun, espresso, aims, castep, gaussian, orca, cp2k, abacus, abinit)
MOLECULAR = (gaussian, orca)
