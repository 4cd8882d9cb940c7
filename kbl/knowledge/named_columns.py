"""Goals that name the columns of a fact file, such as `pay{account: A}`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from kbl.model.fact_files import FactFile
from kbl.model.renaming import map_goals
from kbl.model.terms import ANONYMOUS_PREFIX, Clause, Struct, Var, format_atom, iter_called_goals
from kbl.support.errors import KblError, Problem, collect_problems, format_choices, suggest_name


def resolve_column_names(
    clauses: Iterable[Clause], files: Sequence[FactFile], problems: list[Problem]
) -> tuple[Clause, ...]:
    """Return `clauses` with their goals resolved. One that names an unknown column is left out, with a problem."""
    resolved = []
    for clause in clauses:
        if not (clause.body and _names_columns(clause.body)):
            resolved.append(clause)
            continue
        with collect_problems(problems, clause.position):
            resolved.append(Clause(clause.head, resolve_goals(clause.body, files)))
    return tuple(resolved)


def _names_columns(goals: Sequence[Struct]) -> bool:
    return any(subgoal.column_names for goal in goals for subgoal, _ in iter_called_goals(goal))


def resolve_goals(goals: Sequence[Struct], files: Sequence[FactFile]) -> tuple[Struct, ...]:
    """Give each goal that names columns an argument for every column of its table, in the table's order."""
    variables = (Var(f"{ANONYMOUS_PREFIX}column{number}") for number in count())

    def resolve_goal(goal: Struct) -> Struct:
        if not goal.column_names:
            return goal
        header = _get_header(goal, files)
        for index, name in enumerate(goal.column_names):
            if name not in header:
                message = f"{format_atom(goal.name)} has no column {name!r}"
                raise KblError(message, goal.position, format_choices(name, header))
            if name in goal.column_names[:index]:
                raise KblError(f"the column {name!r} is named twice", goal.position)
        arguments = dict(zip(goal.column_names, goal.args))
        args = tuple(arguments[name] if name in arguments else next(variables) for name in header)
        return replace(goal, args=args, column_names=header, numeral=None)

    return map_goals(tuple(goals), resolve_goal)


def _get_header(goal: Struct, files: Sequence[FactFile]) -> tuple[str, ...]:
    name = format_atom(goal.name)
    files_by_header = {file.table.column_names: file for file in files if file.predicate == goal.name}
    if not files_by_header:
        hint = suggest_name(goal.name, (file.predicate for file in files)) or f'write: facts {name} from "file.csv"'
        raise KblError(f"no fact file gives {name} column names", goal.position, hint)
    hint = "give the arguments by position"
    if len(files_by_header) > 1:
        file_names = " and ".join(file.path.name for file in files_by_header.values())
        raise KblError(f"{file_names} give {name} different headers", goal.position, hint)
    (header,) = files_by_header
    if header is None:
        raise KblError(f"the fact file of {name} has no header", goal.position, hint)
    return header
