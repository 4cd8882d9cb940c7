"""Running work in new processes, to measure its time and peak memory."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

CRASH_STATUS = 70  # replaces the status of an uncaught exception, 1, which kbl also uses for a negative answer
EXIT_STATUS_MARKS = frozendict({0: " ", 1: " ", 2: "!", 3: "?", CRASH_STATUS: "X"})
TIMEOUT_MARK = "+"
MARK_LEGEND = "Each cell has seconds and peak MiB.   ! refused   ? undecided within the budget   + stopped   X crashed"
CELL_WIDTH = 15


class ProcessMeasurement(NamedTuple):
    seconds: float
    peak_mib: float
    exit_status: int  # negative if a signal ended the process

    def format_cell(self) -> str:
        mark = EXIT_STATUS_MARKS.get(self.exit_status, TIMEOUT_MARK)
        return f"{self.seconds:.2f}{mark}{self.peak_mib:5.0f}".rjust(CELL_WIDTH)


def call_in_subprocess[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`, computed in another process, since children inherit this one's peak memory."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def measure_python_process(
    arguments: list[str], timeout_seconds: float, input_path: str = os.devnull, python: str = sys.executable
) -> ProcessMeasurement:
    """Run `python` with `arguments` and no output, and kill it after `timeout_seconds`."""
    with Path(input_path).open("rb") as input_file, tempfile.TemporaryFile() as error_file:
        start = time.perf_counter()
        process = subprocess.Popen([python, *arguments], stdin=input_file, stdout=subprocess.DEVNULL, stderr=error_file)
        timer = threading.Timer(timeout_seconds, process.kill)
        timer.start()
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        error_file.seek(0)
        exit_status = CRASH_STATUS if b"Traceback" in error_file.read() else process.returncode
    return ProcessMeasurement(seconds, usage.ru_maxrss / 1024, exit_status)


def measure_command(command: str, timeout_seconds: float, python: str = sys.executable) -> ProcessMeasurement:
    """Run kbl with the arguments in `command`, which may end in `< FILE`."""
    arguments, _, input_path = command.partition(" < ")
    return measure_python_process(["-m", "kbl", *arguments.split()], timeout_seconds, input_path or os.devnull, python)
