"""Times, timestamps and durations in literals, formulas, thresholds and analyses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.learners.kernels.thresholds import choose_threshold
from kbl.model.attributes import Attribute, Kind
from kbl.readers.type_inference.floats import widen_floats
from kbl.support.errors import KblError

SHIFTS = """
attribute start, stop: timestamp
attribute alarm: time 05:00..12:00
examples {
  start,            stop,             alarm, tired
  2024-03-04 22:00, 2024-03-05 06:30, 8:05,  yes
  2024-03-05 09:00, 2024-03-05 10:30, 11:00, no
}
"""


@pytest.mark.parametrize(
    ("kind", "text", "seconds"),
    [
        (Kind.TIME, "09:30", 34_200),
        (Kind.TIME, "00:00:01.25", 1.25),
        (Kind.TIMESTAMP, "2024-03-04T09:15", 1_709_543_700),
        (Kind.TIMESTAMP, "1969-12-31T23:59:59.9", -0.1),
        (Kind.DURATION, "40d", 3_456_000),
        (Kind.DURATION, "-1h30m", -5400),
        (Kind.DURATION, "0s", 0),
    ],
)
def test_literal_has_its_value(kind, text, seconds):
    attribute = Attribute("x", kind)
    assert (attribute.parse_value(text), attribute.format_value(seconds)) == (seconds, text)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("stop - start", ["8h30m", "1h30m"]),
        ("(stop - start) / 1h", ["8.5", "1.5"]),
        ("start + 2 * 1d", ["2024-03-06T22:00", "2024-03-07T09:00"]),
        ("abs(alarm - 09:00)", ["55m", "2h"]),
        ("max(start, 2024-03-05T00:00)", ["2024-03-05T00:00", "2024-03-05T09:00"]),
    ],
)
def test_formula_has_the_kind_of_its_result(formula, expected):
    knowledge = kbl.loads(kbl.loads(f"{SHIFTS}attribute x = {formula}").text()).knowledge
    assert knowledge.get_column(knowledge.attributes["x"]).format_cells().tolist() == expected


@pytest.mark.parametrize("formula", ["start + stop", "alarm + 3", "stop - 2024-01-01", "sqrt(1h)", "1 / 1h"])
def test_arithmetic_on_incompatible_kinds_is_an_error(formula):
    with pytest.raises(KblError, match="is undefined for"):
        kbl.loads(f"{SHIFTS}attribute x = {formula}")


@pytest.mark.parametrize(
    ("kind", "low", "high", "expected"),
    [
        (Kind.TIME, "09:00", "10:00", "09:30"),
        (Kind.DURATION, "39d", "41d", "40d"),
        (Kind.TIMESTAMP, "2024-03-04T08:10", "2024-03-04T09:55", "2024-03-04T09:00"),
    ],
)
def test_threshold_is_a_round_time(kind, low, high, expected):
    attribute = Attribute("x", kind)
    threshold = choose_threshold(attribute, attribute.parse_value(low), attribute.parse_value(high))
    assert attribute.format_value(threshold) == expected


def test_diff_gives_a_round_time_as_its_instance():
    rules = "rules {} for y {{\n[at > {}] -> a\nelse -> b\n}}\n".format
    workbench = kbl.loads("attribute at: time\nattribute y: {a, b}\n" + rules("old", "09:30") + rules("new", "10:00"))
    report = str(workbench.diff("old", "new"))
    assert "[09:30 < at <= 10:00]" in report
    assert "at = 09:31" in report


def test_long_chains_of_formulas_compare_equal():
    text = "attribute f0: number\n" + "".join(f"attribute f{n + 1} = f{n} + f{n} * 0.05\n" for n in range(90))
    first, second = (kbl.loads(text).knowledge.attributes["f90"] for _ in range(2))
    assert first == second


@given(st.lists(st.floats(width=32, allow_nan=False)))
def test_float32_is_widened_to_its_shortest_decimal(numbers):
    array = np.array(numbers, np.float32)
    assert widen_floats(array).tolist() == [float(str(number)) for number in array]
