"""Predicates that test, compare and take apart terms."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from kbl.logic.library.modes import (
    BuiltinMode,
    Instantiation,
    ModeTable,
    Solutions,
    make_fresh_variable,
    make_function_mode,
    make_test_mode,
    make_type_error,
    require_integer,
    require_list,
)
from kbl.logic.limits import MAX_VARIABLE_LIST_LENGTH
from kbl.logic.term_order import compare_terms
from kbl.logic.unification import substitute
from kbl.model.terms import NIL, Struct, Term, Var, get_variables, is_ground, make_list, split_list
from kbl.support.errors import LimitError

ORDER_COMPARISONS = frozendict(
    {
        "==": operator.eq,
        "\\==": operator.ne,
        "@<": operator.lt,
        "@=<": operator.le,
        "@>": operator.gt,
        "@>=": operator.ge,
    }
)
_ORDER_SYMBOLS = frozendict({-1: "<", 0: "=", 1: ">"})


def _is_compound(term: Term) -> bool:
    return isinstance(term, Struct) and bool(term.args)


TYPE_TESTS: frozendict[str, Callable[[Term], bool]] = frozendict(
    var=lambda term: isinstance(term, Var),
    nonvar=lambda term: not isinstance(term, Var),
    atom=lambda term: isinstance(term, str),
    number=lambda term: isinstance(term, int | float),
    integer=lambda term: isinstance(term, int),
    float=lambda term: isinstance(term, float),
    atomic=lambda term: not (isinstance(term, Var) or _is_compound(term)),
    compound=_is_compound,
    callable=lambda term: isinstance(term, str) or _is_compound(term),
    is_list=lambda term: split_list(term)[1] == NIL,
    ground=is_ground,
)


def _test_order(comparison: Callable[[int, int], Any], left: Term, right: Term) -> bool:
    return comparison(compare_terms(left, right), 0)


def _split_term(term: Term) -> tuple[Term, tuple[Term, ...]]:
    """Return the name and the arguments of a term."""
    return (term.name, term.args) if isinstance(term, Struct) and term.args else (term, ())


def _join_term(name: Term, *arguments: Term) -> Term:
    if not arguments:
        return name
    if not isinstance(name, str):
        raise make_type_error(name, "an atom")
    return Struct(name, arguments)


def _get_functor(term: Term) -> Solutions:
    name, arguments = _split_term(term)
    return [(name, len(arguments))]


def _make_skeleton(name: Term, arity: Term) -> Term:
    if require_integer(arity) > MAX_VARIABLE_LIST_LENGTH:
        raise LimitError(f"functor/3 may create at most {MAX_VARIABLE_LIST_LENGTH:,} arguments")
    return _join_term(name, *map(make_fresh_variable, range(require_integer(arity))))


def _convert_to_list(term: Term) -> Term:
    name, arguments = _split_term(term)
    return make_list([name, *arguments])


def _copy_term(term: Term) -> Term:
    return substitute(
        term, {variable: make_fresh_variable(index) for index, variable in enumerate(get_variables(term))}
    )


INSPECTION_MODES: ModeTable = {
    **{(name, 1): (make_test_mode(1, test),) for name, test in TYPE_TESTS.items()},
    **{(name, 2): (make_test_mode(2, partial(_test_order, test)),) for name, test in ORDER_COMPARISONS.items()},
    ("compare", 3): (
        make_function_mode(
            (1, 2), lambda *terms: _ORDER_SYMBOLS[compare_terms(*terms)], Instantiation.ANY, is_order_sensitive=True
        ),
    ),
    ("copy_term", 2): (make_function_mode((0,), _copy_term, Instantiation.ANY, is_order_sensitive=True),),
    ("functor", 3): (
        BuiltinMode((0,), _get_functor, Instantiation.NONVAR),
        make_function_mode((1, 2), _make_skeleton, creates_variables=True),
    ),
    ("arg", 3): (BuiltinMode((1,), lambda term: enumerate(_split_term(term)[1], 1), Instantiation.NONVAR),),
    ("=..", 2): (
        make_function_mode((0,), _convert_to_list, Instantiation.NONVAR),
        make_function_mode((1,), lambda items: _join_term(*require_list(items) or [NIL]), Instantiation.SPINE),
    ),
}
