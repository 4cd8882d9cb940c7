"""A formula as a sum of products with exact coefficients, so that `2 * (x + 1)` and `2 + x * 2` are equal.

Equal normal forms have equal values to within rounding, and are undefined for the same cases: `x - x` keeps its term
`0 * x`, and `x / x` does not cancel. Different normal forms may still have equal values.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from math import isnan

from kbl.analysis.cases.formula_analysis import IDENTITY_OPERATOR, evaluate_constant, make_unknown_test
from kbl.model.attributes import Attribute
from kbl.model.formulas import COALESCE, Formula, Operand
from kbl.model.literals import format_identifier, format_number, normalize_number
from kbl.model.selectors import Among, Between, Selector

_MAX_EXPANDED_POWER = 4


@dataclass(frozen=True, order=True)
class Factor:
    """An attribute, a selector, or a call that is not expanded."""

    is_divisor: bool
    text: str
    tests: frozenset[Selector] = field(compare=False)  # those whose truth could simplify it
    is_total: bool = field(default=False, compare=False)  # whether it is never unknown


type Product = tuple[Factor, ...]  # sorted
type NormalForm = dict[Product, Fraction]  # the coefficient of each product
type Assumptions = Mapping[Selector, bool]


def normalize_formula(operand: Operand | None, assumptions: Assumptions = frozendict()) -> NormalForm | None:
    """Return the normal form of `operand` in the cases of `assumptions`, or None if it is undefined in all of them."""
    match operand:
        case None:
            return None
        case Among() | Between():
            if operand in assumptions:
                return _make_constant(assumptions[operand])
            return {(Factor(False, str(operand), frozenset([operand]), is_total=True),): Fraction(1)}
        case Attribute():
            return _normalize_attribute(operand, assumptions)
        case Formula(operator, arguments=arguments):
            forms = [normalize_formula(argument, assumptions) for argument in arguments]
            defined_forms = [form for form in forms if form is not None]
            if operator == COALESCE:
                return _normalize_coalesce(defined_forms)
            return _apply_operator(operator, defined_forms) if len(defined_forms) == len(forms) else None
    return _make_constant(evaluate_constant(Formula(IDENTITY_OPERATOR, (operand,))))


def find_deciding_tests(left: NormalForm | None, right: NormalForm | None) -> set[Selector]:
    """Return the tests in the products whose coefficients differ."""
    left, right = left or {}, right or {}
    products = (product for product in {*left, *right} if left.get(product) != right.get(product))
    return {*factor.tests for product in products for factor in product}


def subtract_forms(left: NormalForm, right: NormalForm) -> NormalForm:
    """Return `left - right` where both are defined."""
    difference = _add_forms([left, _scale_form(right, Fraction(-1))])
    return {product: coefficient for product, coefficient in difference.items() if coefficient}


def format_normal_form(form: NormalForm) -> str:
    """Return `form` as a formula, the constant first."""
    terms = (
        f"{'-' if coefficient < 0 else '+'} {_format_product(abs(coefficient), product)}"
        for product, coefficient in sorted(form.items())
    )
    text = " ".join(terms) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _format_product(coefficient: Fraction, product: Product) -> str:
    factors = "".join(f" {'/' if factor.is_divisor else '*'} {factor.text}" for factor in product)
    if coefficient == 1 and product and not product[0].is_divisor:
        return factors.removeprefix(" * ")
    return format_number(normalize_number(_to_float(coefficient))) + factors


def _to_float(number: Fraction) -> float:
    try:
        return float(number)
    except OverflowError:
        return float("inf") if number > 0 else float("-inf")


def _make_constant(number: float) -> NormalForm | None:
    """Return the form of the shortest decimal that converts to `number`, so that `0.3 - 0.1` is 0.2."""
    return None if isnan(number) else _add_forms([{(): Fraction(repr(float(number)))}])


def _get_constant(form: NormalForm) -> Fraction | None:
    return form.get((), Fraction(0)) if form.keys() <= {()} else None


def _is_total(form: NormalForm) -> bool:
    return all(factor.is_total for product in form for factor in product)


def _normalize_attribute(attribute: Attribute, assumptions: Assumptions) -> NormalForm | None:
    unknown_test = make_unknown_test(attribute)
    if assumptions.get(unknown_test):
        return None
    tests = [unknown_test]
    if not attribute.numeric:  # a boolean
        tests.append(Among(attribute, frozenset(["true"])))
        if all(test in assumptions for test in tests):
            return _make_constant(assumptions[tests[-1]])
    factor = Factor(False, format_identifier(attribute.name), frozenset(tests), is_total=unknown_test in assumptions)
    return {(factor,): Fraction(1)}


def _normalize_coalesce(forms: list[NormalForm]) -> NormalForm | None:
    reached_count = next((count for count, form in enumerate(forms, 1) if _is_total(form)), len(forms))
    forms = forms[:reached_count]
    if len(forms) < 2:
        return forms[0] if forms else None
    return _make_factor(f"{COALESCE}({', '.join(map(format_normal_form, forms))})", forms, _is_total(forms[-1]))


def _apply_operator(operator: str, forms: list[NormalForm]) -> NormalForm | None:
    first, *rest = forms
    match operator:
        case "" | "+":
            return _add_forms(forms)
        case "negate":
            return _scale_form(first, Fraction(-1))
        case "-":
            return _add_forms([first, *(_scale_form(form, Fraction(-1)) for form in rest)])
        case "*":
            return reduce(_multiply_forms, forms)
        case "/":
            has_zero_divisor = any(_get_constant(form) == 0 for form in rest)
            return None if has_zero_divisor else reduce(_multiply_forms, map(_invert_form, rest), first)
    constants = [constant for constant in map(_get_constant, forms) if constant is not None]
    if len(constants) == len(forms):
        return _make_constant(evaluate_constant(Formula(operator, tuple(map(_to_float, constants)))))
    texts = list(map(format_normal_form, forms))
    if operator != "**":
        return _make_factor(f"{operator}({', '.join(sorted(texts))})", forms)  # only min and max have several operands
    if (exponent := _get_constant(rest[0])) and exponent in range(1, _MAX_EXPANDED_POWER + 1):
        return reduce(_multiply_forms, [first] * int(exponent))
    return _make_factor(f"({texts[0]}) ** ({texts[1]})", forms)


def _make_factor(text: str, operands: list[NormalForm], is_total: bool = False, is_divisor: bool = False) -> NormalForm:
    tests = frozenset({*factor.tests for form in operands for product in form for factor in product})
    return {(Factor(is_divisor, text, tests, is_total),): Fraction(1)}


def _add_forms(forms: Iterable[NormalForm]) -> NormalForm:
    """Return the sum of `forms`. A product with the coefficient 0 is kept if it may be unknown."""
    total: NormalForm = {}
    for form in forms:
        for product, coefficient in form.items():
            total[product] = total.get(product, Fraction(0)) + coefficient
    return {product: value for product, value in total.items() if value or not _is_total({product: value})}


def _scale_form(form: NormalForm, factor: Fraction) -> NormalForm:
    return _add_forms([{product: coefficient * factor for product, coefficient in form.items()}])


def _multiply_forms(left: NormalForm, right: NormalForm) -> NormalForm:
    """Return the product. Only a constant is distributed over a sum, so that the size stays linear."""
    for first, second in ((left, right), (right, left)):
        if (constant := _get_constant(first)) is not None:
            return _scale_form(second, constant)
    (left_product, left_value), (right_product, right_value) = map(_to_product, (left, right))
    return {tuple(sorted(left_product + right_product)): left_value * right_value}


def _to_product(form: NormalForm) -> tuple[Product, Fraction]:
    if len(form) > 1:
        form = _make_factor(f"({format_normal_form(form)})", [form], _is_total(form))
    [(product, coefficient)] = form.items()
    return product, coefficient


def _invert_form(form: NormalForm) -> NormalForm:
    product, coefficient = _to_product(form)
    if not coefficient or any(factor.is_divisor for factor in product):  # `1 / (1 / x)` is undefined at 0
        return _make_factor(f"({format_normal_form(form)})", [form], is_divisor=True)
    return {tuple(Factor(True, factor.text, factor.tests) for factor in product): 1 / coefficient}
