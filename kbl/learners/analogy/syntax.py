"""The body of an `analogy` model. The cases are a table block, whose last two columns are the answer and the weight.

vote of 20
distance doors: gap 0.41
distance make: profile 2.3, mismatch 0.12
doors, make, size,  weight
2,     fiat, small, 3
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kbl.learners.analogy.case_base import CaseBase
from kbl.learners.analogy.distance import GAP, MISMATCH, MeasureWeights, list_symbol_measures
from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.block_lines import BlockToken, iter_block_lines
from kbl.model.literals import format_number, format_word
from kbl.model.tables import Table
from kbl.readers.blocks import read_block, write_block
from kbl.readers.raw import make_unique_name
from kbl.readers.type_inference.conversion import convert_cases
from kbl.support.errors import KblError, Position, Problem

_VOTE, _MEAN = "vote", "mean"


def format_distance_lines(weights: Mapping[str, MeasureWeights]) -> list[str]:
    lines = []
    for name, measure_weights in weights.items():
        terms = (f"{measure} {format_number(weight)}" for measure, weight in measure_weights.items())
        lines.append(f"distance {format_word(name)}: {', '.join(terms)}")
    return lines


def format_model_body(cases: CaseBase, weights: Mapping[str, MeasureWeights], neighbour_count: int) -> list[str]:
    lines = [
        f"{_MEAN if cases.labels.attribute.numeric else _VOTE} of {neighbour_count}",
        *format_distance_lines(weights),
    ]
    roles = Roles(weights=make_unique_name("weight", list(cases.table.columns)))
    return [*lines, *(line.removeprefix("  ") for line in write_block(cases.table, roles).split("\n"))]


def parse_model_body(
    lines: Sequence[str], target: Attribute, attributes: tuple[Attribute, ...]
) -> tuple[CaseBase, dict[str, MeasureWeights], int]:
    """Invert `format_model_body`, or raise `ValueError`."""
    table_start = 1 + len(attributes)
    if len(lines) < table_start + 2:
        raise ValueError("expected a vote or mean line, a distance line for each attribute, a header and a case")
    heading, *distance_lines = iter_block_lines("".join(f"{line}\n" for line in lines[:table_start]), Position(""))
    match [token.text for token in heading.tokens]:
        case ["vote" | "mean" as method, "of", count] if count.isdecimal() and int(count) > 0:
            if method == _MEAN and not target.numeric:
                raise ValueError(f"{target.name} is not a number, so it has no mean")
        case _:
            raise ValueError("the first line must be like: vote of 20")
    weights = {
        attribute.name: _parse_weights(line.tokens, attribute) for line, attribute in zip(distance_lines, attributes)
    }
    if method == _VOTE and target.numeric:
        target = Attribute(target.name, Kind.NOMINAL, open=True)
    return (
        CaseBase(_parse_cases(lines[table_start:], (*attributes, target)), attributes, target.name),
        weights,
        int(count),
    )


def _parse_weights(tokens: Sequence[BlockToken], attribute: Attribute) -> MeasureWeights:
    words = [token.text for token in tokens if token.is_word]
    measures = (GAP, MISMATCH) if attribute.numeric else list_symbol_measures(attribute)
    weights = {measure: float(number) for measure, number in zip(words[2::2], words[3::2])}
    is_valid = all(measure in measures and 0 <= weight < math.inf for measure, weight in weights.items())
    if words[:2] != ["distance", attribute.name] or len(words) != 2 + 2 * len(weights) or not is_valid:
        raise ValueError(f"expected distance {attribute.name}: with a weight for any of {', '.join(measures)}")
    return weights


def _parse_cases(lines: Sequence[str], attributes: Sequence[Attribute]) -> Table:
    text = "".join(f"{line}\n" for line in lines)
    raw_table = read_block(text, Position("its cases", 1, text=text))
    if raw_table.column_names[:-1] != [attribute.name for attribute in attributes]:
        raise ValueError(f"the columns must be {', '.join(attribute.name for attribute in attributes)} and a weight")
    problems: list[Problem] = []
    *columns, weights = (
        convert_cases(attribute, raw_column, problems)
        for attribute, raw_column in zip([*attributes, Attribute("weight", Kind.NUMBER)], raw_table.columns)
    )
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise KblError.from_problems(errors)
    if not (columns[-1].known.all() and np.all(weights.data > 0)):
        raise ValueError("each case needs an answer and a positive weight")
    return Table(
        {column.attribute.name: replace(column, sources=()) for column in columns}, len(raw_table), weights=weights.data
    )
