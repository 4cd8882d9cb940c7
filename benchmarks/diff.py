"""Time the exact diff of `aq` and `c45` on each table, and the start-up time of kbl for comparison.

python benchmarks/diff.py DATA    (DATA holds tables/*.parquet and large/adult.parquet)
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import kbl
from kbl.support.text_layout import align_columns

COLUMN_NAMES = ["table", "aq", "c45", "equivalent", "complete", "regions", "apart", "counted", "seconds"]
STARTUP_RUN_COUNT = 5


def measure_startup_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "kbl", "check", "tennis"], check=True, capture_output=True)
    return time.perf_counter() - start


def main(data_directory: Path) -> None:
    rows = [COLUMN_NAMES]
    durations = []
    for path in [*sorted(data_directory.glob("tables/*.parquet")), data_directory / "large" / "adult.parquet"]:
        workbench = kbl.load(path)
        aq_rules = workbench.learn("aq")
        c45_rules = workbench.learn("c45")
        start = time.perf_counter()
        diff = workbench.diff(aq_rules, c45_rules)
        durations.append(time.perf_counter() - start)
        count_status = "infinite" if diff.cases is None else diff.disagree is not None
        rule_counts = [len(aq_rules.rules), len(c45_rules.rules)]
        outcome = [diff.equivalent, diff.complete, len(diff.regions), len(diff.apart), count_status]
        rows.append([path.stem, *map(str, [*rule_counts, *outcome]), f"{durations[-1]:.3f}"])
    print("\n".join(align_columns(rows, "<>")))
    print(f"median {statistics.median(durations):.3f} s, slowest {max(durations):.3f} s")
    startup_seconds = statistics.median(measure_startup_seconds() for _ in range(STARTUP_RUN_COUNT))
    print(f"starting kbl (kbl check tennis): {startup_seconds:.3f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
