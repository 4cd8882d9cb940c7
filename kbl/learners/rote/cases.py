"""Validation and normalisation of cases. A case maps each input attribute to a value, and is the key of an answer."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.rote.fingerprint import depends_on_example_names, find_read_attributes
from kbl.model.attributes import Attribute, Kind
from kbl.model.cell_formats import CellFormat
from kbl.model.columns import Column
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.model.tables import Table
from kbl.model.terms import parse_constant, parse_numeral
from kbl.readers.case_syntax import make_non_input_error, parse_case, to_case_problem
from kbl.readers.raw import RawColumn, factorize_cells, format_cell
from kbl.readers.type_inference.conversion import convert_cases
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, Problem, collect_problems, make_unknown_name_error

type Case = dict[str, str | None]  # None is an unknown value
type Answer = str | int | float

_MAX_LISTED_COUNT = 8  # of names or values in an error
_CANONICAL_FORMAT = CellFormat(decimal="point")  # explicit, since 1.234 would be ambiguous


class CanonicalText(str):
    """A value as kbl prints it, such as `0.07` for the cell `7%`. The attribute's cell format does not apply to it."""

    __slots__ = ()


class CaseSchema:
    """The input attributes and the target of a knowledge base, against which cases and answers are validated.

    A case must give `required_names`. The other inputs are columns that are left out of learning, such as identifiers.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        if kb.target is None:
            raise KblError("there is no target to recall", hint=f"declare one, or give {format_parameter('target')}")
        self.kb = kb
        self.target = kb.target
        excluded_names = {kb.target.name, *kb.leaking_attributes}
        self.inputs = {
            attribute.name: attribute
            for attribute in kb.attributes.values()
            if attribute.name not in excluded_names and not self._is_determined_by_inputs(attribute)
        }
        if not self.inputs:
            raise KblError("no attribute tells the cases apart", hint="give a table with a column besides the target")
        optional_names = set(kb.excluded_columns)
        if signature := kb.find_defining_predicate(kb.target):
            optional_names -= find_read_attributes(kb, signature)
        self.required_names = [name for name in self.inputs if name not in optional_names]

    def validate_case(self, raw_case: Mapping[str, Any] | str) -> Case:
        """Return `raw_case` with its values in canonical text, or raise all of its errors. `?` is an unknown value."""
        values = parse_case(raw_case) if isinstance(raw_case, str) else raw_case
        problems: list[Problem] = []
        case: Case = {}
        for name, value in values.items():
            with collect_problems(problems):
                case[name] = _normalize_value(self._get_input(name), value)
        if missing_names := self._find_missing_names(values):
            hint = "give every attribute; ? is unknown"
            problems.append(Problem(f"the case lacks {format_listing(missing_names)}", hint=hint))
        if problems:
            raise KblError.from_problems(problems)
        return {name: case[name] for name in self.inputs if name in case}

    def has_valid_names(self, question: Any) -> bool:
        """Return whether `question`, any JSON value, maps the required inputs, and only inputs, to values."""
        if not isinstance(question, dict):
            return False
        return question.keys() <= self.inputs.keys() and not self._find_missing_names(question)

    def are_equivalent(self, first: Case, second: Case) -> bool:
        """Return whether the cases would be equal as rows of the table, where `Volvo` and `volvo` are one value."""
        if first == second:
            return True
        if first.keys() != second.keys():
            return False
        for name, value in first.items():
            if value != second[name]:
                first_text, second_text = _parse_canonical(self.inputs[name], [value, second[name]], []).format_cells()
                if first_text is None or first_text != second_text:
                    return False
        return True

    def validate_answer(self, raw_answer: Any) -> Answer:
        """Return `raw_answer` in canonical form, or raise if it is unknown or outside the target's domain."""
        is_number = isinstance(raw_answer, Real) and self.target.numeric and not self.target.temporal
        text = _normalize_value(self.target, mark_canonical(raw_answer) if is_number else raw_answer)
        if text is None:
            raise KblError("an answer cannot be unknown", hint="forget the case instead")
        return self.parse_answer(text)

    def parse_answer(self, text: str) -> Answer:
        """Return numeric `text` as a number, unless the target has a closed domain of symbols."""
        if self.target.numeric and not self.target.temporal:
            return parse_numeral(text)
        answer = parse_constant(text) if self.target.open else text
        return CanonicalText(answer) if isinstance(answer, str) else answer

    def get_example_column(self, name: str) -> Column:
        """Return the examples' values of attribute `name`, all unknown if it is neither in the table nor derived."""
        attribute = self.kb.attributes[name]
        if name in self.kb.source or self.kb.is_derived(attribute):
            return self.kb.get_column(attribute)
        return Column.make_unknown(attribute, len(self.kb.table))

    def build_table(self, cases: Sequence[Mapping[str, Any]], attributes: Iterable[Attribute] = ()) -> Table:
        """Return a row for each canonical case, over the inputs and `attributes`. Absent values become unknown."""
        attribute_by_name = self.inputs | {attribute.name: attribute for attribute in attributes}
        columns = {
            name: _parse_canonical(attribute, [case.get(name) for case in cases], problems=[])
            for name, attribute in attribute_by_name.items()
        }
        return Table(columns, len(cases))

    def _find_missing_names(self, case: Mapping[str, Any]) -> list[str]:
        if not case:
            return self.required_names or list(self.inputs)
        return [name for name in self.required_names if name not in case]

    def _is_determined_by_inputs(self, attribute: Attribute) -> bool:
        """Return whether `attribute` can be computed from the other values of a case."""
        if not self.kb.is_derived(attribute):
            return False
        signature = self.kb.find_defining_predicate(attribute)
        return signature is None or not depends_on_example_names(self.kb, signature)

    def _get_input(self, name: str) -> Attribute:
        if name in self.inputs:
            return self.inputs[name]
        if name in self.kb.attributes:
            raise make_non_input_error(name, self.inputs, is_target=name == self.target.name)
        raise make_unknown_name_error("attribute", name, self.inputs)


