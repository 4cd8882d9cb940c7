"""The test for a Prolog source, apart from the reader so that other sources do not import that."""

from pathlib import PurePath


def is_prolog_path(path: PurePath | str) -> bool:
    return PurePath(path).suffix.lower() == ".pl"
