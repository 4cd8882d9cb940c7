"""A build completes when the step that precompiles kernels fails or is skipped. `.ci/installs` covers its success."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from kbl import KblWarning
from kbl.support import jit

BACKEND_DIRECTORY = Path(__file__).parent.parent / "build_backend"
PYPROJECT = """
[project]
name = "kbl"
version = "0"

[tool.setuptools]
package-dir = { kbl = "kbl" }
package-data = { kbl = ["precompiled/*"] }
"""


def build_broken_package(directory, skip_value):
    """Build a package that fails on import, and return the wheel and the build's standard error."""
    (directory / "pyproject.toml").write_text(PYPROJECT)
    (directory / "kbl").mkdir()
    (directory / "kbl" / "__init__.py").write_text("raise RuntimeError('broken package')")
    command = [sys.executable, "-c", "import kbl_backend; kbl_backend.build_wheel('dist')"]
    environment = os.environ | {"PYTHONPATH": str(BACKEND_DIRECTORY), "KBL_SKIP_PRECOMPILE": skip_value}
    process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, check=True)
    [wheel_path] = directory.glob("dist/*.whl")
    return zipfile.Path(wheel_path), process.stderr


def test_failed_step_is_reported_and_its_log_is_installed(tmp_path):
    wheel, errors = build_broken_package(tmp_path, skip_value="")
    assert "precompiling kbl's kernels failed" in errors
    assert "RuntimeError: broken package" in (wheel / "kbl/precompiled/failure.log").read_text()


def test_skipped_step_does_not_run(tmp_path):
    wheel, errors = build_broken_package(tmp_path, skip_value="1")
    assert "precompiling" not in errors
    assert [path.name for path in (wheel / "kbl").iterdir()] == ["__init__.py"]


def test_first_compilation_points_to_the_log_of_a_failed_step(tmp_path, monkeypatch):
    log_path = tmp_path / "failure.log"
    log_path.touch()
    monkeypatch.setattr(jit, "BUILD_FAILURE_LOG_PATH", log_path)
    monkeypatch.setenv("KBL_KERNELS", "compiled")
    jit._report_build_failure.cache_clear()
    with pytest.warns(KblWarning, match="failed during installation; see .*failure.log"):
        jit.select_kernel(lambda: None, 0)
