"""The target of a supervised task whose sources declare none."""

from collections.abc import Sequence

from kbl.support.diagnostics import format_parameter
from kbl.support.errors import Problem

DEFAULT_TARGET_NOTE = "the target is the last column"


def choose_default_target(candidate_columns: Sequence[Sequence[str]], problems: list[Problem]) -> str | None:
    """Return the last column of the first table that has a candidate, and append a note to `problems`.

    `candidate_columns` has, for each table, the names of the columns that have no other role.
    """
    target = next((names[-1] for names in candidate_columns if names), None)
    if target is not None:
        hint = f"choose another with {format_parameter('target')}"
        problems.append(Problem(f"{DEFAULT_TARGET_NOTE}, {target!r}", None, hint, "note", routine=True))
    return target
