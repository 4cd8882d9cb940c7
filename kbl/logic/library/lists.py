"""Predicates on lists. Those that only rearrange a list need its length, but not the values of its items."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import pairwise, permutations

from kbl.logic.aggregates import NUMERIC_REDUCERS, Reducer, compute_sum, make_sorted_set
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
from kbl.logic.term_order import make_sort_key
from kbl.logic.unification import unify
from kbl.model.terms import CONS, NIL, UNKNOWN_ATOM, Struct, Term, make_list, split_list
from kbl.support.errors import LimitError

_SPINE = Instantiation.SPINE
_SHARED_TAIL_LENGTH = 6  # longer tails of permutations are seldom repeated
_MAX_SHARED_TAILS = 2**16
_SORT_ORDERS = ("@<", "@=<", "@>", "@>=")


def _get_items(term: Term) -> list[Term]:
    """Return the leading items of a list. Any other term has none, so that a search in it fails as in Prolog."""
    return split_list(term)[0]


def _make_variable_list(length_term: Term) -> Term | None:
    if length_term == UNKNOWN_ATOM:
        return None
    length = require_integer(length_term)
    if length > MAX_VARIABLE_LIST_LENGTH:
        raise LimitError(f"a list of variables may have at most {MAX_VARIABLE_LIST_LENGTH:,} items")
    return make_list(map(make_fresh_variable, range(length))) if length >= 0 else None


def _append_suffix(prefix: Term, suffix: Term) -> Term | None:
    items, tail = split_list(prefix)
    return make_list(items, suffix) if tail == NIL else None


def _append_any_suffix(prefix: Term) -> Solutions:
    suffix = make_fresh_variable()
    whole = _append_suffix(prefix, suffix)
    return [] if whole is None else [(suffix, whole)]


def _enumerate_suffixes(term: Term) -> list[Term]:
    """Return the list and each of its tails, which share their structure."""
    suffixes = [term]
    while isinstance(term, Struct) and term.name == CONS:
        suffixes.append(term := term.args[-1])
    return suffixes


def _enumerate_splits(whole: Term) -> Solutions:
    items = _get_items(whole)
    return ((make_list(items[:index]), suffix) for index, suffix in enumerate(_enumerate_suffixes(whole)))


def _enumerate_selections(whole: Term) -> Solutions:
    items = _get_items(whole)
    suffixes = _enumerate_suffixes(whole)
    return ((item, make_list(items[:index], suffixes[index + 1])) for index, item in enumerate(items))


def _enumerate_insertions(item: Term, rest: Term) -> Solutions:
    items = _get_items(rest)
    return ((make_list([*items[:index], item], suffix),) for index, suffix in enumerate(_enumerate_suffixes(rest)))


def _enumerate_open_insertions(rest: Term) -> Solutions:
    item = make_fresh_variable()
    return ((item, *solution) for solution in _enumerate_insertions(item, rest))


def _enumerate_replacements(whole: Term, replacement: Term) -> Solutions:
    items = _get_items(whole)
    suffixes = _enumerate_suffixes(whole)
    return ((item, make_list([*items[:index], replacement], suffixes[index + 1])) for index, item in enumerate(items))


def _enumerate_permutations(term: Term) -> Solutions:
    """Yield the permutations in the order of the items' indices. Those that end alike share their tail."""

    @lru_cache(_MAX_SHARED_TAILS)
    def make_shared_list(items: tuple[Term, ...]) -> Term:
        return Struct(CONS, (items[0], make_shared_list(items[1:]))) if items else NIL

    for items in permutations(require_list(term)):
        yield (make_list(items[:-_SHARED_TAIL_LENGTH], make_shared_list(items[-_SHARED_TAIL_LENGTH:])),)


def _get_item(first_index: int, index_term: Term, term: Term) -> Term | None:
    if index_term == UNKNOWN_ATOM:
        return None
    offset = require_integer(index_term) - first_index
    items = _get_items(term)
    return items[offset] if 0 <= offset < len(items) else None


def _make_nth_modes(first_index: int) -> tuple[BuiltinMode, ...]:
    return (
        make_function_mode((0, 1), partial(_get_item, first_index), _SPINE),
        BuiltinMode((1,), lambda term: enumerate(_get_items(term), first_index), _SPINE),
    )