def format_listing(texts: Sequence[str]) -> str:
    """Return the first of `texts` with commas, and the number of the others."""
    listing = ", ".join(texts[:_MAX_LISTED_COUNT])
    return f"{listing} and {len(texts) - _MAX_LISTED_COUNT:,} more" if len(texts) > _MAX_LISTED_COUNT else listing


def make_search_key(case: Case) -> str:
    """Return a key that is equal for all spellings of `case`, and for few other cases. Memory files store it."""
    folded_values = [unicodedata.normalize("NFKC", str(case[name])).casefold() for name in sorted(case)]
    return ",".join(re.sub(r"\.0+$|[\W_]", "", value) for value in folded_values)


def mark_canonical(value: Any) -> CanonicalText | None:
    """Return `value`, which kbl stored or computed, as text that validation does not read in a cell format."""
    text = format_cell(value)
    return None if text is None else CanonicalText(text)


def _parse_canonical(attribute: Attribute, values: Sequence[Any], problems: list[Problem]) -> Column:
    """Return canonical `values` as a column of `attribute`. Conversion errors are appended to `problems`."""
    texts = [format_cell(value) for value in values]
    raw_column = RawColumn(attribute.name, *factorize_cells(texts))
    if not attribute.numeric:
        return _convert_cells(attribute, raw_column, problems)
    column = _convert_cells(replace(attribute, cell_format=_CANONICAL_FORMAT), raw_column, problems)
    return replace(column, attribute=replace(column.attribute, cell_format=attribute.cell_format))


def _parse_cell(attribute: Attribute, value: Any, problems: list[Problem]) -> Column:
    """Return `value` as a column of `attribute`, read as `predict` reads a cell of a new case."""
    text = format_cell(value)
    is_exact_number = isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < MAX_EXACT_INTEGER
    if is_exact_number and text is not None:
        raw_column = RawColumn(attribute.name, np.array([float(text)]))
    else:
        raw_column = RawColumn(attribute.name, *factorize_cells([text]))
    return _convert_cells(attribute, raw_column, problems)


def _convert_cells(attribute: Attribute, raw_column: RawColumn, problems: list[Problem]) -> Column:
    is_inferred_integer = attribute.kind is Kind.INTEGER and attribute.position is None
    if is_inferred_integer:  # only a declared integer type rejects fractions
        attribute = replace(attribute, kind=Kind.NUMBER)
    return convert_cases(attribute, raw_column, problems)


def _normalize_value(attribute: Attribute, value: Any) -> str | None:
    """Return the canonical text of `value`, or None if it is unknown. Raise if it is invalid for `attribute`."""
    problems: list[Problem] = []
    if isinstance(value, CanonicalText):
        column = _parse_canonical(attribute, [value], problems)
    else:
        column = _parse_cell(attribute, value, problems)
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise KblError.from_problems(map(to_case_problem, errors))
    return mark_canonical(column.format_cell(0))
