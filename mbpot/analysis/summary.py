"""What a model is, in a few lines."""

from collections import Counter
from pathlib import Path

from mbpot.basis import trees
from mbpot.model.file import model_of
from mbpot.model.model import Model


def summary(model: Model | str | Path) -> dict[str, str]:
    model = model_of(model)
    basis, record = model.basis, model.record
    symbols = basis.symbols
    shapes = Counter(function.shape for function in basis.functions)
    pairs = [(i, j) for i in range(len(symbols)) for j in range(i, len(symbols))]
    shortest = record.get("shortest", {})

    def core(i: int, j: int) -> str:
        name = f"{symbols[i]}-{symbols[j]}"
        seen = f"shortest seen {shortest[name]:.2f}" if shortest.get(name) else "never seen close"
        return f"{name} {basis.core.outer[i, j]:.2f} Å" + (f" ({seen})" if shortest else "")

    one_body = ", ".join(f"{s} {e:.4f} eV" for s, e in zip(symbols, model.one_body, strict=True))
    stability = record.get("stability") or record.get("stress_test", {})  # its name up to 0.3.0
    if set(symbols) - set(record.get("isolated", symbols)):
        source = "follow experiment" if "hull" in stability else "are arbitrary"
        one_body += f" (fitted: without isolated atoms in the data, cohesive energies {source})"
    lines = {
        "elements": " ".join(symbols),
        "functions": f"{len(basis)}; "
        + ", ".join(f"{trees.NAMES[s]}: {n}" for s, n in sorted(shapes.items())),
        "cutoffs": ", ".join(f"{basis.shells[k].cutoff.max():.2f} Å" for k in basis.shells_in_use),
        "core below": ", ".join(core(*pair) for pair in pairs),
        "one-body": one_body,
    }
    if basis.distances:
        lines["functions"] += f"; {len(basis.distances)} of them in distances ({basis.family.name})"
    if basis.learned_bonds:
        lines["channels"] = f"{len(basis.learned_bonds)} learned for each pair of elements"
    if model.wall:
        lines["wall"] = f"{model.wall.strength:g} eV, where atoms crowd more than in the data"
    if model.baseline:
        lines["baseline"] = f"{model.baseline}, which must be added back"
    if "cost" in record:
        is_time = record["settings"]["cost"] == "time"
        lines["cost"] = f"{record['cost']:.3g}" + (" µs per atom-step" if is_time else " functions")
        lines["penalty"] = f"{record['penalty']:.1e}"
        if "condition" in record:
            lines["penalty"] += f", condition number {record['condition']:.1e}"
        lines["weights"] = ", ".join(f"{kind} {w:.3g}" for kind, w in record["weights"].items())
        if failed := stability.get("failed"):
            lines["stability"] = f"FAILED, with {len(failed)} hole(s): {failed[0]}"
        elif "structures" in stability:
            lines["stability"] = f"passed: no hole from {stability['structures']} structures"
        if stability.get("pressure") is not None:
            lines["pressure"] = f"the data is taken to be at {stability['pressure']:g} GPa"
        lines["data"] = "{frames} frames, {atoms} atoms, sha256 {sha256}".format(**record["data"])
        if earlier := record.get("extends"):
            sets = ("{frames} frames of weight {weight:.2g}".format(**data) for data in earlier)
            lines["extends"] = f"a model of {', then '.join(sets)}"
    return lines
