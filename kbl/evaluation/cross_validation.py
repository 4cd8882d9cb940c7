"""Cross-validation: running a learner on each fold, in sequence, in threads or on a cluster."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from kbl.learners.model_dependencies import prepare_fold_knowledge
from kbl.learners.registry import LearnerSpec
from kbl.model.columns import Array
from kbl.support.compile_interrupts import forward_interrupts
from kbl.support.diagnostics import suppress_diagnostics
from kbl.support.errors import NotApplicable
from kbl.support.threads import get_thread_count
from kbl.tasks.base import Evaluator
lazy from kbl.support.dask_backend import map_on_cluster


@dataclass(frozen=True)
class FoldRun:
    outcome: Any  # of the evaluator's own type
    fit_seconds: float


type FoldJob = Callable[[Array], FoldRun]
type FoldMapper = Callable[[FoldJob, Sequence[Array]], Iterable[FoldRun]]  # like `map`: a run for each fold, in order


def run_fold(evaluator: Evaluator[Any, Any, Any], spec: LearnerSpec, fold: Array) -> FoldRun:
    """Learn without the labels of `fold`, and test on it."""
    start = time.perf_counter()
    training_kb = evaluator.hide_fold(fold)
    try:
        training_kb = prepare_fold_knowledge(training_kb, spec)
        result = spec.run(training_kb)
    except NotApplicable:
        result = None
    fit_seconds = time.perf_counter() - start
    return FoldRun(evaluator.test_on_fold(training_kb, result, fold), fit_seconds)


def map_folds_in_sequence(job: FoldJob, folds: Sequence[Array]) -> Iterator[FoldRun]:
    return map(partial(_run_without_diagnostics, job), folds)


def map_folds_on_cluster(job: FoldJob, folds: Sequence[Array]) -> list[FoldRun]:
    """Run the folds on the connected Dask cluster. `job` holds the examples and facts, so no worker reads a file."""
    return map_on_cluster(partial(_run_without_diagnostics, job), folds)


def _run_without_diagnostics(job: FoldJob, fold: Array) -> FoldRun:
    """A fold's warnings would repeat those of the run on all examples."""
    with suppress_diagnostics():
        return job(fold)


def map_folds_in_threads(job: FoldJob, folds: Sequence[Array]) -> Iterator[FoldRun]:
    """Run a fold on each core. If the caller stops iterating, a running learner is cancelled at its next report."""
    cancel_event = threading.Event()
    with suppress_diagnostics(cancel_event):
        context = copy_context()
    pool = ThreadPoolExecutor(min(len(folds), get_thread_count()))
    try:
        with forward_interrupts():
            yield from pool.map(lambda fold: context.copy().run(job, fold), folds)
    finally:
        cancel_event.set()
        pool.shutdown(wait=False, cancel_futures=True)
