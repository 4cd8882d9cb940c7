"""Ground terms as int64 codes. Two codes of one pool are equal if and only if their terms are.

Numbers and times need no Python object, because their codes are computed from their values:

- an integer up to 2**53 in magnitude is its own code, and a fraction's code is its IEEE 754 bit pattern;
- a date, or a time, timestamp or duration in whole seconds, is the base of its kind plus its magnitude;
- any other term is interned, and its code is `INTERNED_BASE` plus its index in the pool.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, filterfalse

import numpy as np
from numpy.typing import NDArray

from kbl.logic.temporal import format_quantity, parse_temporal_atom
from kbl.model.attributes import Kind, format_magnitude
from kbl.model.columns import MARKS, Array, Mask
from kbl.model.fact_tables import NUMERAL_INITIALS, FactColumn, FactTable, decode_magnitude
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.model.terms import UNKNOWN_ATOM, Term

type Codes = NDArray[np.int64]

BATCH_SIZE = 32_768  # rows that are processed at once; their columns then stay in the processor's cache

# A class of codes is a range around its base. The bit patterns of fractions lie outside all of these ranges.
_CLASS_BITS = 55
_CLASS_RADIUS = 1 << (_CLASS_BITS - 1)
_KIND_BY_CLASS = (Kind.NUMBER, Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.DURATION, Kind.NOMINAL)
_BASE_BY_KIND = frozendict((kind, index << _CLASS_BITS) for index, kind in enumerate(_KIND_BY_CLASS))
_MIN_FRACTION = 2.0**-900  # the bit pattern of a smaller number could fall into a class

INTERNED_BASE = _BASE_BY_KIND[Kind.NOMINAL]
UNKNOWN_CODE = INTERNED_BASE  # of the atom "?", in every pool


def iter_blocks(row_count: int) -> Iterator[slice]:
    return (slice(start, min(start + BATCH_SIZE, row_count)) for start in range(0, row_count, BATCH_SIZE))


def get_kind_masks(codes: Codes) -> dict[Kind, Mask | None]:
    """Return the kinds among `codes`, each with the mask of its rows, or with None if it is the only one.

    NUMBER covers integers and fractions, and NOMINAL every interned term, including the unknown.
    """
    if not len(codes):
        return {}
    low, high = ((int(code) + _CLASS_RADIUS) >> _CLASS_BITS for code in (codes.min(), codes.max()))
    if low == high and 0 <= low < len(_KIND_BY_CLASS):
        return {_KIND_BY_CLASS[low]: None}
    is_tagged = (codes >= _CLASS_RADIUS) & (codes < INTERNED_BASE + _CLASS_RADIUS)
    if not is_tagged.any():
        return {Kind.NUMBER: None}
    classes = np.where(is_tagged, (codes + _CLASS_RADIUS) >> _CLASS_BITS, 0)
    return {kind: mask for index, kind in enumerate(_KIND_BY_CLASS) if (mask := classes == index).any()}


def decode_magnitudes(codes: Codes, kind: Kind) -> Array:
    """Return the float64 magnitudes of `codes`, which all have the numeric `kind`."""
    if kind is not Kind.NUMBER:
        return (codes - _BASE_BY_KIND[kind]).astype(float)
    return np.where(np.abs(codes) <= MAX_EXACT_INTEGER, codes.astype(float), codes.view(float))


def to_magnitudes(codes: Codes) -> Array:
    """Return numbers as themselves, dates as days, other times as seconds, and any interned term as NaN."""
    magnitudes = np.full(len(codes), np.nan)
    for kind, mask in get_kind_masks(codes).items():
        if kind is not Kind.NOMINAL:
            rows = slice(None) if mask is None else mask
            magnitudes[rows] = decode_magnitudes(codes[rows], kind)
    return magnitudes


class ConstantPool:
    """Converts between ground terms and codes.

    >>> pool = ConstantPool()
    >>> codes = pool.encode(["ann", 7, 0.5, "2024-03-04", "ann"])
    >>> bool(codes[0] == codes[4]), int(codes[1]), pool.decode(codes)
    (True, 7, ['ann', 7, 0.5, '2024-03-04', 'ann'])
    """

    def __init__(self) -> None:
        self._terms: list[Term] = [UNKNOWN_ATOM]
        self._codes: dict[Term, int] = {UNKNOWN_ATOM: UNKNOWN_CODE}
        self._dictionaries: list[tuple[Sequence[Term], Codes]] = []

    def encode_term(self, term: Term) -> int:
        code = self._codes.get(term)
        if code is not None:
            return code
        if not isinstance(term, str) or term[:1] in NUMERAL_INITIALS:
            code = _compute_code(term)
        if code is None:
            code = self._codes[term] = INTERNED_BASE + len(self._terms)
            self._terms.append(term)
        return code

    def encode(self, terms: Iterable[Term]) -> Codes:
        return np.fromiter(map(self.encode_term, terms), np.int64)

    def encode_magnitudes(self, magnitudes: Array, kind: Kind = Kind.NUMBER) -> Codes:
        """Return the codes of float64 `magnitudes` of a numeric `kind`. NaN is the unknown."""
        codes = np.empty(len(magnitudes), np.int64)
        for block in iter_blocks(len(codes)):
            codes[block] = self._encode_block(magnitudes[block], kind)
        return codes

    def _encode_block(self, magnitudes: Array, kind: Kind) -> Codes:
        with np.errstate(invalid="ignore"):
            codes = magnitudes.astype(np.int64)
        sizes = np.abs(magnitudes)
        is_integer = codes == magnitudes
        if kind in (Kind.NUMBER, Kind.INTEGER):
            codes = np.where(is_integer, codes, magnitudes.view(np.int64))
            is_computed = is_integer | (sizes >= _MIN_FRACTION)
        else:
            codes += _BASE_BY_KIND[kind]
            is_computed = is_integer
        is_computed &= sizes <= MAX_EXACT_INTEGER
        if not is_computed.all():
            distinct, indices = np.unique(magnitudes[~is_computed], return_inverse=True)
            codes[~is_computed] = self.encode(decode_magnitude(value, kind) for value in distinct.tolist())[indices]
        return codes

    def encode_column(self, column: FactColumn) -> Codes:
        if column.constants is None:
            return self.encode_magnitudes(np.asarray(column.data, float), column.kind)
        return self._encode_dictionary(column.constants).take(column.data)

    def _encode_dictionary(self, constants: Sequence[Term]) -> Codes:
        """Return the code for each index of a column. Columns that share their `constants` share this work."""
        for known_constants, codes in self._dictionaries:
            if known_constants is constants:
                return codes
        new_terms = list(filterfalse(self._codes.__contains__, constants))
        new_words = [term for term in new_terms if type(term) is str and term[:1] not in NUMERAL_INITIALS]
        self._codes.update(zip(new_words, count(INTERNED_BASE + len(self._terms))))
        self._terms += new_words
        encode_term = self._codes.__getitem__ if len(new_words) == len(new_terms) else self.encode_term
        # A negative index counts from the end.
        codes = np.fromiter(chain(map(encode_term, constants), [UNKNOWN_CODE] * len(MARKS)), np.int64)
        self._dictionaries.append((constants, codes))
        return codes

    def encode_table(self, table: FactTable) -> list[Codes]:
        return [self.encode_column(column) for column in table.columns]

    def decode(self, codes: Codes) -> list[Term]:
        masks = get_kind_masks(codes)
        if len(masks) == 1:
            return self._decode_kind(codes, *masks)
        terms = np.empty(len(codes), object)
        for kind, mask in masks.items():
            terms[mask] = np.fromiter(self._decode_kind(codes[mask], kind), object)
        return terms.tolist()

    def _decode_kind(self, codes: Codes, kind: Kind) -> list[Term]:
        if kind is Kind.NOMINAL:
            return list(map(self._terms.__getitem__, (codes - INTERNED_BASE).tolist()))
        if kind is Kind.NUMBER:
            numbers = codes.astype(object)
            is_fraction = np.abs(codes) > MAX_EXACT_INTEGER
            numbers[is_fraction] = codes.view(float)[is_fraction]
            return numbers.tolist()
        distinct, indices = np.unique(decode_magnitudes(codes, kind), return_inverse=True)
        return np.array([format_magnitude(value, kind) for value in distinct.tolist()], object)[indices].tolist()


def _compute_code(term: Term) -> int | None:
    """Return the code that follows from the value of `term`, or None if the term must be interned."""
    if isinstance(term, int | float):
        if abs(term) > MAX_EXACT_INTEGER:
            return None
        if term == int(term):
            return int(term)
        return int(np.float64(term).view(np.int64)) if abs(term) >= _MIN_FRACTION else None
    quantity = parse_temporal_atom(term) if isinstance(term, str) else None
    if quantity is None or not quantity.magnitude.is_integer() or abs(quantity.magnitude) > MAX_EXACT_INTEGER:
        return None
    return _BASE_BY_KIND[quantity.kind] + int(quantity.magnitude) if format_quantity(quantity) == term else None
