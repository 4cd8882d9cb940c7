"""Fail if a learner needs a kernel or a signature that the build step did not compile.

    pip install -e ".[test]" && python .ci/check_precompiled.py

Each learner runs compiled on tables of different sizes, types and weights, with an empty run-time cache.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import kbl

LEARNERS_BY_TARGET = {
    "label": [
        *("aq", "aq:balanced", "aq:only=k0", "aq:unknown=fractional"),
        *("c45", "c45:prune=reduced-error", "c45:split=values,criterion=gain,min_leaf=5", "c45:only=k0,min_recall=0.5"),
        *("cart", "cart:simplify", "id3", "cls", "sprint", "ae", "hcv", "gs", "analogy", "bayes", "clustering", "rote"),
    ],
    "amount": ["m5", "m5:hinges=false,simplicity=2", "cart", "analogy"],
}
LARGE_ROW_COUNT = 70_000  # an index no longer fits in 16 bits
LARGE_TABLE_LEARNERS = {"aq", "c45", "cart", "sprint", "m5"}  # the others would take minutes
OMITTED_KERNELS = {"_search_bins"}  # it runs only on tables too large to interpret, and compiles within a second


def generate_frame(row_count: int, value_count: int, class_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    numbers, counts = rng.normal(size=row_count), rng.integers(20, size=row_count)
    codes = rng.integers(value_count, size=row_count)
    labels = ((numbers > 0) + codes % 3 + (rng.random(row_count) < 0.02)) % class_count
    frame = pd.DataFrame({"x": numbers, "count": counts, "symbol": np.char.add("v", codes.astype(str))})
    return frame.assign(amount=np.abs(numbers) + codes % 2, label=np.char.add("k", labels.astype(str)))


def iter_sources() -> Iterator[tuple[str, Any, dict[str, str]]]:
    """Yield the description of each table, the table, and the options that load it."""
    frame = generate_frame(300, value_count=4, class_count=2)
    yield "tiny", frame[:40], {}
    yield "large", generate_frame(LARGE_ROW_COUNT, value_count=4, class_count=3), {}
    yield "many values", generate_frame(1500, value_count=400, class_count=4), {}
    yield "numbers only", frame.drop(columns="symbol").astype({"x": "float32", "count": "int8"}), {}
    yield "symbols only", frame.drop(columns=["x", "count"]), {}
    yield "unknowns", frame.assign(x=frame.x.mask(frame.index % 7 == 0), symbol=frame.symbol.shift()), {}
    yield "integer weights", frame.assign(weight=frame.index % 3 + 1), {"weights": "weight"}
    yield "fractional weights", frame.assign(weight=frame.index / 100 + 0.5), {"weights": "weight"}
    yield "read-only Arrow buffers", pa.Table.from_pandas(frame), {}


def iter_completed_jobs() -> Iterator[str]:
    """Run each learner on each table, and yield a description of the job after each."""
    for (description, table, options), (target, learners) in product(iter_sources(), LEARNERS_BY_TARGET.items()):
        for learner in learners:
            if len(table) < LARGE_ROW_COUNT or learner in LARGE_TABLE_LEARNERS:
                workbench = kbl.load(table, target=target, ignore=LEARNERS_BY_TARGET.keys() - {target}, **options)
                with suppress(kbl.NotApplicable):
                    workbench.learn(learner)
                yield f"{learner} on the table {description!r}"


def main() -> None:
    warnings.simplefilter("ignore", kbl.KblWarning)
    failures = []
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ |= {"KBL_KERNELS": "compiled", "NUMBA_CACHE_DIR": cache_directory}
        for job in iter_completed_jobs():
            for path in list(Path(cache_directory).glob("*.nbc")):
                path.unlink()
                if (kernel_name := path.name.partition("-")[0]) not in OMITTED_KERNELS:
                    failures.append(f"{job} compiled {kernel_name}")
    if failures:
        sys.exit(
            "\n".join([*failures, "each kernel needs one signature, and a workload in build_backend/workloads.py"])
        )


if __name__ == "__main__":
    main()
