"""Checks that a table of new cases was read with the right encoding and header."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.tables import Table
from kbl.readers.aligned_tables import align_tables
from kbl.readers.raw import RawTable
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, Problem

_DEFAULT_COLUMN_NAME = re.compile(r"column[0-9]+")


def reject_misdecoded_values(
    raw_table: RawTable, cases: Table, attributes: Mapping[str, Attribute], required_names: Sequence[str]
) -> None:
    """Raise `KblError` if the encoding is a guess, and a required column has a non-ASCII value outside its domain."""
    if raw_table.guessed_encoding is None:
        return
    [aligned_table] = align_tables([raw_table], attributes)
    for name in required_names:
        if name not in attributes or name not in cases:
            continue
        column = cases[name]
        unseen_codes = [
            code
            for code, value in enumerate(column.attribute.values)
            if not value.isascii() and value not in attributes[name].codes
        ]
        unseen_mask = np.isin(column.data, unseen_codes)
        if unseen_mask.any():
            reason = f"is a value that the model never saw, and the encoding {raw_table.guessed_encoding} is a guess"
            problem = aligned_table.get_column(name).make_problem(
                int(unseen_mask.argmax()), reason, _get_encoding_hint()
            )
            raise KblError.from_problems([problem])


def find_read_option_problems(raw_table: RawTable, error: KblError, required_names: Sequence[str]) -> list[Problem]:
    """Return a problem for each read option that may be the cause of `error`."""
    problems = []
    has_non_ascii_text = not all(problem.message.isascii() for problem in error.problems)
    if raw_table.guessed_encoding and has_non_ascii_text:
        message = f"the encoding {raw_table.guessed_encoding} is a guess"
        problems.append(Problem(message, raw_table.position, _get_encoding_hint()))
    missing_names = [name for name in required_names if name not in raw_table.column_names]
    if missing_names and all(map(_DEFAULT_COLUMN_NAME.fullmatch, missing_names)):
        hint = f"give {format_parameter('header', 'none')} if this table has none either"
        problems.append(Problem("the model was learned from a table without a header", raw_table.position, hint))
    return problems


def _get_encoding_hint() -> str:
    return f"name the file's encoding, such as {format_parameter('encoding', 'gbk')} or windows-1252"
