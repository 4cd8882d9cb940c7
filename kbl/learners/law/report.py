"""What the notes of a law say about its fit."""

from collections.abc import Iterator
from itertools import starmap

import numpy as np

from kbl.learners.law.fitting import Fitter
from kbl.learners.law.pareto_front import list_pareto_front
from kbl.learners.law.rounding import estimate_coefficients
from kbl.learners.law.scoring import MIN_LAW_R2
from kbl.learners.law.selection import Candidate
from kbl.model.traces import Step, StepRow, StepTable
from kbl.support.text_layout import format_count, truncate_text

_MAX_FORMULA_WIDTH = 80


def describe_fit(chosen: Candidate, example_count: int) -> Iterator[str]:
    errors = chosen.errors
    unexplained = 1 - max(errors.r2 or 0, 0)
    if chosen.is_exact:
        yield "The formula fits every example exactly."
    elif 1 - unexplained >= MIN_LAW_R2:
        yield "The formula is not exact: what remains is noise, or a part of the law that was not found."
        if estimates := estimate_coefficients(chosen.law, Fitter(chosen.law.model.sample)):
            yield f"Unrounded coefficients, with standard errors: {', '.join(starmap(_format_estimate, estimates))}."
    else:
        yield f"No formula fits: this one leaves {unexplained:.1%} of the variance unexplained. m5 may predict better."
    if unknown_count := example_count - errors.row_count:
        yield f"It gives no value for {format_count(unknown_count, 'example')} in which a variable is unknown."


def _format_estimate(value: float, standard_error: float) -> str:
    """Return `value ± standard_error`, with one more digit of `value` than the error leaves certain."""
    certain_digit_count = np.log10(abs(value) / standard_error) if value and standard_error > 0 else 0
    return f"{value:.{int(np.clip(certain_digit_count + 2, 2, 15))}g} ± {standard_error:.2g}"


def make_trade_off_step(candidates: list[Candidate], chosen: Candidate) -> Step:
    """Return a table of the formulas that no smaller one beats."""

    def make_row(candidate: Candidate) -> StepRow:
        text = truncate_text(str(candidate.formula), _MAX_FORMULA_WIDTH)
        rmse = "0" if candidate.is_exact else f"{candidate.errors.rmse:.3g}"
        is_chosen = candidate is chosen
        return StepRow(("*" if is_chosen else "", candidate.node_count, rmse, text), "chosen" if is_chosen else None)

    front = list_pareto_front(
        [chosen, *candidates], lambda item: (item.node_count, 0 if item.is_exact else item.errors.rmse or 0)
    )
    if not any(candidate is chosen for candidate in front):
        front = sorted([chosen, *front], key=lambda candidate: candidate.node_count)
    formulas = [{"formula": str(item.formula), "nodes": item.node_count, "rmse": item.errors.rmse} for item in front]
    table = StepTable.from_items(["", "nodes", "RMSE", "formula"], front, make_row)
    return Step("trade_off", "The trade-off between size and fit:", {"formulas": formulas}, table=table)
