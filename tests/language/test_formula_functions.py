"""The transcendental and calendar functions of formulas, the constant π, and long sums."""

import datetime
import math

import numpy as np
import pytest

import kbl
from kbl.model import times
from kbl.model.calendar_parts import CALENDAR_FUNCTIONS

EXAMPLES = "examples {\nx, day, stamp, c\n0.5, 2024-02-29, 1969-12-31T23:59:59, a\n}\n"


def load_formula(formula, examples=EXAMPLES):
    """Return the printed formula, and its value in the first example."""
    knowledge = kbl.loads(f"{examples}attribute f = {formula}").knowledge
    attribute = knowledge.attributes["f"]
    assert kbl.loads(f"{examples}{attribute}").knowledge.attributes["f"].formula == attribute.formula
    return str(attribute.formula), attribute.formula.evaluate(lambda operand: knowledge.table[operand.name]).item()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        *((f"{name}(x)", getattr(math, name)(0.5)) for name in ("exp", "sin", "cos", "tanh", "asin")),
        *[("asin(x + 1)", math.nan), ("tanh(exp(2000 * x))", math.nan), ("year(day + 3000000)", math.nan)],
        *[("year(day)", 2024), ("month(day)", 2), ("weekday(day)", 4), ("month(day + 1)", 3)],
        *[("year(stamp)", 1969), ("month(stamp)", 12), ("weekday(stamp)", 3), ("year(stamp + 1s)", 1970)],
        *[("day - 2024-02-01 + 3", 31), ("1 - (x + 2) + 3 * x - -x", 0.5)],
    ],
)
def test_formula_prints_as_written_and_has_its_value(formula, expected):
    assert load_formula(formula) == (formula, pytest.approx(expected, nan_ok=True))


def test_calendar_parts_agree_with_numpy_on_every_day():
    days = np.arange(times.MIN_EPOCH_DAY, times.MAX_EPOCH_DAY + 1)
    months = days.astype(int).astype("datetime64[D]").astype("datetime64[M]").astype(int)
    assert np.array_equal(CALENDAR_FUNCTIONS["year"](days, np.floor), months // 12 + 1970)
    assert np.array_equal(CALENDAR_FUNCTIONS["month"](days, np.floor), months % 12 + 1)
    assert np.array_equal(CALENDAR_FUNCTIONS["weekday"](days, np.floor), np.resize(range(1, 8), len(days)))
    assert datetime.date.min.isoweekday() == 1


def test_pi_is_the_constant_unless_an_attribute_has_the_name():
    assert load_formula("2 * pi") == ("2 * pi()", 2 * math.pi)
    assert load_formula("pi * pi()", "examples {\npi, c\n1.5, a\n}\n") == ("pi * pi()", 1.5 * math.pi)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("year(x)", "takes a date or a timestamp"),
        ("exp(day)", "undefined for dates"),
        ("pi(x)", "pi takes no argument"),
        ("min()", "at least one argument"),
        ("x + day - day + day + day", "undefined for dates"),
        ("day" + " + 1 - 2" * 600, "100 times at most"),
    ],
    ids=range(6),
)
def test_invalid_call_is_an_error_with_its_position(formula, message):
    with pytest.raises(kbl.KblError, match=message) as caught:
        load_formula(formula)
    assert caught.value.problems[0].position.line == 5


def test_sum_of_a_thousand_terms_with_alternating_signs():
    formula = "1" + "".join(f" {'+-'[index % 2]} {index} * x" for index in range(1000))
    assert load_formula(formula) == (formula, 1 - 500 * 0.5)
