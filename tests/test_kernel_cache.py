"""When kernels are compiled, that they run whatever the state of their cache, and that Ctrl-C stops compilation."""

import os
import shutil
import subprocess
import sys

import pytest

HELPER_SOURCE = """
from constants import FACTOR
from kbl.support.jit import kernel

@kernel
def scale(number):
    return number * FACTOR
"""
EQUIVALENT_SOURCE = """
from constants import FACTOR
from kbl.support.jit import interpret_as

def scale_with_numpy(number):
    return 0  # differs from the loop, to show which one ran

@interpret_as(scale_with_numpy)
def scale(number):
    return number * FACTOR
"""
SCRIPT = """
import ctypes, resource, signal, sys, time
from helper import scale
from kbl.support.jit import select_kernel

def add_one(number):
    return scale(number) + 1

if "plain" in sys.argv:
    print(select_kernel(add_one, 0)(3))
    sys.exit()
if "select" in sys.argv:  # each further argument is a job: its estimated seconds and its actual seconds
    clock = 0.0
    time.process_time = lambda: clock
    for job in sys.argv[2:]:
        estimated_seconds, actual_seconds = map(float, job.split(":"))
        print("plain" if select_kernel(add_one, estimated_seconds * 2e6) is add_one else "compiled", end=" ")
        clock += actual_seconds
    print("numba" in sys.modules)
    sys.exit()
compiled = select_kernel(add_one, float("inf"))
if "full" in sys.argv:
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
if "interrupt" in sys.argv:  # as in LLVM's callbacks, an exception in this one is discarded
    from numba.core import event
    class Interrupter(event.Listener):
        on_start = staticmethod(lambda _: ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))())
        on_end = staticmethod(lambda _: None)
    event.register("numba:compile", Interrupter())
try:
    print(compiled(3), "hit" if compiled.stats.cache_hits else "miss")
except KeyboardInterrupt:
    print("interrupted", len(compiled.signatures))
"""


def run_script(directory, *arguments, **variables):
    """Run the kernel in `directory` in a new process, and return the output."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "KBL_KERNELS"))}
    environment |= {"XDG_CACHE_HOME": str(directory / "user-cache")} | variables
    command = [sys.executable, "-B", directory / "script.py", *arguments]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.strip()


def write_sources(directory):
    (directory / "constants.py").write_text("FACTOR = 2")
    (directory / "helper.py").write_text(HELPER_SOURCE)
    (directory / "script.py").write_text(SCRIPT)
    return directory


@pytest.fixture
def uncached(tmp_path):
    """A directory with the sources of a kernel."""
    return write_sources(tmp_path)


@pytest.fixture(scope="module")
def compiled_directory(tmp_path_factory):
    directory = write_sources(tmp_path_factory.mktemp("compiled"))
    assert run_script(directory) == "7 miss"
    return directory


@pytest.fixture
def cached(compiled_directory, tmp_path):
    """A directory with the sources of a kernel and its cache entry, which was compiled at another path."""
    return shutil.copytree(compiled_directory, tmp_path / "copy", copy_function=shutil.copyfile)


def test_uncached_kernel_is_compiled_once_interpretation_adds_up_to_seconds(uncached):
    assert run_script(uncached, "select", "0.9:0.9", "0.9:0.9") == "plain plain False"
    assert run_script(uncached, "select", "0.9:0.9", "0.9:0.9", "0.9:0.9") == "plain plain compiled True"


def test_cached_kernel_is_loaded_once_interpretation_outweighs_importing_numba(cached):
    assert run_script(cached, "select", "0.1:0.1", "0.1:0.1", "0:0") == "plain compiled compiled True"


def test_interpreted_work_counts_neither_repeated_selections_nor_other_work(cached):
    assert run_script(cached, "select", "0.05:0.01", "0.05:0.01", "0.05:9", "0.05:0") == "plain " * 4 + "False"


def test_entry_for_another_cpu_is_a_miss(cached):
    assert run_script(cached, "select", "1:1", NUMBA_CPU_NAME="generic") == "plain True"


def test_kernel_runs_without_a_writable_cache_directory(uncached):
    blocking_file = uncached / "__pycache__"  # unlike a file mode, it also stops root
    blocking_file.touch()
    assert run_script(uncached, HOME=str(blocking_file), XDG_CACHE_HOME=str(blocking_file)) == "7 miss"


def test_kernel_runs_on_a_full_disk(uncached):
    assert run_script(uncached, "full") == "7 miss"
    assert list(uncached.glob("__pycache__/*")) == []


def test_damaged_cache_is_rebuilt(cached):
    [path] = cached.glob("__pycache__/*.nbc")
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes(content[:middle] + b"\xff" * 64 + content[middle + 64 :])
    assert [run_script(cached), run_script(cached)] == ["7 miss", "7 hit"]


@pytest.mark.parametrize(
    ("file_name", "source"), [("helper.py", HELPER_SOURCE.replace("* F", "* 5 * F")), ("constants.py", "FACTOR = 10")]
)
def test_editing_a_callee_or_its_constant_invalidates_the_cache(cached, file_name, source):
    (cached / file_name).write_text(source)
    assert run_script(cached) == "31 miss"


def test_loop_is_compiled_in_place_of_its_numpy_equivalent_and_invalidates_the_cache(uncached):
    (uncached / "helper.py").write_text(EQUIVALENT_SOURCE)
    assert run_script(uncached, "plain") == "1"
    assert run_script(uncached) == "7 miss"
    (uncached / "constants.py").write_text("FACTOR = 10")
    assert run_script(uncached) == "31 miss"


def test_interrupt_in_a_callback_stops_compilation(uncached):
    assert run_script(uncached, "interrupt") == "interrupted 0"
