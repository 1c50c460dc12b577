"""Learning curves of the models in Müller's talk on learning for many-particle systems, beside
mbpot's, on MD17 energies. It draws docs/baselines.png, and needs scikit-learn.

    python benchmarks/baselines.py [MOLECULE...]
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations_with_replacement

import matplotlib.pyplot as plt
import numpy as np
from ase.units import kcal, mol
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from timing import ROOT, SHARED

from mbpot import Frame, Settings, fit_model, read_frames
from mbpot.scoring.predict import predict

SIZES = (100, 300, 1000)
COPIES = 8  # randomly sorted Coulomb matrices of each frame
RADII, SMEARING = np.arange(0.8, 7.0, 0.05), 0.05  # Å

Frames = Sequence[Frame]


def coulomb(frame: Frame) -> np.ndarray:
    """Z Z' / r, and Z^2.4 / 2 on the diagonal."""
    z, r = frame.numbers, cdist(frame.positions, frame.positions)
    matrix = np.outer(z, z) / (r + np.eye(len(z)))
    np.fill_diagonal(matrix, z**2.4 / 2)
    return matrix


def eigenspectrum(frame: Frame) -> np.ndarray:
    return np.linalg.eigvalsh(coulomb(frame))


def sorted_coulomb(frame: Frame, noise: np.ndarray | float = 0.0) -> np.ndarray:
    """The upper triangle, with the atoms in the order of their rows' lengths plus `noise`."""
    matrix = coulomb(frame)
    order = np.argsort(np.linalg.norm(matrix, axis=1) + noise)
    return matrix[np.ix_(order, order)][np.triu_indices(len(order))]


def radial_distributions(frame: Frame) -> np.ndarray:
    """g(r) of each pair of elements, for each atom of the first and each volume of shell."""
    curves = []
    for a, b in combinations_with_replacement(np.unique(frame.numbers), 2):
        r = cdist(frame.positions[frame.numbers == a], frame.positions[frame.numbers == b])
        peaks = np.exp(-0.5 * ((r[r > 0, None] - RADII) / SMEARING) ** 2)
        curves.append(peaks.sum(axis=0) / len(r) / RADII**2)
    return np.concatenate(curves)


def energies(frames: Frames) -> np.ndarray:
    return np.array([frame.energy for frame in frames]) * mol / kcal


def kernel_ridge(describe: Callable, kernel: str, train: Frames, test: Frames) -> np.ndarray:
    """The kernel's width and the penalty come from five folds of the training frames."""
    x, mean = np.array([describe(frame) for frame in [*train, *test]]), energies(train).mean()
    metric = {"Gaussian": "sqeuclidean", "Laplacian": "cityblock"}[kernel]
    distances, searches = cdist(x, x[: len(train)], metric), []
    for width in np.median(distances[: len(train)]) * 4.0 ** np.arange(-1, 4):
        own, unseen = np.split(np.exp(-distances / width), [len(train)])
        search = GridSearchCV(KernelRidge(kernel="precomputed"), {"alpha": np.logspace(-9, -1, 5)})
        searches.append(
            (search.fit(own, energies(train) - mean).best_score_, search.predict(unseen))
        )
    return mean + max(searches, key=lambda found: found[0])[1]


def network(train: Frames, test: Frames) -> np.ndarray:
    """Two hidden layers on randomly sorted matrices; a prediction is the mean over its copies."""
    rng = np.random.default_rng(0)

    def copies(frames: Frames) -> list[np.ndarray]:
        return [sorted_coulomb(f, rng.normal(size=len(f))) for f in frames for _ in range(COPIES)]

    scaler, y = StandardScaler().fit(x := copies(train)), energies(train)
    model = MLPRegressor(
        hidden_layer_sizes=(400, 100), alpha=0.1, max_iter=400, tol=1e-3, random_state=0
    )
    model.fit(
        scaler.transform(x).astype("f4"), np.repeat((y - y.mean()) / y.std(), COPIES).astype("f4")
    )
    found = model.predict(scaler.transform(copies(test))).reshape(-1, COPIES).mean(axis=1)
    return y.mean() + y.std() * found


def mbpot(settings: Settings, train: Frames, test: Frames) -> np.ndarray:
    return energies(list(predict(fit_model(train, settings), test)))


DESCRIPTORS = {
    "eigenspectrum": eigenspectrum,
    "sorted Coulomb matrix": sorted_coulomb,
    "radial distributions": radial_distributions,
}
MODELS = {
    f"{kernel}, {name}": partial(kernel_ridge, describe, kernel)
    for name, describe in DESCRIPTORS.items()
    for kernel in ("Gaussian", "Laplacian")
} | {
    "network, random sorting": network,
    "mbpot, energies only": partial(mbpot, Settings(force_weight=0, repair=False)),
    "mbpot, with forces, cost 0.5": partial(mbpot, Settings(max_cost=0.5, repair=False)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("molecules", nargs="*", default=["ethanol"])
    names = parser.parse_args().molecules
    figure, axes = plt.subplots(
        1, len(names), figsize=(3 + 3.6 * len(names), 3.6), squeeze=False, layout="constrained"
    )
    for name, axis in zip(names, axes[0], strict=True):
        train, test = (
            read_frames([SHARED / "data" / "md17" / f"{name}-{part}.extxyz.gz"])
            for part in ("train", "test")
        )
        for label, model in MODELS.items():
            errors = [abs(model(train[:size], test) - energies(test)).mean() for size in SIZES]
            print(
                f"| {name} | {label} | " + " | ".join(f"{e:.2f}" for e in errors) + " |", flush=True
            )
            axis.loglog(SIZES, errors, "o-" if "mbpot" in label else ".--", label=label)
        axis.set(title=name, xlabel="training frames", ylabel="test energy MAE, kcal/mol")
        axis.set_xticks(SIZES, map(str, SIZES))
        axis.grid(alpha=0.3, which="both")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside right center", fontsize="small")
    figure.savefig(ROOT / "docs" / "baselines.png", dpi=100)


if __name__ == "__main__":
    main()
