"""The build backend: setuptools, after a step that compiles the kernels into `kbl/precompiled`.

`KBL_SKIP_PRECOMPILE=1` skips the step. If it fails, the package is still built, and compiles its kernels on first use.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import (  # noqa: F401 - the hooks that are used unchanged
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

# A frontend calls each hook in the root of the source tree.
PRECOMPILED_DIRECTORY = Path("kbl/precompiled")
FAILURE_LOG_PATH = PRECOMPILED_DIRECTORY / "failure.log"  # `kbl.support.jit` reports it, as pip hides a build's output

# The dependencies that the step imports. Installing the others in the build environment would only slow the build.
_BUILD_DEPENDENCIES = ("lark", "networkx", "numba", "numpy", "platformdirs", "scipy", "wcwidth")


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    if _is_skipped():
        return []
    dependencies = _read_pyproject()["project"]["dependencies"]
    return [dependency for dependency in dependencies if dependency.startswith(_BUILD_DEPENDENCIES)]


get_requires_for_build_editable = get_requires_for_build_wheel


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    _precompile_kernels()
    shutil.rmtree("build/lib" / PRECOMPILED_DIRECTORY, ignore_errors=True)  # setuptools would ship outdated entries
    return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    _precompile_kernels()
    if not _is_skipped():
        compileall.compile_dir("kbl", quiet=2)  # pip writes bytecode only for the files that it copies
    return build_meta.build_editable(wheel_directory, config_settings, metadata_directory)


def _is_skipped() -> bool:
    return os.environ.get("KBL_SKIP_PRECOMPILE", "") not in ("", "0")


def _read_pyproject() -> dict[str, Any]:
    return tomllib.loads(Path("pyproject.toml").read_text("utf-8"))


def _precompile_kernels() -> None:
    """Replace the content of `PRECOMPILED_DIRECTORY`. Its valid entries are reused, through the staged copy."""
    if _is_skipped():
        return
    with tempfile.TemporaryDirectory() as staging_directory:
        _stage_package(Path(staging_directory))
        shutil.rmtree(PRECOMPILED_DIRECTORY, ignore_errors=True)
        PRECOMPILED_DIRECTORY.mkdir(exist_ok=True)
        command = [sys.executable, str(Path(__file__).with_name("precompile.py")), str(PRECOMPILED_DIRECTORY)]
        import_path = os.pathsep.join(filter(None, [staging_directory, os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": import_path, "PYTHONDONTWRITEBYTECODE": ""}
        process = subprocess.run(command, env=environment, stderr=subprocess.PIPE, check=False)
    if process.returncode:
        FAILURE_LOG_PATH.write_bytes(f"exit status {process.returncode}\n".encode() + process.stderr)
        sys.stderr.buffer.write(process.stderr)
        print("warning: precompiling kbl's kernels failed, so they will be compiled on first use", file=sys.stderr)


def _stage_package(directory: Path) -> None:
    """Lay out the package and its entry points in `directory`, as an installer would."""
    for package, source_directory in _read_pyproject()["tool"]["setuptools"]["package-dir"].items():
        shutil.copytree(source_directory, directory.joinpath(*package.split(".")))
    prepare_metadata_for_build_wheel(str(directory))
