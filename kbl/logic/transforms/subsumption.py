"""Removal of redundant clauses by θ-subsumption (Plotkin, 1970)."""

from collections.abc import Iterable, Iterator

from kbl.logic.builtins import AGGREGATIONS, NOT, UNEQUAL
from kbl.logic.transforms.bounds import NumericBound
from kbl.logic.unification import Bindings, match_pattern, substitute
from kbl.model.terms import Clause, Struct, Term, get_variables

_MAX_MATCH_ATTEMPTS = 10_000  # per pair of clauses; reaching it only keeps a clause that may be redundant


def subsumes(general: Clause, specific: Clause) -> bool:
    """Return whether one substitution maps the head of `general` to that of `specific`, and its body into that body.

    A numeric bound in `general` also matches a tighter bound in `specific`.
    """
    return _subsumes_frozen(_freeze_local_variables(general), _freeze_local_variables(specific))


def remove_subsumed(clauses: Iterable[Clause]) -> list[Clause]:
    """Return the clauses that no other subsumes, in order. Of equivalent clauses, the first is kept."""
    kept: dict[Clause, Clause] = {}  # each clause, with its frozen form
    for clause in clauses:
        frozen = _freeze_local_variables(clause)
        if any(_subsumes_frozen(other_frozen, frozen) for other_frozen in kept.values()):
            continue
        kept = {
            other: other_frozen for other, other_frozen in kept.items() if not _subsumes_frozen(frozen, other_frozen)
        }
        kept[clause] = frozen
    return list(kept)


def _subsumes_frozen(general: Clause, specific: Clause) -> bool:
    """Search depth-first for a subsuming substitution."""
    required_signatures = {goal.signature for goal in general.body if not NumericBound.from_goal(goal)}
    if not required_signatures <= {goal.signature for goal in specific.body}:
        return False
    head_bindings = match_pattern(general.head, specific.head)
    if head_bindings is None:
        return False
    stack = [(0, head_bindings)]
    for _ in range(_MAX_MATCH_ATTEMPTS):
        if not stack:
            break
        matched_count, bindings = stack.pop()
        if matched_count == len(general.body):
            return True
        extensions = _iter_goal_matches(general.body[matched_count], specific.body, bindings)
        stack += [(matched_count + 1, extension) for extension in extensions]
    return False


def _iter_goal_matches(goal: Struct, body: tuple[Struct, ...], bindings: Bindings) -> Iterator[Bindings]:
    """Yield each extension of `bindings` that makes the goal one of `body`, or a looser bound than one of them."""
    if goal_bound := NumericBound.from_goal(goal):
        tighter_bounds = (bound for bound in map(NumericBound.from_goal, body) if bound and bound.implies(goal_bound))
        matches = (match_pattern(goal_bound.expression, bound.expression, bindings) for bound in tighter_bounds)
    else:
        matches = (match_pattern(goal, candidate, bindings) for candidate in body if candidate.name == goal.name)
    return (match for match in matches if match is not None)


def _freeze_local_variables(clause: Clause) -> Clause:
    """Return the clause with constants in place of the variables that are local to a `not` or `findall`.

    Such a variable is universally quantified in its goal, so binding it would not specialise the clause.
    """
    shared_variables = set(get_variables(clause.head, *(*_get_bindable_args(goal) for goal in clause.body)))

    def freeze_goal(goal: Struct) -> Struct:
        local_variables = (variable for variable in get_variables(goal) if variable not in shared_variables)
        return substitute(goal, {variable: Struct("", (index,)) for index, variable in enumerate(local_variables)})

    return Clause(clause.head, tuple(map(freeze_goal, clause.body)))


def _get_bindable_args(goal: Struct) -> tuple[Term, ...]:
    if goal.signature in (NOT, UNEQUAL):
        return ()
    return goal.args[2:] if goal.signature in AGGREGATIONS else goal.args
