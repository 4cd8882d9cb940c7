"""The record of the files that kbl wrote, which is the provenance of formats that cannot hold any themselves.

Each file has one small entry in the user's state directory, with the file's kind and the digest of its content.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

lazy import platformdirs


def record_write(path: Path, kind: str) -> None:
    """Record the present content of `path` as kbl's own. If that fails, replacing the file will need `force`."""
    with suppress(OSError):
        entry = _get_entry_path(path)
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        entry.write_text(_describe_content(path, kind))


def is_unchanged_output(path: Path, kind: str) -> bool:
    """Return whether kbl wrote `path` as a file of this `kind`, and nothing has changed it since."""
    try:
        return _get_entry_path(path).read_text() == _describe_content(path, kind)
    except OSError:
        return False


def _get_entry_path(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
    return platformdirs.user_state_path("kbl") / "written" / name


def _describe_content(path: Path, kind: str) -> str:
    with path.open("rb") as file:
        return f"{kind} {hashlib.file_digest(file, 'sha256').hexdigest()}"
