"""The time of installing, each learner's first run after that, and each interface against the Python API.

    python benchmarks/interfaces.py [--parts first-run interfaces] [--only aq c45] [--scale 10]

`first-run` installs this checkout in a new virtual environment, with empty caches. Each learner then runs with its own
empty run-time cache, so that none benefits from another's compilation. `interfaces` runs each learner in a fresh
process through each interface. An estimator's process also imports pandas and scikit-learn.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jobs import prepare_jobs
from processes import (
    CELL_WIDTH,
    MARK_LEGEND,
    ProcessMeasurement,
    call_in_subprocess,
    measure_command,
    measure_python_process,
)

CHECKOUT = Path(__file__).resolve().parent.parent
LEARNING_SHAPES = ("plain", "regression", "facts", "structures", "linked")
ESTIMATORS = {
    ("plain", "aq"): "AQClassifier",
    ("plain", "id3"): "ID3Classifier",
    ("plain", "c45"): "C45Classifier",
    ("plain", "cart"): "CARTClassifier",
    ("plain", "bayes"): "BayesClassifier",
    ("plain", "analogy"): "AnalogyClassifier",
    ("regression", "m5"): "M5Regressor",
    ("regression", "cart"): "CARTRegressor",
    ("regression", "law"): "SymbolicRegressor",
}
ESTIMATOR_SCRIPT = """
import pandas, kbl.estimators
frame = pandas.read_parquet({source!r})
kbl.estimators.{estimator}().fit(frame.iloc[:, :-1], frame.iloc[:, -1])
"""


class LearningJob(NamedTuple):
    shape: str
    source: str
    learner: str

    @property
    def command(self) -> str:
        return f"learn {self.source} --with {self.learner}"

    def format_label(self) -> str:
        return f"{self.learner} ({self.shape})".ljust(28)


def iter_learning_jobs(args: argparse.Namespace) -> Iterator[LearningJob]:
    """Yield the job of each learner of `args.only`, or of every learner, with its input in the working directory."""
    for shape in LEARNING_SHAPES:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            for command in call_in_subprocess(prepare_jobs, shape, args.scale).values():
                match command.split():
                    case ["learn", source, "--with", learner] if not args.only or learner in args.only:
                        yield LearningJob(shape, source, learner)


def measure_fastest(measure: Callable[[], ProcessMeasurement], repeat_count: int) -> ProcessMeasurement:
    """Return the fastest of `repeat_count` measurements, or the first if that was stopped or refused."""
    first_run = measure()
    return first_run if first_run.exit_status else min([first_run, *(measure() for _ in range(repeat_count - 1))])


def install_checkout(directory: Path) -> str:
    """Install a clean copy of the checkout under `directory`, print the times, and return the interpreter."""
    source_directory = directory / "source"
    ignore_build_output = shutil.ignore_patterns(".*", "__pycache__", "precompiled", "build", "*.egg-info")
    shutil.copytree(CHECKOUT, source_directory, ignore=ignore_build_output)
    for description, skip_value in {"without the build step": "1", "plainly": "0", "a second time": "0"}.items():
        venv.create(directory / "venv", clear=True, with_pip=True)
        python = str(directory / "venv" / "bin" / "python")
        environment = os.environ | {"KBL_SKIP_PRECOMPILE": skip_value, "NUMBA_CACHE_DIR": str(directory / "cache")}
        start = time.perf_counter()
        subprocess.run([python, "-m", "pip", "install", "-q", source_directory], env=environment, check=True)
        print(f"installing {description}: {time.perf_counter() - start:.0f} s", flush=True)
    return python


def report_first_runs(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as directory:
        python = args.python or install_checkout(Path(directory))
        print(f"{'':28}{'first run':>{CELL_WIDTH}}{'later':>{CELL_WIDTH}}{'ratio':>8}")
        for job in iter_learning_jobs(args):
            with tempfile.TemporaryDirectory() as cache_directory:
                os.environ["NUMBA_CACHE_DIR"] = cache_directory
                measure = partial(measure_command, job.command, args.timeout, python)
                first_run, later_run = measure(), measure_fastest(measure, args.repeats)
                del os.environ["NUMBA_CACHE_DIR"]
            ratio = first_run.seconds / later_run.seconds
            print(f"{job.format_label()}{first_run.format_cell()}{later_run.format_cell()}{ratio:8.1f}", flush=True)


def report_interfaces(args: argparse.Namespace) -> None:
    print(" " * 28 + "".join(name.rjust(CELL_WIDTH) for name in ("Python", "command line", "REPL", "estimator")))
    for job in iter_learning_jobs(args):
        Path("repl.in").write_text(f"learn --with {job.learner}")
        script = f"import kbl; kbl.load({job.source!r}).learn({job.learner!r})"
        measures = [
            partial(measure_python_process, ["-c", script], args.timeout),
            partial(measure_command, job.command, args.timeout),
            partial(measure_command, f"repl {job.source} < repl.in", args.timeout),
        ]
        if estimator := ESTIMATORS.get((job.shape, job.learner)):
            script = ESTIMATOR_SCRIPT.format(source=job.source, estimator=estimator)
            measures.append(partial(measure_python_process, ["-c", script], args.timeout))
        cells = [measure_fastest(measure, args.repeats).format_cell() for measure in measures]
        print(job.format_label() + "".join(cells), flush=True)


def report_startup(args: argparse.Namespace) -> None:
    import_arguments = ["-c", "import lark, networkx, numpy"]
    import_seconds = measure_fastest(partial(measure_python_process, import_arguments, args.timeout), 10).seconds
    command = "learn lenses --with aq --with id3"
    seconds = measure_fastest(partial(measure_command, command, args.timeout), 10).seconds
    print(f"{command}: {seconds:.2f} s, {seconds / import_seconds:.2f} times importing lark, networkx and numpy")


REPORTS = {"start-up": report_startup, "interfaces": report_interfaces, "first-run": report_first_runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=REPORTS, default=list(REPORTS))
    parser.add_argument("--only", nargs="+", help="learners")
    parser.add_argument("--scale", type=float, default=0.5, help="the inputs' size; 1 gives tables of 20,000 rows")
    parser.add_argument("--repeats", type=int, default=2, help="runs, of which the fastest counts")
    parser.add_argument("--timeout", type=float, default=20, help="seconds after which a job is killed")
    parser.add_argument("--python", help="the interpreter of an existing installation, for first-run")
    args = parser.parse_args()
    for part in args.parts:
        REPORTS[part](args)
    print(MARK_LEGEND)


if __name__ == "__main__":
    main()
