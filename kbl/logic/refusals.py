"""The predicates of Prolog that kbl refuses, each with its reason and its pure alternative."""

from kbl.model.terms import Struct, format_signature
from kbl.support.errors import Position, Problem

_CUT_HINT = "write ( Condition -> Then ; Else ) or once(Goal), or negate the condition in the later clauses"

_REFUSALS = (
    (
        "assert asserta assertz retract retractall abolish recorda recordz erase flag nb_setval b_setval nb_getval "
        "b_getval setarg nb_setarg gensym consult",
        "changes or reads global state",
        "pass the state in an argument, or collect answers with findall or aggregate_all; answers are tabled already",
    ),
    (
        "write writeln writeq print print_message write_canonical write_term portray_clause listing format nl tab "
        "put_char get_char read read_term open close see seen tell told flush_output shell halt",
        "does input or output",
        "return the value in an argument, and a query prints it",
    ),
    ("random random_between random_member random_permutation get_time", "has no fixed answer", "pass the value in"),
    ("catch throw", "handles exceptions", "let the goal fail, or return the error in an argument"),
    ("repeat", "drives a loop by side effects", "use between/3 or recursion"),
    ("clause current_predicate", "reads the program", "state the rules as facts, or ask why a goal holds"),
    (
        "call phrase maplist foldl include exclude partition ignore",
        "takes a goal as an argument here, outside a query or a .pl file",
        "call the predicate itself, as in sentence(Tree, Words, []), or put the goal in a clause of a .pl file",
    ),
    ("*->", "is a soft cut", "write ( Condition, Then ; \\+ Condition, Else )"),
)
_REFUSALS_BY_NAME = frozendict({name: (reason, hint) for names, reason, hint in _REFUSALS for name in names.split()})


def find_refusal(goal: Struct, position: Position | None) -> Problem | None:
    """Return the problem with a goal that has no definition, if it calls an impure predicate of Prolog."""
    if goal.name == "!":
        return Problem("the cut (!) is not supported, because it depends on the order of clauses", position, _CUT_HINT)
    if goal.name not in _REFUSALS_BY_NAME:
        return None
    reason, hint = _REFUSALS_BY_NAME[goal.name]
    return Problem(
        f"{format_signature(goal.signature)} is not supported, because it {reason}", position, hint, pending=True
    )
