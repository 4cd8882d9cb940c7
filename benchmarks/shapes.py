"""How every verb and learner scales, through the command line.

    python benchmarks/shapes.py [--shapes wide classes] [--only learn-aq diff] [--sizes tiny usual]

Each job runs in a fresh process on a tiny, a usual and a ten-times input. A job that was stopped skips the larger
inputs. `growth` is the last time over the one before it. The shapes wide, classes, values and unknown are extreme
tables, which run only if named.
"""

import argparse
import contextlib
import sys
import tempfile

from jobs import EXTREME_SHAPES, SHAPES, prepare_jobs
from processes import CELL_WIDTH, MARK_LEGEND, ProcessMeasurement, call_in_subprocess, measure_command

lazy from kbl.app.verb import list_verb_names
lazy from kbl.learners.registry import get_installed_learners

SCALES = {"tiny": 0.002, "usual": 1, "ten-times": 10}


def measure_shape(shape: str, args: argparse.Namespace) -> dict[str, list[ProcessMeasurement]]:
    """Return a measurement at each of `args.sizes` for each job of `args.only`, or for every job if that is None."""
    measurements: dict[str, list[ProcessMeasurement]] = {}
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            for job_name, command in call_in_subprocess(prepare_jobs, shape, SCALES[size]).items():
                if args.only and job_name not in args.only:
                    continue
                runs = measurements.setdefault(job_name, [])
                if not runs or runs[-1].exit_status >= 0:
                    runs.append(measure_command(command, args.timeout))
    return measurements


def print_measurements(shape: str, sizes: list[str], measurements: dict[str, list[ProcessMeasurement]]) -> None:
    print(f"{shape:18}" + "".join(size.rjust(CELL_WIDTH) for size in sizes) + f"{'growth':>8}")
    for job_name, runs in measurements.items():
        growth = f"{runs[-1].seconds / runs[-2].seconds:8.1f}" if len(runs) == len(sizes) > 1 else ""
        print(f"  {job_name:16}" + "".join(run.format_cell() for run in runs) + growth, flush=True)


def find_unmeasured_names(job_names: set[str]) -> set[str]:
    """Return the verbs and learners that no job runs."""
    measured_names = {*job_name.split("-") for job_name in job_names}
    return {*list_verb_names(), *get_installed_learners()} - measured_names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=[*SHAPES, *EXTREME_SHAPES])
    parser.add_argument("--sizes", nargs="+", choices=SCALES, default=list(SCALES))
    parser.add_argument("--only", nargs="+", help="job names; those that read learned rules need learn-save")
    parser.add_argument("--timeout", type=float, default=20, help="seconds after which a job is killed")
    args = parser.parse_args()
    job_names = set()
    for shape in args.shapes or SHAPES:
        if measurements := measure_shape(shape, args):
            print_measurements(shape, args.sizes, measurements)
            job_names |= measurements.keys()
    print(MARK_LEGEND)
    if not (args.shapes or args.only) and (unmeasured_names := find_unmeasured_names(job_names)):
        sys.exit(f"no job in jobs.py runs {', '.join(sorted(unmeasured_names))}")


if __name__ == "__main__":
    main()
