"""The table files of a directory or a glob pattern."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kbl.readers.compression import get_content_suffix
from kbl.readers.files import get_table_format, is_table_path
from kbl.support.errors import KblError, Position

_GLOB_CHARACTERS = frozenset("*?[")
_METADATA_PREFIXES = (".", "_", "~$")  # of hidden files, of files such as _SUCCESS, and of Excel's lock files
_UNSUPPORTED_TABLE_SUFFIXES = (".arrow", ".avro", ".dbf", ".dta", ".feather", ".orc", ".rds", ".sas7bdat", ".sav")


def find_table_files(source: Any) -> list[Path] | None:
    """Return the sorted table files of a directory or the matches of a glob pattern, or None for other sources."""
    if not isinstance(source, str | os.PathLike):
        return None
    # Unlike `Path`, `os.path` accepts an unknown ~user and does not take "" for the working directory.
    pattern = os.path.expanduser(source)  # noqa: PTH111
    if os.path.isfile(pattern):  # noqa: PTH113
        return None
    if os.path.isdir(pattern):  # noqa: PTH112
        return sorted(_iter_directory(Path(pattern)), key=_get_sort_key) or None
    if _GLOB_CHARACTERS.isdisjoint(pattern):
        return None
    paths: set[Path] = set()
    for match in map(Path, glob.glob(pattern, recursive=True)):  # noqa: PTH207
        if match.is_dir():
            paths.update(_iter_directory(match) if "=" in match.name else ())
        elif match.is_file() and (get_table_format(match) or not match.name.startswith(_METADATA_PREFIXES)):
            paths.add(match)
    if not paths:
        raise KblError(f"no file matches {pattern!r}")
    return sorted(paths, key=_get_sort_key)


def _iter_directory(directory: Path) -> Iterator[Path]:
    """Yield the table files at any depth. Raises `KblError` at a table in a format that kbl does not read."""
    for parent, directory_names, file_names in directory.walk(on_error=_raise_error, follow_symlinks=True):
        directory_names[:] = [
            name for name in directory_names if "=" in name or not name.startswith(_METADATA_PREFIXES)
        ]
        for path in (parent / name for name in file_names if not name.startswith(_METADATA_PREFIXES)):
            suffix = get_content_suffix(path)
            if suffix in _UNSUPPORTED_TABLE_SUFFIXES:
                hint = "convert it to CSV or Parquet, or name the other files with a pattern"
                raise KblError(f"kbl does not read {suffix} tables", Position(str(path)), hint)
            if is_table_path(path) and suffix != ".names":  # the .data file of a C4.5 pair stands for both
                yield path


def _raise_error(error: OSError) -> None:
    raise KblError(f"cannot read the directory: {error.strerror}", Position(str(error.filename))) from error


def _get_sort_key(path: Path) -> list[str | int]:
    """Return a key that compares runs of digits as numbers, so that part 10 follows part 9."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]
