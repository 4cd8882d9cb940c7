"""Time a look-up in a rote memory of a thousand entries and of a million.

Run: python benchmarks/memory.py [DIRECTORY for the temporary files]
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from kbl.learners.rote.memory import Entry, Memory

ENTRY_COUNTS = (1_000, 1_000_000)
ROUND_COUNT = 9
LOOK_UPS_PER_ROUND = 3_000


def make_case(index):
    return {"make": f"make{index % 1000}", "part": f"part{index // 1000}"}


def create_memory(path, entry_count):
    memory = Memory(path)
    with memory.transaction():
        for index in range(entry_count):
            memory.store(Entry("cost", make_case(index), index))
    return memory


def measure_look_up(memory, entry_count, rng):
    """Return the mean microseconds of a hit on a random entry, including the write that marks it as used."""
    indices = [rng.randrange(entry_count) for _ in range(LOOK_UPS_PER_ROUND)]
    start = time.perf_counter()
    for index in indices:
        assert memory.look_up("cost", make_case(index)).answer == index
    return (time.perf_counter() - start) / LOOK_UPS_PER_ROUND * 1e6


def main(parent_directory=None):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory(dir=parent_directory) as directory:
        memories = {
            entry_count: create_memory(Path(directory, f"{entry_count}.db"), entry_count)
            for entry_count in ENTRY_COUNTS
        }
        for capacity in (None, 2 * ENTRY_COUNTS[-1]):  # a capacity adds an index; this one evicts nothing
            for memory in memories.values():
                memory.set_capacity(capacity)
            timings = [
                [measure_look_up(memories[entry_count], entry_count, rng) for entry_count in ENTRY_COUNTS]
                for _ in range(ROUND_COUNT)
            ]
            small_median, large_median = map(statistics.median, zip(*timings))
            print(
                f"capacity {capacity}: {small_median:.0f} µs among {ENTRY_COUNTS[0]:,},",
                f"{large_median:.0f} µs among {ENTRY_COUNTS[1]:,},",
                f"ratio {large_median / small_median:.2f}",
            )
        for memory in memories.values():
            memory.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
