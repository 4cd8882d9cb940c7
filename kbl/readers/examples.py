"""Conversion of raw tables to one typed table: training examples, or new cases to classify."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.columns import UNKNOWN, Column, SourceCells
from kbl.model.literals import format_word
from kbl.model.tables import Table
from kbl.readers.aligned_tables import AlignedTable, align_tables, get_column_names
from kbl.readers.linked_tables import find_linked_tables
from kbl.readers.raw import RawColumn, RawTable, make_open_domain
from kbl.readers.roles import get_role_columns, read_case_keys, read_keys, read_weights, resolve_roles
from kbl.readers.type_inference import domains, exclusion
from kbl.readers.type_inference.conversion import convert_cases, convert_columns, convert_pretyped_column
from kbl.readers.type_inference.string_columns import (
    has_only_numerals,
    is_string_column,
    prepare_strings,
    restrict_literals,
)
from kbl.readers.type_inference.unseen_values import TrainingValueFinder, find_unseen_values
from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError, Problem, suggest_name

# Takes the candidate column names of each table and a list to append problems to, and returns the target's name.
type TargetChooser = Callable[[Sequence[Sequence[str]], list[Problem]], str | None]


@dataclass(frozen=True)
class AssembledExamples:
    """A typed table with its schema, and the problems found while converting it."""

    table: Table
    attributes: Mapping[str, Attribute]  # without the key, the weights and the ignored columns
    roles: Roles
    excluded_columns: Mapping[str, str]  # the reason, for each undeclared column that is unsuitable for learning
    problems: tuple[Problem, ...]


def assemble_examples(
    raw_tables: Sequence[RawTable],
    declarations: Mapping[str, Attribute],
    roles: Roles,
    choose_target: TargetChooser | None = None,
    exclude_columns: bool = True,
) -> AssembledExamples:
    """Concatenate `raw_tables` by column name and convert them. Errors are returned in `problems`.

    Only tables about different things, which cannot be concatenated, raise `KblError`.
    With `exclude_columns=False`, no column is excluded as an identifier, free text or dates, and the source texts
    are not kept for saving.
    """
    problems = [*raw_table.notes for raw_table in raw_tables]
    tables = align_tables(raw_tables, [*declarations, *get_role_columns(roles)])
    if problem := find_linked_tables(tables, declarations, roles.target):
        raise KblError.from_problems([problem])
    roles = resolve_roles(roles, tables, declarations, problems)
    non_attribute_names = {roles.key, roles.weights, *roles.ignored}
    if roles.target is None and choose_target:
        candidates = [[name for name in table.columns if name not in non_attribute_names] for table in tables]
        roles = replace(roles, target=choose_target(candidates, problems), has_default_target=True)

    names = [name for name in get_column_names(tables) if name not in (roles.key, roles.weights)]
    columns = _convert_examples(tables, names, declarations, roles, problems)
    exclusion_reasons = {}
    if exclude_columns:
        undeclared_names = [name for name in names if name not in declarations and name not in roles.ignored]
        exclusion_reasons = _exclude_columns(tables, columns, undeclared_names, roles.target, problems)
        columns = {name: _attach_sources(column, tables) for name, column in columns.items()}
    problems += _find_missing_columns(tables, [name for name in names if name not in non_attribute_names], declarations)

    keys = read_keys(tables, roles.key, problems)
    weights = read_weights(tables, roles.weights, problems)
    attributes = {
        name: columns[name].attribute if name in columns else declarations[name]
        for name in _order_attribute_names(columns, declarations)
        if name not in non_attribute_names
    }
    return AssembledExamples(
        table=Table(columns, sum(map(len, raw_tables)), keys, weights),
        attributes=attributes,
        roles=roles,
        excluded_columns=exclusion_reasons,
        problems=tuple(problems),
    )


def conform_cases(
    raw_table: RawTable,
    attributes: Mapping[str, Attribute],
    roles: Roles,
    required_names: Iterable[str],
    quiet_names: Collection[str] = (),
    find_training_values: TrainingValueFinder = lambda name: (),
) -> Table:
    """Convert new cases to the domains of `attributes`, in their cell formats.

    Raises `KblError` if a column in `required_names` is missing, or if it or the target has an invalid cell. An invalid
    cell in another column becomes unknown, with a note. An unseen value in a required column gets a warning,
    unless the column is in `quiet_names` or `find_training_values` returns the value.
    """
    if raw_table.has_totals_row:
        raw_table = replace(raw_table, columns=[column.mask_last_cell() for column in raw_table.columns])
    [table] = align_tables([raw_table], [*attributes, *get_role_columns(roles)])
    required_names = dict.fromkeys(required_names)
    problems = []
    for name in required_names:
        if name not in table.columns:
            message = f"the table has no column {name!r}, which the rules need"
            problems.append(Problem(message, raw_table.position, suggest_name(name, table.columns)))

    columns = {}
    for name, attribute in attributes.items():
        if name not in table.columns or attribute.formula:
            continue
        column_problems: list[Problem] = []
        raw_column = restrict_literals(table.columns[name], attribute.codes)
        column = convert_cases(attribute, raw_column, column_problems)
        is_example_partition = roles.target in required_names
        if name in required_names and name not in quiet_names and not is_example_partition:
            column_problems += find_unseen_values(attribute, raw_column, column, find_training_values)
        # Fractions would widen a loose integer, but the rules refer to the original attribute.
        is_widened = attribute.may_widen and column.attribute is not attribute
        columns[name] = replace(column, attribute=attribute) if is_widened else column
        if name in required_names or name == roles.target:
            problems += column_problems
        elif column_problems:
            problems.append(replace(column_problems[0], severity="note"))

    weights = read_weights([table], roles.weights, problems)
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise KblError.from_problems(errors)
    for problem in (*raw_table.notes, *problems):
        if problem.severity == "warning":
            warn(problem)
        else:
            warn(f"{problem.position}: {problem.message}" if problem.position else problem.message)
    return Table(columns, len(raw_table), read_case_keys(table, roles.key), weights)


def _order_attribute_names(column_names: Collection[str], declared_names: Collection[str]) -> list[str]:
    """Return the names in column order, except that declared names keep their relative order in any file."""
    declared_columns = (name for name in declared_names if name in column_names)
    ordered_names = [next(declared_columns) if name in declared_names else name for name in column_names]
    return ordered_names + [name for name in declared_names if name not in column_names]


def _convert_examples(
    tables: Sequence[AlignedTable],
    names: Sequence[str],
    declarations: Mapping[str, Attribute],
    roles: Roles,
    problems: list[Problem],
) -> dict[str, Column]:
    """Convert the columns of `names`. The target is converted first, since its classes keep some spellings apart."""
    columns: dict[str, Column] = {}
    for name in sorted(names, key=lambda name: name != roles.target):
        raw_columns = [table.get_column(name) for table in tables]
        labels = columns.get(roles.target or "")
        if name in roles.ignored:
            column = _convert_ignored(name, raw_columns)
        elif name in declarations:
            column = _convert_declared(declarations[name], raw_columns, problems, labels)
        elif name == roles.target:
            column = domains.convert_to_classes(_convert_undeclared(name, raw_columns, problems, is_target=True))
        else:
            column = _convert_undeclared(name, raw_columns, problems, labels)
        if column.attribute.open and not column.attribute.is_observed:
            column = replace(column, attribute=replace(column.attribute, is_observed=True))
        columns[name] = column
    return {name: columns[name] for name in names}


def _attach_sources(column: Column, tables: Sequence[AlignedTable]) -> Column:
    """Return `column` with the texts that it was converted from, if any source has text."""
    raw_columns = [table.get_column(column.attribute.name) for table in tables]
    if not any(raw_column.texts for raw_column in raw_columns):
        return column
    sources = (
        SourceCells(raw_column.data, raw_column.values)
        if raw_column.texts is not None
        else SourceCells(np.full(len(raw_column.data), UNKNOWN, np.int8), ())
        for raw_column in raw_columns
    )
    return replace(column, sources=tuple(sources))


def _convert_ignored(name: str, raw_columns: Sequence[RawColumn]) -> Column:
    """Convert an ignored column without inference, and discard its problems."""
    is_numeric = all(column.texts is None and column.number_kind is Kind.NUMBER for column in raw_columns)
    return convert_columns(
        Attribute(name, Kind.NUMBER) if is_numeric else make_open_domain(name), raw_columns, problems=[]
    )


def _convert_declared(
    attribute: Attribute, raw_columns: Sequence[RawColumn], problems: list[Problem], labels: Column | None
) -> Column:
    open_domains = [domain for domain in _get_file_domains(raw_columns) if domain.open]
    if attribute.kind is Kind.NOMINAL:
        raw_columns = [prepare_strings(column, attribute.codes) for column in raw_columns]
    else:
        raw_columns = [
            restrict_literals(column, attribute.codes) if is_string_column(column) else column for column in raw_columns
        ]
    return convert_columns(_extend_open_domain(attribute, open_domains), raw_columns, problems, labels)


def _convert_undeclared(
    name: str,
    raw_columns: Sequence[RawColumn],
    problems: list[Problem],
    labels: Column | None = None,
    is_target: bool = False,
) -> Column:
    """Convert a column to the domain that its files declare, or else to an inferred one."""
    if len(raw_columns) == 1 and (column := convert_pretyped_column(name, raw_columns[0])) is not None:
        return column
    # A closed domain takes precedence over an open one, and number over integer.
    file_domains = sorted(_get_file_domains(raw_columns), key=lambda domain: (domain.open, domain.kind is Kind.INTEGER))
    if not file_domains:
        return domains.convert_undeclared(name, raw_columns, problems, labels, is_target)
    string_columns = list(filter(is_string_column, raw_columns))
    if len(string_columns) == len(file_domains) and not all(map(has_only_numerals, string_columns)):
        text_columns = [restrict_literals(column) if is_string_column(column) else column for column in raw_columns]
        if (typed_column := domains.convert_to_inferred_type(name, text_columns, problems, is_target)) is not None:
            return typed_column
    domain, *other_domains = file_domains
    for other in other_domains:
        if other.numeric != domain.numeric or (not other.open and set(other.values) != set(domain.values)):
            message = f"the sources disagree on {name!r}: {domain.format_domain()} and {other.format_domain()}"
            problems.append(Problem(message, other.position, "declare it in a .kbl file"))
    attribute = replace(_extend_open_domain(domain, other_domains), name=name)
    return convert_columns(attribute, list(map(prepare_strings, raw_columns)), problems, labels)


def _get_file_domains(raw_columns: Iterable[RawColumn]) -> list[Attribute]:
    return [column.declared_attribute for column in raw_columns if column.declared_attribute]


def _extend_open_domain(domain: Attribute, other_domains: Sequence[Attribute]) -> Attribute:
    """Return `domain`, with the values of `other_domains` appended if it is open."""
    if not domain.open or not other_domains:
        return domain
    other_values = [*other.values for other in other_domains]
    return replace(domain, values=tuple(dict.fromkeys([*domain.values, *other_values])))


def _exclude_columns(
    tables: Sequence[AlignedTable],
    columns: Mapping[str, Column],
    undeclared_names: Sequence[str],
    target: str | None,
    problems: list[Problem],
) -> dict[str, str]:
    """Return the reason for each excluded column. Numbers and dates that a file declares are kept."""
    labels = columns.get(target or "")
    is_lookup_table = labels is not None and labels.attribute.numeric
    unnamed_columns = {*exclusion.find_unnamed_columns(list(table.columns)) for table in tables}
    reasons = {}
    for name in undeclared_names:
        column = columns[name]
        raw_columns = [table.get_column(name) for table in tables]
        is_feature = name != target
        has_declared_type = not all(is_string_column(raw) or not raw.declared_attribute for raw in raw_columns)
        if is_feature and any(raw_column.is_meta for raw_column in raw_columns):
            reason: str | None = "a meta attribute"
        elif column.attribute.numeric and has_declared_type:
            continue
        else:
            reason = exclusion.find_exclusion_reason(column, name in unnamed_columns, is_feature and is_lookup_table)
        if reason == exclusion.ROW_NUMBERS:
            reason = exclusion.IDENTIFIER
            if is_feature and labels is not None and exclusion.are_sorted_by_class(labels):
                problems.append(_make_row_number_error(name, tables[0].raw_table))
                continue
        if reason == exclusion.IDENTIFIER and is_feature and exclusion.are_measurements(column):
            problems.append(_make_measurement_error(column.attribute, tables[0].raw_table))
            continue
        if reason:
            reasons[name] = reason
        if reason and is_feature:
            problems.append(_make_exclusion_note(column.attribute, reason))
    return reasons


def _make_row_number_error(name: str, raw_table: RawTable) -> Problem:
    message = (
        f"column {name!r} counts up with the rows and predicts the class, so it could be a quantity or a row number"
    )
    word = format_word(name)
    hint = f"to leave it out, use {format_parameter('ignore')}; to learn from it, declare: attribute {word}: integer"
    return Problem(message, raw_table.position, hint)


def _make_measurement_error(attribute: Attribute, raw_table: RawTable) -> Problem:
    message = f"column {attribute.name!r} holds numbers with a unit that kbl does not read: {attribute.values[0]!r}"
    hint = f"to learn from it, remove the unit from the cells; to leave it out, use {format_parameter('ignore')}"
    return Problem(message, raw_table.position, hint)


def _make_exclusion_note(attribute: Attribute, reason: str) -> Problem:
    declaration = replace(attribute, values=(), open=True) if attribute.values else attribute
    message = f"column {attribute.name!r} looks like {reason}, so it is left out of learning"
    return Problem(message, hint=f"to bring it back, declare: {declaration}", severity="note")


def _find_missing_columns(
    tables: Sequence[AlignedTable], names: Sequence[str], declared_names: Collection[str]
) -> list[Problem]:
    """Return a warning for each column that a table lacks, or an error if it may be there under another name."""
    problems = []
    for table in tables:
        position = table.raw_table.position
        for name in names:
            if name in table.columns:
                continue
            other_names = [
                other_name
                for other_name in names
                if other_name in table.columns
                and not (name in declared_names and other_name in declared_names)
                and not any(name in other.columns and other_name in other.columns for other in tables)
            ]
            if other_names:
                [other_name] = difflib.get_close_matches(name, other_names, n=1, cutoff=0)
                message = f"this table has no column {name!r}, but has {other_name!r}, which could be it renamed"
                hint = "give the columns one name; or, if they are different attributes, declare both"
                problems.append(Problem(message, position, hint))
            else:
                hint = "its cells are taken as unknown"
                problems.append(Problem(f"this table has no column {name!r}", position, hint, "warning"))
    return problems
