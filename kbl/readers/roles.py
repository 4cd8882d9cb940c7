"""Resolution of column roles, and reading of the key and weight columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.columns import Array, Mask
from kbl.model.tables import MAX_WEIGHT
from kbl.readers.aligned_tables import AlignedTable, get_column_names
from kbl.readers.raw import RawColumn
from kbl.readers.type_inference.cell_errors import report_invalid_cells
from kbl.readers.type_inference.conversion import convert_columns
from kbl.support.errors import Problem, make_unknown_name_error


def get_role_columns(roles: Roles) -> list[str]:
    """Return the names of the columns that have a role."""
    return [name for name in (roles.target, roles.key, roles.weights, *roles.ignored) if name is not None]


def resolve_roles(
    roles: Roles, tables: Sequence[AlignedTable], declared_names: Collection[str], problems: list[Problem]
) -> Roles:
    """Return `roles`, completed by the roles that the files declare. Errors are appended to `problems`."""
    known_names = dict.fromkeys([*get_column_names(tables), *declared_names])
    for name in get_role_columns(roles):
        # Without a table, only the target is checked: the other columns may be loaded later.
        if name not in known_names and (tables or name == roles.target):
            problems += make_unknown_name_error("column", name, known_names, roles.positions.get(name)).problems
    for table in tables:
        roles = _merge_file_roles(roles, table, declared_names)
    if roles.target is not None and roles.target in (roles.key, roles.weights, *roles.ignored):
        message = f"the target {roles.target!r} cannot also be the key, the weights or ignored"
        problems.append(Problem(message, roles.positions.get(roles.target)))
    return roles


def _merge_file_roles(roles: Roles, table: AlignedTable, declared_names: Collection[str]) -> Roles:
    """Return `roles` with the roles that `table` declares for columns that have none yet."""
    assigned_names = get_role_columns(roles)
    unassigned_names: dict[str | None, str] = {
        file_name: name
        for file_name, name in zip(table.raw_table.column_names, table.columns)
        if name not in assigned_names
    }
    file_roles = table.raw_table.roles
    ignored_names = [unassigned_names[name] for name in file_roles.ignored if name in unassigned_names]
    return replace(
        roles,
        target=roles.target or unassigned_names.get(file_roles.target),
        weights=roles.weights or unassigned_names.get(file_roles.weights),
        ignored=(*roles.ignored, *(name for name in ignored_names if name not in declared_names)),
    )


def read_keys(tables: Sequence[AlignedTable], column_name: str | None, problems: list[Problem]) -> Array | None:
    """Return the key of each row, or None if there is no key column. An unknown key in row 3 becomes `e3`."""
    if column_name is None or column_name not in get_column_names(tables):
        return None
    raw_columns = [table.get_column(column_name).to_text_column() for table in tables]
    if len(raw_columns) == 1 and raw_columns[0].is_identifier:
        return np.array(raw_columns[0].texts, object)
    keys: list[str] = []
    for column in raw_columns:
        start = len(keys)
        cells = column.expand_to_cells(column.values, None).tolist()
        keys += [f"e{row_number}" if cell is None else cell for row_number, cell in enumerate(cells, start + 1)]
        if len(set(keys)) < len(keys):
            duplicate_mask = _get_duplicate_mask(keys)[start:]
            reason = "names an earlier example too"
            report_invalid_cells(column, duplicate_mask, reason, problems, lambda row: "every key must be different")
    return np.array(keys, object)


def read_case_keys(table: AlignedTable, column_name: str | None) -> Array | None:
    """Return the key of each new case, or None if there is no key column. An unknown key is the row's index."""
    if column_name is None or column_name not in table.columns:
        return None
    column = table.columns[column_name].to_text_column()
    keys = column.expand_to_cells(column.values, None)
    unknown_rows = np.flatnonzero(column.expand_to_cells([value is None for value in column.values], True, bool))
    keys[unknown_rows] = unknown_rows.tolist()
    return keys


def _get_duplicate_mask(keys: Sequence[str]) -> Mask:
    first_rows: dict[str, int] = {}
    return np.array([first_rows.setdefault(key, row) != row for row, key in enumerate(keys)])


def read_weights(tables: Sequence[AlignedTable], column_name: str | None, problems: list[Problem]) -> Array | None:
    """Return the weight of each row, or None if there is no weight column. A table that lacks it has weights of 1."""
    if column_name is None or column_name not in get_column_names(tables):
        return None
    weight_arrays = []
    for table in tables:
        column = table.columns.get(column_name) or RawColumn(column_name, np.ones(len(table.raw_table)))
        problem_count = len(problems)
        weights = convert_columns(Attribute(column_name, Kind.NUMBER), [column], problems).data
        if len(problems) == problem_count:
            invalid_mask = ~((weights >= 0) & (weights <= MAX_WEIGHT))
            report_invalid_cells(
                column, invalid_mask, "is not a weight", problems, lambda row: f"give a number from 0 to {MAX_WEIGHT:g}"
            )
        weight_arrays.append(np.fmax(weights, 0))
    return np.concatenate(weight_arrays)
