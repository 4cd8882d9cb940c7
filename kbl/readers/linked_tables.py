"""Detection of tables that were given as examples, but describe different things and should be joined as facts."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path

from kbl.model.literals import quote
from kbl.readers.aligned_tables import AlignedTable
from kbl.support.errors import Problem


def find_linked_tables(
    tables: Sequence[AlignedTable], declared_names: Collection[str], target: str | None
) -> Problem | None:
    """Return an error with the statements that load `tables` as examples and facts, if two files differ too much."""
    if len(tables) < 2:
        return None
    file_tables = {
        table.raw_table.position.source: table
        for table in tables
        if Path(table.raw_table.position.source).suffix not in ("", ".kbl")
    }
    name_sets = dict.fromkeys(frozenset(table.columns) for table in file_tables.values())
    if not any(_are_different_schemas(*pair, declared_names) for pair in combinations(name_sets, 2)):
        return None
    paths = sorted(file_tables, key=lambda path: target not in file_tables[path].columns)
    lines = [f"facts {_make_predicate_name(path)} from {quote(path)}" for path in paths]
    lines[0] = f"examples from {quote(paths[0])}"
    if target not in file_tables[paths[0]].columns:
        lines.insert(0, "# the examples must come from the table that has the target")
    hint = "to follow their keys, learn with relations=true from a .kbl file with these lines:"
    return Problem(
        f"{len(paths)} files have different columns, so they are not one table of examples",
        hint="\n  ".join([hint, *lines]),
    )


def _are_different_schemas(left: frozenset[str], right: frozenset[str], declared_names: Collection[str]) -> bool:
    """Return whether each table has an undeclared column of its own, and they share under half of the columns."""
    have_own_columns = all(names.difference(declared_names) for names in (left - right, right - left))
    return have_own_columns and 2 * len(left & right) < len(left | right) - 1


def _make_predicate_name(path: str) -> str:
    name = re.sub(r"\W+", "_", Path(path).name.partition(".")[0].lower())
    return name if name[:1].isalpha() else f"table_{name}"
