"""The built-in predicates. A user's definition shadows any of them except the connectives and operators."""

from kbl.logic.arithmetic import COMPARISON_FUNCTIONS
from kbl.logic.library.atoms import ATOM_MODES
from kbl.logic.library.inspection import INSPECTION_MODES, ORDER_COMPARISONS, TYPE_TESTS
from kbl.logic.library.integers import INTEGER_MODES
from kbl.logic.library.lists import FIRST_MATCH_MODES, LIST_MODES
from kbl.logic.library.modes import BuiltinMode
from kbl.model.terms import CONNECTIVES, CONTROL_CONSTRUCTS, DECLARATION_GOALS, Signature, Struct, Term

AND = (",", 2)
OR = (";", 2)
NOT = ("not", 1)
CONDITIONALS = frozenset({("->", 2), ("->", 3)})
BRANCHING_SIGNATURES = frozenset({OR, *CONDITIONALS})
ONCE = ("once", 1)
FIRST_SOLUTION = ("$once", 1)
DISTINCT_SOLUTIONS = ("$distinct", 2)
FINDALL = ("findall", 3)
AGGREGATE_ALL = ("aggregate_all", 3)
AGGREGATIONS = frozenset({FINDALL, AGGREGATE_ALL})  # the arguments of each are a template, a goal and the result
GROUPED_AGGREGATE = ("aggregate", 3)
FIRST_MATCH = ("$memberchk", 3)  # internal: the expansion of `memberchk`
EXAMPLE_SIGNATURE = ("an example", 1)  # internal: the relation that enumerates the examples
EQUAL = ("=", 2)
UNEQUAL = ("\\=", 2)
IDENTICAL = ("==", 2)
NOT_IDENTICAL = ("\\==", 2)
IS = ("is", 2)
ARITHMETIC_SIGNATURES = frozenset({IS, *((symbol, 2) for symbol in COMPARISON_FUNCTIONS)})
TERM_TESTS = frozenset({UNEQUAL, *((name, 1) for name in TYPE_TESTS), *((name, 2) for name in ORDER_COMPARISONS)})

_PUBLIC_MODES = {
    ("true", 0): (BuiltinMode((), lambda: [()]),),
    **dict.fromkeys([("fail", 0), ("false", 0)], (BuiltinMode((), list),)),
    **INTEGER_MODES,
    **LIST_MODES,
    **INSPECTION_MODES,
    **ATOM_MODES,
}
# `findall` keeps the order of these predicates' solutions. It calls an internal variant that also gives their index.
INDEXED_NAMES = frozendict(
    {
        (name, arity): f"{name} at"
        for name, arity in [
            ("member", 2),
            ("permutation", 2),
            ("append", 3),
            ("select", 3),
            ("nextto", 3),
            ("nth0", 3),
            ("nth1", 3),
        ]
    }
)
BUILTIN_MODES: frozendict[Signature, tuple[BuiltinMode, ...]] = frozendict(
    {**_PUBLIC_MODES, FIRST_MATCH: FIRST_MATCH_MODES}
) | {
    (indexed_name, arity + 1): tuple(mode.add_solution_index() for mode in _PUBLIC_MODES[name, arity])
    for (name, arity), indexed_name in INDEXED_NAMES.items()
}
ORDER_SENSITIVE_SIGNATURES = frozenset(
    {
        *CONDITIONALS,
        FIRST_MATCH,
        FIRST_SOLUTION,
        ONCE,
        ("memberchk", 2),
        *(signature for signature, modes in _PUBLIC_MODES.items() if modes[0].is_order_sensitive),
    }
)
MACRO_SIGNATURES = frozenset(
    {
        ("forall", 2),
        ("dif", 2),
        ("memberchk", 2),
        ONCE,
        ("distinct", 1),
        ("distinct", 2),
        GROUPED_AGGREGATE,
        ("bagof", 3),
        ("setof", 3),
        ("^", 2),
    }
)
OPERATOR_SIGNATURES = frozenset(
    {*CONNECTIVES, EQUAL, UNEQUAL, *ARITHMETIC_SIGNATURES} | {goal.signature for goal in DECLARATION_GOALS.values()}
)
BUILTINS = frozenset({*OPERATOR_SIGNATURES, *CONTROL_CONSTRUCTS, *MACRO_SIGNATURES, *_PUBLIC_MODES})


def get_evaluated_args(goal: Struct) -> tuple[Term, ...]:
    """Return the expressions that an arithmetic goal evaluates: the right side of `is`, or both of a comparison."""
    return goal.args[1:] if goal.signature == IS else goal.args