def _make_nth_rest_modes(first_index: int) -> tuple[BuiltinMode, ...]:
    def number_solutions(enumerate_solutions: Callable[[Term], Solutions], term: Term) -> Solutions:
        return ((index, *solution) for index, solution in enumerate(enumerate_solutions(term), first_index))

    def enumerate_insertions(rest: Term) -> Solutions:
        return ((whole, item) for item, whole in _enumerate_open_insertions(rest))

    return (
        BuiltinMode((3,), partial(number_solutions, enumerate_insertions), _SPINE, creates_variables=True),
        BuiltinMode((1,), partial(number_solutions, _enumerate_selections), _SPINE),
    )


def _flatten_list(items: Sequence[Term]) -> Term:
    leaves = []
    stack = list(reversed(items))
    while stack:
        term = stack.pop()
        if isinstance(term, Struct) and term.name in (CONS, NIL.name):
            stack += reversed(term.args)
        else:
            leaves.append(term)
    return make_list(leaves)


def _split_pair(term: Term) -> tuple[Term, ...]:
    if not (isinstance(term, Struct) and term.signature == ("-", 2)):
        raise make_type_error(term, "a pair Key-Value")
    return term.args


def _unzip_pairs(pairs: Sequence[Term], index: int) -> Term:
    return make_list(_split_pair(pair)[index] for pair in pairs)


def _zip_pairs(keys: Term, values: Term) -> Term | None:
    key_items, value_items = require_list(keys), require_list(values)
    pairs = (Struct("-", pair) for pair in zip(key_items, value_items))
    return make_list(pairs) if len(key_items) == len(value_items) else None


def _sort_by_argument(key_term: Term, order: Term, term: Term) -> Term:
    """Return the result of sort/4. Key 0 is the whole item, and `@<` and `@>` drop the items with a repeated key."""
    key_index = require_integer(key_term)
    if order not in _SORT_ORDERS:
        raise make_type_error(order, f"one of {', '.join(_SORT_ORDERS)}")

    def get_key(item: Term) -> Term:
        if key_index == 0:
            return item
        if not (isinstance(item, Struct) and 0 < key_index <= len(item.args)):
            raise make_type_error(item, f"a term with an argument {key_index}")
        return item.args[key_index - 1]

    items = require_list(term)
    if "=" not in str(order):
        items = list({get_key(item): item for item in reversed(items)}.values())
    return make_list(sorted(items, key=lambda item: make_sort_key(get_key(item)), reverse=">" in str(order)))


def _filter_by_membership(keeps_members: bool, term: Term, other: Term) -> Term:
    members = set(require_list(other))
    return make_list(item for item in require_list(term) if (item in members) == keeps_members)


def _test_subset(term: Term, other: Term) -> Solutions:
    return [()] if set(require_list(term)) <= set(require_list(other)) else []


def _is_set(term: Term) -> bool:
    items, tail = split_list(term)
    return tail == NIL and len(set(items)) == len(items)


def _delete_matches(term: Term, pattern: Term) -> Term:
    return make_list(item for item in require_list(term) if unify(item, pattern) is None)


def _find_first_match(pattern: Term, term: Term) -> Term | None:
    if isinstance(pattern, str | int | float) and isinstance(term, Struct) and term.ground:
        return pattern if pattern in require_list(term) else None
    return next((item for item in require_list(term) if unify(item, pattern) is not None), None)


def _make_reduction_modes(
    reduce: Reducer, instantiation: Instantiation = Instantiation.GROUND, index: int = 0, **flags: bool
) -> tuple[BuiltinMode, ...]:
    """Return the mode that computes one term from the items of the list at argument `index`."""

    def reduce_list(term: Term) -> Term | None:
        return reduce(require_list(term))

    return (make_function_mode((index,), reduce_list, instantiation, is_aggregate=True, **flags),)


_make_comparing_modes = partial(_make_reduction_modes, instantiation=_SPINE, is_order_sensitive=True)

