"""A table of evidence rows with their posteriors."""

import math
from dataclasses import replace

from kbl.model.columns import Array
from kbl.probability.variables import Variable
from kbl.readers.raw import RawTable, make_raw_column, make_unique_name

_SIGNIFICANT_DIGITS = 6


def append_posterior_columns(table: RawTable, variable: Variable, posteriors: Array) -> RawTable:
    """Return `table` with a column such as `P(rain = true)` for each state. An impossible row has empty cells."""
    columns = []
    for code, probabilities in enumerate(posteriors.T.tolist()):
        name = make_unique_name(f"P({variable.format_assignment(code)})", table.column_names)
        cells = [None if math.isnan(cell) else float(f"{cell:.{_SIGNIFICANT_DIGITS}g}") for cell in probabilities]
        columns.append(make_raw_column(name, cells))
    return replace(table, columns=[*table.columns, *columns])
