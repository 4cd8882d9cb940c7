"""CPU seconds of each analysis, picture and export, on each model type, at a usual and a ten-times size.

    python benchmarks/analyses.py [--models id3 dense] [--only audit export-sql]

The models are in memory, so the figures exclude starting and loading. `shapes.py` times the command line.
"""

import argparse
import contextlib
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from jobs import generate_table, prepare_rule_jobs

import kbl
from kbl.output.exports import list_formats

type Job = Callable[[], object]

SCALES = (1, 10)
MODEL_NAME = "many"  # as in `prepare_rule_jobs`


def learn_model(learner: str, row_count: int, scale: int, target: str = "label", **shape: int) -> kbl.Workbench:
    """Return a workbench with the model of `learner`. A numeric `target` is made to depend on other columns."""
    frame = generate_table(row_count * scale, **shape)
    if target != "label":
        frame[target] = frame.x1 * frame.label.cat.codes + frame.x2.abs() + frame[target]
    workbench = kbl.load(frame, target=target)
    workbench.learn(learner, name=MODEL_NAME)
    return workbench


def load_dense_rules(scale: int) -> kbl.Workbench:
    prepare_rule_jobs(1000 * scale)
    return kbl.load("r.kbl", "t.parquet")


MODELS: dict[str, Callable[[int], kbl.Workbench]] = {
    "id3": partial(learn_model, "id3", 30_000),
    "dense": load_dense_rules,
    "unpruned": partial(learn_model, "c45:prune=none,simplify=false", 10_000),
    "aq": partial(learn_model, "aq", 10_000),
    "classes": partial(learn_model, "c45", 5_000, class_count=200),
    "values": partial(learn_model, "cart", 5_000, value_count=2_000),
    "wide": partial(learn_model, "id3", 300, column_count=1_000),
    "rote": partial(learn_model, "rote", 1_000),
    "m5": partial(learn_model, "m5", 5_000, target="x0"),
    "regression-tree": partial(learn_model, "cart", 5_000, target="x0"),
    "bayes": partial(learn_model, "bayes", 10_000),
    "analogy": partial(learn_model, "analogy", 2_000),
}


def list_jobs(workbench: kbl.Workbench) -> dict[str, Job]:
    name = MODEL_NAME
    is_numeric = workbench.knowledge.target.numeric
    as_class = None if is_numeric else "k1"
    other = workbench.learn("cart:max_depth=4", name="other")
    model = workbench.result(name)
    edited = replace(model, name="edited", rules=model.rules[1:]) if model.rule_count else other
    jobs: dict[str, Job] = {
        "check": workbench.check,
        "explain": lambda: workbench.explain(name, 1),
        "explain-case": lambda: workbench.explain(name, case="x1=0.5,c0=v1"),
        "audit": lambda: workbench.audit(name),
        "audit-save": lambda: workbench.audit(name).cleaned,
        "monotonic": lambda: workbench.audit(name, monotonic_increasing="x1", as_class=as_class),
        "independent": lambda: workbench.audit(name, independent_of="c4"),
        "diff-edit": lambda: workbench.diff(name, edited),
        "diff-other": lambda: workbench.diff(name, other),
        "consult": lambda: workbench.consult(name).question,
        "draw": lambda: workbench.draw("model.svg", name, force=True),
        "report": lambda: workbench.compare(name, other, html="report.html", force=True),
    }
    return jobs | {f"export-{to}": partial(workbench.export, to, name) for to in list_formats()}


def measure_job(job: Job) -> str:
    """Return the CPU seconds of `job` and its text, with a mark if it is refused or incomplete."""
    start = time.process_time()
    try:
        result = job()
        repr(result)
        mark = " " if getattr(result, "complete", True) else "?"
    except kbl.KblError:
        mark = "!"
    return f"{time.process_time() - start:8.2f}{mark}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--only", nargs="+", help="job names")
    args = parser.parse_args()
    warnings.simplefilter("ignore", kbl.KblWarning)
    for model in args.models:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            workbenches = [MODELS[model](scale) for scale in SCALES]
            print(model, *(workbench.result(MODEL_NAME).describe_size() for workbench in workbenches), sep="; ")
            job_tables = list(map(list_jobs, workbenches))
            for job_name in args.only or job_tables[0]:
                print(f"  {job_name:16}", *(measure_job(jobs[job_name]) for jobs in job_tables), flush=True)
    print("! refused   ? incomplete")


if __name__ == "__main__":
    main()
