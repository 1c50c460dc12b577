"""Frames and settings in, models out: the stages of a fit, in order."""

from collections.abc import Sequence
from pathlib import Path

from ase.calculators.calculator import BaseCalculator

from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.data.given import Data, frames_of
from mbpot.data.identity import data_hash
from mbpot.engine.threads import serial_blas
from mbpot.errors import InputError
from mbpot.fit.errors import ridges_of, with_errors
from mbpot.fit.extend.extension import extension_of
from mbpot.fit.problem.labels import gather_labels
from mbpot.fit.problem.problem import pose
from mbpot.fit.problem.survey import survey_of
from mbpot.fit.progress import SILENT, Progress
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.front import Candidate
from mbpot.fit.search.search import announce, find_front
from mbpot.fit.settings import DEFAULTS, Settings, as_values, settings_from
from mbpot.fit.solve.first_fit import restrain_contrasts, weigh
from mbpot.fit.solve.penalties import first_penalty
from mbpot.fit.stability.stabilise import rehearsed, stabilise
from mbpot.fit.stability.synthetic import synthetic_for, taught
from mbpot.fit.task import Task, recorded
from mbpot.model.file import model_of
from mbpot.model.model import Model
from mbpot.teachers import teacher_calculator


def fit_model(
    frames: Data,
    settings: Settings = DEFAULTS,
    basis: Basis | Model | str | Path | None = None,
    progress: Progress = SILENT,
    *,
    extend: Model | str | Path | None = None,
    teacher: BaseCalculator | str | None = None,
) -> Model:
    """The default model of the data, or a refit of `basis`, or of a model's basis.

    `extend` is a model to add the frames to. A `teacher` labels where the data is silent.
    """
    if not isinstance(basis, Basis | None):
        basis = model_of(basis).basis
    old = None if extend is None else model_of(extend)
    frames = frames_of(frames, settings.data, progress.say)
    task = prepare(frames, settings, basis, progress, old, teacher)
    return finish(task, find_front(task.problem, task.catalogue, progress).default)


@serial_blas()
def prepare(
    frames: Sequence[Frame],
    settings: Settings,
    basis: Basis | None = None,
    progress: Progress = SILENT,
    old: Model | None = None,
    teacher: BaseCalculator | str | None = None,
) -> Task:
    """The stages before the search."""
    progress.stage("surveying the data")
    settings, synthetic = settings_from(as_values(settings)), None
    _check(settings, basis, old, teacher)
    calculator = teacher_calculator(teacher) if isinstance(teacher, str) else teacher
    if extension := extension_of(old, frames, settings, progress) if old else None:
        labels, settings, basis = extension.labels, extension.settings, extension.basis
    else:
        labels = gather_labels(frames, settings, basis.numbers if basis else None)
    survey = survey_of(labels.frames, labels.numbers, labels.weights > 0, settings.robust)
    problem, catalogue = pose(labels, survey, settings), Catalogue(survey, settings, basis)
    announce(problem, catalogue, progress)
    problem = weigh(problem, survey.trust, catalogue.small_basis(), progress)
    problem = restrain_contrasts(problem, catalogue.space, catalogue.middle, progress)
    if extension:
        problem = extension.applied_to(problem)
    if settings.repair:
        known = extension.hull_points() if extension else None
        synthetic = synthetic_for(problem, survey, (basis or catalogue.space).core, progress, known)
    if synthetic and calculator is not None:
        synthetic = taught(synthetic, problem, calculator, progress)
    if synthetic and not catalogue.given:
        problem = rehearsed(synthetic, problem, catalogue.small_basis(), progress)
    return Task(problem, survey, catalogue, synthetic, data_hash(frames), progress, extension)


def _check(settings: Settings, basis: Basis | None, old: Model | None, teacher: object) -> None:
    if old and basis:
        raise InputError("give --from or --basis-from, not both: an extended model has its basis")
    if not old and (settings.same_theory, settings.old_weight) != (None, None):
        raise InputError("same_theory and old_weight are settings for a fit with --from")
    if not isinstance(teacher, BaseCalculator | str | None):
        raise InputError(f"a teacher is an ASE calculator or its name, not {teacher!r}")
    if teacher is not None and not settings.repair:
        raise InputError(
            "a teacher labels the synthetic frames, and repair = false leaves them out"
        )


@serial_blas()
def finish(task: Task, candidate: Candidate) -> Model:
    """The stages after it, for any model of the front. They use all frames."""
    problem, synthetic, progress = task.problem, task.synthetic, task.progress
    progress.stage(f"fitting {len(candidate.basis)} functions")
    ridge, twin = ridges_of(problem, candidate, progress.advance)
    plain = ridge.fit(candidate.penalty or first_penalty(problem.settings), tune=True)
    stable = stabilise(synthetic, problem, ridge, plain, progress) if synthetic else None
    model = with_errors(problem, candidate, ridge, twin, plain, stable)
    return recorded(model, task, candidate, plain, stable)
