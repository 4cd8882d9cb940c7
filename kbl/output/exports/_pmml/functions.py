"""The functions that an export defines, so that PMML computes and reads values as kbl does.

An undefined or infinite result is an error in PMML and unknown in kbl, and PMML's `min` and `max` skip missing values.
An `if` without a third argument is missing where its condition is false.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partialmethod
from xml.etree.ElementTree import Element

from kbl.model import times
from kbl.model.calendar_parts import CALENDAR_FUNCTIONS
from kbl.model.formulas import COALESCE
from kbl.output.exports._pmml.elements import (
    apply_function,
    choose_known,
    get_operational_type,
    guard_missing,
    make_element,
    refer_to_field,
)

# The function of each operator of formulas.
FUNCTION_BY_OPERATOR = frozendict(
    {
        "+": "kbl_add",
        "-": "kbl_subtract",
        "*": "kbl_multiply",
        "/": "kbl_divide",
        "**": "kbl_power",
        "min": "kbl_min",
        "max": "kbl_max",
        COALESCE: "kbl_coalesce",
        "negate": "kbl_negate",
        **{name: f"kbl_{name}" for name in ("abs", "log", "sqrt", "exp", "sin", "cos", "tanh", "asin")},
        **{name: f"kbl_{name}" for name in CALENDAR_FUNCTIONS},
    }
)
TRIM, NORMALIZE = "kbl_trim", "kbl_normalize"

_SPACE = r"(?:\s|\p{Z}|\x85)"
_IGNORED_SUFFIX = r"^(-?(?:0|(?!0)\d+))\.0+$|(\p{L})(?:\.|。|,|;)$"  # of `1.0` and of `high.`


def iter_definitions() -> Iterator[Element]:
    """Yield a `DefineFunction` for each function, after those that it calls."""
    a, b = refer_to_field("a"), refer_to_field("b")

    def apply_finite(function: str, *arguments: Element) -> Element:
        result = apply_function(function, *arguments)
        result.set("invalidValueTreatment", "asMissing")
        return apply_function("kbl_finite", result)

    def apply_if(comparison: str, left: Element, right: Element | float, *branches: Element) -> Element:
        return apply_function("if", apply_function(comparison, left, right), *branches)

    power = apply_finite("pow", a, b)
    numeric_bodies = {
        "kbl_finite": apply_if("lessOrEqual", apply_function("abs", a), sys.float_info.max, a),
        "kbl_add": apply_finite("+", a, b),
        "kbl_subtract": apply_finite("-", a, b),
        "kbl_multiply": apply_finite("*", a, b),
        "kbl_divide": apply_if("notEqual", b, 0, apply_finite("/", a, b)),
        "kbl_power": apply_if(
            "greaterOrEqual", a, 0, power, apply_if("equal", apply_function("modulo", b, 1), 0, power)
        ),
        "kbl_min": apply_if("lessOrEqual", a, b, a, b),
        "kbl_max": apply_if("greaterOrEqual", a, b, a, b),
        "kbl_abs": apply_function("abs", a),
        "kbl_negate": apply_function("-", 0, a),
        "kbl_log": apply_if("greaterThan", a, 0, apply_function("ln", a)),
        "kbl_sqrt": apply_if("greaterOrEqual", a, 0, apply_function("sqrt", a)),
        "kbl_exp": apply_finite("exp", a),
        "kbl_asin": apply_if("lessOrEqual", apply_function("abs", a), 1, apply_function("asin", a)),
        **{f"kbl_{name}": apply_function(name, a) for name in ("sin", "cos", "tanh")},
        **{f"kbl_{name}": _make_calendar_part(name, a) for name in CALENDAR_FUNCTIONS},
    }
    for name, body in numeric_bodies.items():
        yield _define_function(name, body, "double")
    yield _define_function("kbl_coalesce", choose_known(a, b), "double", accepts_missing=True)

    yield _define_function(TRIM, apply_function("replace", a, f"(?s)^{_SPACE}*(.*?){_SPACE}*$", "$1"), "string")
    single_spaced = apply_function("replace", a, f"{_SPACE}+", " ")
    without_suffix = apply_function("replace", single_spaced, _IGNORED_SUFFIX, "$1$2")
    yield _define_function(NORMALIZE, apply_function("lowercase", without_suffix), "string")


@dataclass(frozen=True)
class _Arithmetic:
    """An expression to which Python's arithmetic operators apply PMML's."""

    element: Element

    def apply(self, function: str, *others: _Arithmetic | float) -> _Arithmetic:
        arguments = (other.element if isinstance(other, _Arithmetic) else other for other in others)
        return _Arithmetic(apply_function(function, self.element, *arguments))

    __add__ = partialmethod(apply, "+")
    __sub__ = partialmethod(apply, "-")
    __mul__ = partialmethod(apply, "*")
    __truediv__ = partialmethod(apply, "/")


def _make_calendar_part(name: str, days: Element) -> Element:
    part = CALENDAR_FUNCTIONS[name](_Arithmetic(days), lambda value: value.apply("floor"))
    is_in_calendar = apply_function(
        "and",
        apply_function("greaterOrEqual", days, times.MIN_EPOCH_DAY),
        apply_function("lessThan", days, times.MAX_EPOCH_DAY + 1),
    )
    return apply_function("if", is_in_calendar, part.element)


def select_definitions(roots: list[Element]) -> list[Element]:
    """Return the definitions of the functions that `roots` call, directly or not."""
    called_names = {call.get("function") for root in roots for call in root.iter("Apply")}
    selected = []
    for definition in reversed(list(iter_definitions())):
        if definition.get("name") in called_names:
            called_names.update(call.get("function") for call in definition.iter("Apply"))
            selected.append(definition)
    return selected[::-1]


def _define_function(name: str, body: Element, data_type: str, accepts_missing: bool = False) -> Element:
    types = {"optype": get_operational_type(data_type), "dataType": data_type}
    parameter_names = sorted({reference.attrib["field"] for reference in body.iter("FieldRef")})
    parameters = (make_element("ParameterField", name=parameter, **types) for parameter in parameter_names)
    if not accepts_missing:
        body = guard_missing(list(map(refer_to_field, parameter_names)), body)
    return make_element("DefineFunction", *parameters, body, name=name, **types)
