"""Migration from format 1, which described a result in its first note, and whose `findall` had no duplicates."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kbl.language.provenance_blocks import ResultMetadata
from kbl.model.provenance import Integrity, Provenance
from kbl.model.renaming import map_goals
from kbl.model.results import ClauseSet
from kbl.model.terms import Clause, Struct, make_conjunction, to_goals
lazy from kbl.logic.builtins import BUILTINS, OR

_SUMMARY_PATTERN = re.compile(
    r"Learned by (?P<learner>.+?)(?: from [\d,.e+]+ examples?)?(?:: [\d,]+ (?:rule|clause).*|\.)?"
)
_INVENTION_PREFIX = "invented "  # of the note that lists the invented attributes
_STALE_NOTE = "stale: what it was learned from has changed"


def migrate_format_1_notes(notes: Sequence[str]) -> ResultMetadata:
    """Return the metadata of a result whose comments, or JSON `notes`, are `notes`."""
    for index, note in enumerate(notes):
        if summary := _SUMMARY_PATTERN.fullmatch(note):
            generated_notes = notes[index:]
            provenance = Provenance(
                summary["learner"],
                invented_attributes=_parse_invented_names(generated_notes),
                is_stale=_STALE_NOTE in generated_notes,
                integrity=Integrity.UNVERIFIED,
            )
            return ResultMetadata(provenance, tuple(note for note in generated_notes if note != _STALE_NOTE))
    return ResultMetadata()


def migrate_format_1_statement[S](statement: S) -> S | Clause | ClauseSet:
    """Return `statement` with each of its clauses migrated."""
    if isinstance(statement, ClauseSet):
        return replace(statement, clauses=tuple(map(_migrate_clause, statement.clauses)))
    return _migrate_clause(statement) if isinstance(statement, Clause) else statement


def _migrate_clause(clause: Clause) -> Clause:
    """Return `clause` with `distinct` around each call in a `findall`, which then gives the items that it gave."""

    def migrate_goal(goal: Struct) -> Struct:
        if goal.signature != ("findall", 3) or not isinstance(goal.args[1], Struct):
            return goal
        template, body, items = goal.args
        return replace(goal, args=(template, make_conjunction([*map(_make_distinct, to_goals(body))]), items))

    return replace(clause, body=map_goals(clause.body, migrate_goal)) if clause.body else clause


def _make_distinct(goal: Struct) -> Struct:
    has_duplicates = goal.signature == OR or goal.signature not in BUILTINS
    return Struct("distinct", (goal,), goal.position) if has_duplicates else goal


def _parse_invented_names(notes: Sequence[str]) -> tuple[str, ...]:
    name_lists = (note.removeprefix(_INVENTION_PREFIX) for note in notes if note.startswith(_INVENTION_PREFIX))
    return tuple([*name_list.split(", ") for name_list in name_lists])