FIRST_MATCH_MODES = (make_function_mode((0, 1), _find_first_match, Instantiation.ANY, is_order_sensitive=True),)
LIST_MODES: ModeTable = {
    ("member", 2): (BuiltinMode((1,), lambda term: zip(_get_items(term)), _SPINE),),
    ("nextto", 3): (BuiltinMode((2,), lambda term: pairwise(_get_items(term)), _SPINE),),
    ("length", 2): (
        *_make_reduction_modes(len, _SPINE),
        make_function_mode((1,), _make_variable_list, creates_variables=True),
    ),
    ("append", 3): (
        make_function_mode((0, 1), _append_suffix, _SPINE),
        BuiltinMode((2,), _enumerate_splits, _SPINE),
        BuiltinMode((0,), _append_any_suffix, _SPINE, creates_variables=True),
    ),
    ("append", 2): _make_reduction_modes(lambda lists: make_list([*require_list(term) for term in lists]), _SPINE),
    ("select", 3): (
        BuiltinMode((1,), _enumerate_selections, _SPINE),
        BuiltinMode((0, 2), _enumerate_insertions),
        BuiltinMode((2,), _enumerate_open_insertions, _SPINE, creates_variables=True),
    ),
    ("select", 4): (BuiltinMode((1, 2), _enumerate_replacements, _SPINE),),
    ("same_length", 2): tuple(
        make_function_mode(
            (index,), lambda term: _make_variable_list(len(require_list(term))), _SPINE, creates_variables=True
        )
        for index in (0, 1)
    ),
    ("permutation", 2): (  # a ground list is preferred, because it binds the items of the other
        *(BuiltinMode((index,), _enumerate_permutations) for index in (0, 1)),
        *(BuiltinMode((index,), _enumerate_permutations, _SPINE) for index in (1, 0)),
    ),
    ("nth0", 3): _make_nth_modes(0),
    ("nth1", 3): _make_nth_modes(1),
    ("nth0", 4): _make_nth_rest_modes(0),
    ("nth1", 4): _make_nth_rest_modes(1),
    ("last", 2): _make_reduction_modes(lambda items: items[-1] if items else None, _SPINE),
    ("reverse", 2): tuple(
        *_make_reduction_modes(lambda items: make_list(reversed(items)), _SPINE, index) for index in (1, 0)
    ),
    ("flatten", 2): _make_comparing_modes(_flatten_list),
    ("sum_list", 2): _make_reduction_modes(compute_sum),
    ("sumlist", 2): _make_reduction_modes(compute_sum),
    ("min_list", 2): _make_reduction_modes(NUMERIC_REDUCERS["min"]),
    ("max_list", 2): _make_reduction_modes(NUMERIC_REDUCERS["max"]),
    ("min_member", 2): _make_comparing_modes(partial(min, key=make_sort_key, default=None), index=1),
    ("max_member", 2): _make_comparing_modes(partial(max, key=make_sort_key, default=None), index=1),
    ("sort", 2): _make_comparing_modes(make_sorted_set),
    ("msort", 2): _make_comparing_modes(lambda items: make_list(sorted(items, key=make_sort_key))),
    ("keysort", 2): _make_comparing_modes(
        lambda pairs: make_list(sorted(pairs, key=lambda pair: make_sort_key(_split_pair(pair)[0])))
    ),
    ("sort", 4): (make_function_mode((0, 1, 2), _sort_by_argument, _SPINE, is_order_sensitive=True),),
    ("list_to_set", 2): _make_comparing_modes(lambda items: make_list(dict.fromkeys(items))),
    ("delete", 3): (make_function_mode((0, 1), _delete_matches, Instantiation.NONVAR, is_order_sensitive=True),),
    ("is_set", 1): (make_test_mode(1, _is_set),),
    ("subset", 2): (BuiltinMode((0, 1), _test_subset),),
    ("subtract", 3): (make_function_mode((0, 1), partial(_filter_by_membership, False)),),
    ("intersection", 3): (make_function_mode((0, 1), partial(_filter_by_membership, True)),),
    ("union", 3): (
        make_function_mode(
            (0, 1), lambda left, right: _append_suffix(_filter_by_membership(False, left, right), right)
        ),
    ),
    ("pairs_keys", 2): _make_reduction_modes(partial(_unzip_pairs, index=0), _SPINE),
    ("pairs_values", 2): _make_reduction_modes(partial(_unzip_pairs, index=1), _SPINE),
    ("pairs_keys_values", 3): (
        make_function_mode((1, 2), _zip_pairs, _SPINE),
        BuiltinMode((0,), lambda term: [tuple(_unzip_pairs(require_list(term), index) for index in (0, 1))], _SPINE),
    ),
}
