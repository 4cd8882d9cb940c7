"""Conversion of the columnar evaluator's solutions to the values of examples."""

import numpy as np

from kbl.knowledge.solutions import Solution
from kbl.logic.columnar.constants import decode_magnitudes, get_kind_masks
from kbl.logic.columnar.keys import mark_run_starts
from kbl.logic.columnar.search import ColumnSolutions
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column


def decode_solutions(solutions: ColumnSolutions, row_count: int) -> list[Solution]:
    """Return one column for the numbers or times of each kind, and the rows of each other term."""
    decoded: list[Solution] = []
    for kind, mask in get_kind_masks(solutions.codes).items():
        selected = slice(None) if mask is None else mask
        rows, codes = solutions.rows[selected], solutions.codes[selected]
        if kind is not Kind.NOMINAL:
            magnitudes = decode_magnitudes(codes, kind)
            cells = np.full(row_count, np.nan)
            cells[rows] = magnitudes
            if np.array_equal(cells[rows], magnitudes):  # no row has two values
                decoded.append((np.flatnonzero(~np.isnan(cells)), Column(Attribute("value", kind), cells)))
                continue
        order = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(mark_run_starts(codes[order]))
        terms = solutions.pool.decode(codes[order[starts]])
        decoded += zip(np.split(rows[order], starts[1:]), terms)
    return decoded
