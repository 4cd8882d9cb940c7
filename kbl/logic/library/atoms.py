"""Predicates on the text of atoms. Text that spells a number is that number."""

import re
from collections.abc import Callable
from functools import partial
from itertools import combinations, product

from kbl.logic.library.modes import (
    BuiltinMode,
    ModeTable,
    Solutions,
    make_function_mode,
    make_type_error,
    require_integer,
    require_list,
)
from kbl.logic.limits import MAX_ATOM_LENGTH
from kbl.model import literals
from kbl.model.terms import Struct, Term, Var, make_list, parse_constant, parse_numeral
from kbl.support.errors import LimitError

_COUNT_INDICES = (1, 2, 3)  # of Before, Length and After in sub_atom/5, which add up to the length of the atom
_LEADING_ZEROS = re.compile(r"(?<![\w.])0+(?=\d)")


def _get_text(term: Term) -> str:
    if isinstance(term, Struct | Var):
        raise make_type_error(term, "an atom or a number")
    return term if isinstance(term, str) else literals.format_number(term)


def _join_texts(*terms: Term) -> Term:
    text = "".join(map(_get_text, terms))
    if len(text) > MAX_ATOM_LENGTH:
        raise LimitError(f"an atom exceeded the limit of {MAX_ATOM_LENGTH:,} characters", hint="bound the recursion")
    return parse_constant(text)


def _enumerate_text_splits(term: Term) -> Solutions:
    text = _get_text(term)
    return ((parse_constant(text[:index]), parse_constant(text[index:])) for index in range(len(text) + 1))


def _join_list(items: Term, separator: Term = "") -> Term:
    return _join_texts(_get_text(separator).join(map(_get_text, require_list(items))))


def _split_text(separator: Term, atom: Term) -> Term:
    if separator == "":
        raise make_type_error(separator, "a separator at which an atom can be split")
    return make_list(map(parse_constant, _get_text(atom).split(_get_text(separator))))


def _decode_character(code: Term) -> str:
    try:
        return chr(require_integer(code)).encode().decode()
    except ValueError, OverflowError:
        raise make_type_error(code, "a character code") from None


def _make_text_modes(encode: Callable[[str], Term], decode: Callable[[Term], Term]) -> tuple[BuiltinMode, ...]:
    """Return the modes that convert between an atom and a list with one item per character."""
    return (
        make_function_mode((1,), lambda items: _join_texts(*map(decode, require_list(items)))),
        make_function_mode((0,), lambda atom: make_list(map(encode, _get_text(atom)))),
    )


def _find_occurrences(atom: Term, part: Term) -> Solutions:
    """Yield the characters before, in and after each occurrence of `part`."""
    text, part_text = _get_text(atom), _get_text(part)
    starts = (start for start in range(len(text) + 1) if text.startswith(part_text, start))
    return ((start, len(part_text), len(text) - start - len(part_text)) for start in starts)


def _enumerate_parts(bound_indices: tuple[int, ...], atom: Term, *bound_values: Term) -> Solutions:
    """Yield the other arguments of `sub_atom(Atom, Before, Length, After, Part)`, given those at `bound_indices`."""
    text = _get_text(atom)
    bound = dict(zip(bound_indices, map(require_integer, bound_values), strict=True))
    *enumerated, derived = (index for index in _COUNT_INDICES if index not in bound)
    for counts in product(range(len(text) + 1), repeat=len(enumerated)):
        sizes = bound | dict(zip(enumerated, counts, strict=True))
        sizes[derived] = len(text) - sum(sizes.values())
        if min(sizes.values()) >= 0:
            part = parse_constant(text[sizes[1] : sizes[1] + sizes[2]])
            yield *counts, sizes[derived], part


def _parse_number(atom: Term) -> Term | None:
    number = parse_numeral(_LEADING_ZEROS.sub("", _get_text(atom).removeprefix("+")))
    return None if isinstance(number, str) else number


ATOM_MODES: ModeTable = {
    ("sub_atom", 5): (
        BuiltinMode((0, 4), _find_occurrences),
        *(
            BuiltinMode((0, *indices), partial(_enumerate_parts, indices))
            for count in (2, 1, 0)
            for indices in combinations(_COUNT_INDICES, count)
        ),
    ),
    ("atom_number", 2): (make_function_mode((0,), _parse_number), make_function_mode((1,), _parse_number)),
    ("atom_length", 2): (make_function_mode((0,), lambda atom: len(_get_text(atom))),),
    ("atom_chars", 2): _make_text_modes(parse_constant, _get_text),
    ("atom_codes", 2): _make_text_modes(ord, _decode_character),
    ("atomic_list_concat", 2): (make_function_mode((0,), _join_list),),
    ("atomic_list_concat", 3): (make_function_mode((0, 1), _join_list), make_function_mode((1, 2), _split_text)),
    ("atom_concat", 3): (make_function_mode((0, 1), _join_texts), BuiltinMode((2,), _enumerate_text_splits)),
}
