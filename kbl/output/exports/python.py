"""Python export: a module without dependencies whose `predict(row)` applies the rules."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from importlib.resources import files
from string import Template

from kbl.model import literals
from kbl.model.attributes import Attribute, Kind
from kbl.model.calendar_parts import CALENDAR_FUNCTIONS
from kbl.model.formulas import COALESCE, Formula, Operand, TemporalConstant, get_formula
from kbl.model.selectors import Among, Between, Complex, Selector
from kbl.output.exports._decisions import DecisionList, Outcome
from kbl.output.exports._embedding import EmbeddedCode, embed_functions
from kbl.output.exports._request import ExportRequest
from kbl.output.exports._requirements import (
    Requirements,
    collect_requirements,
    find_boolean_words,
    get_formula_limits,
    get_numeric_limits,
)
from kbl.readers.type_inference.clock_times import read_duration, read_time
from kbl.readers.type_inference.dates import read_date, read_timestamp
from kbl.readers.type_inference.numbers import read_number
from kbl.readers.type_inference.value_matching import resolve_alias

# The function that reads a cell of each numeric kind, and the options of the cell format that it takes.
_READERS: dict[Kind, tuple[Callable[..., float], tuple[str, ...]]] = {
    Kind.INTEGER: (read_number, ("decimal", "unit")),
    Kind.NUMBER: (read_number, ("decimal", "unit")),
    Kind.DATE: (read_date, ("order", "first_year")),
    Kind.TIME: (read_time, ()),
    Kind.TIMESTAMP: (read_timestamp, ("order", "first_year", "zone")),
    Kind.DURATION: (read_duration, ()),
}
_TEMPLATE_IMPORTS = frozenset(f"import {name}" for name in ("datetime", "functools", "math", "numbers", "operator"))
_FUNCTIONS = {
    "/": "operator.truediv",
    "**": "math.pow",
    **{name: f"math.{name}" for name in ("log", "sqrt", "exp", "sin", "cos", "tanh", "asin")},
    **{name: f"_get_{name}" for name in CALENDAR_FUNCTIONS},
}
_CHAIN_FUNCTIONS = {"+": "operator.add", "-": "operator.sub", "*": "operator.mul"}
_MAX_INFIX_OPERANDS = 8  # Python's compiler recurses once for each infix operator
_CLASS_DECISION = "the class, the number of the deciding rule (None for `else`) and its confidence"
_NUMERIC_DECISION = "the value, and the number of the deciding rule (None for `else`)"
_ACTION_FUNCTION = '''
def choose_action(row):
    """Return the action with the highest expected payoff, or None if the rules give no answer."""
    return _ACTIONS[decide(row)[:2]]


# By class and rule number.
_ACTIONS = {{
{entries}}}

'''


def write(request: ExportRequest) -> str:
    decisions = request.require_decision_list(request.require_single_result())
    rules = decisions.rule_set
    requirements = collect_requirements(request, decisions)
    assignment_lines = [_format_input(attribute) for attribute in requirements.input_attributes]
    for attribute in requirements.derived_attributes:
        assignment_lines += _format_derivation(attribute, requirements)
    checked_attributes = [
        *requirements.input_attributes,
        *(attribute for attribute in requirements.derived_attributes if not attribute.formula),
    ]
    template = files(__package__).joinpath("python.template").read_text("utf-8")
    readers = _embed_readers(requirements, template)
    return Template(template).substitute(
        title=f"{literals.format_word(rules.name)}, for {literals.format_word(rules.target.name)}",
        imports="\n".join(
            sorted(readers.imports | _TEMPLATE_IMPORTS, key=lambda line: (line.startswith("from"), line))
        ),
        action_function=_format_action_function(decisions),
        answer="value" if decisions.is_numeric else "class",
        decision=_NUMERIC_DECISION if decisions.is_numeric else _CLASS_DECISION,
        rules=_indent_lines(_iter_rule_lines(decisions)),
        assignments=_indent_lines(assignment_lines),
        domains=_indent_lines(_format_domain(attribute, requirements) for attribute in checked_attributes),
        readers="\n\n\n".join(readers.definitions),
    )


def _embed_readers(requirements: Requirements, template: str) -> EmbeddedCode:
    """Return the source of the functions with which kbl reads the input attributes."""
    functions: list[Callable[..., object]] = [resolve_alias]
    functions += [_READERS[attribute.kind][0] for attribute in requirements.input_attributes if attribute.numeric]
    template_names = re.findall(r"^(?:def )?(_\w+)", template, re.MULTILINE)
    return embed_functions(dict.fromkeys(functions), [*template_names, "_ACTIONS"])


def _indent_lines(lines: Iterable[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _iter_rule_lines(decisions: DecisionList) -> Iterator[str]:
    """Yield the statements of `decide` that apply the rules."""

    def format_return(outcome: Outcome) -> str:
        if not decisions.is_numeric:
            return f"return {outcome.label!r}, {outcome.number}, {outcome.confidence!r}"
        value = f"_to_answer({_format_operand(outcome.formula)})" if outcome.formula else None
        return f"return {value}, {outcome.number}"

    *rule_outcomes, default_outcome = decisions.outcomes
    for outcome in rule_outcomes:
        assert outcome.rule is not None
        yield f"# {outcome.number}: {outcome.rule}"
        yield f"if {_format_complex(outcome.rule.selectors)}:"
        yield f"    {format_return(outcome)}"
    if default_outcome.rule and (default_outcome.rule.annotations or decisions.is_numeric):
        yield f"# {default_outcome.rule.format_statement(is_default=True)}"
    yield format_return(default_outcome)


def _format_action_function(decisions: DecisionList) -> str:
    """Return the definition of `choose_action`, or nothing if there are no payoffs."""
    if not decisions.has_actions:
        return ""
    actions = {(outcome.label, outcome.number): outcome.action for outcome in decisions.outcomes}
    return _ACTION_FUNCTION.format(entries=_indent_lines(f"{key!r}: {action!r}," for key, action in actions.items()))


def _format_input(attribute: Attribute) -> str:
    """Return the statement that reads `attribute` from the row."""
    arguments = ["row", repr(attribute.name)]
    if not attribute.numeric:
        if boolean_words := find_boolean_words(attribute):
            arguments.append(repr(boolean_words))
        return f"{_format_lookup(attribute)} = _read_symbol_cell({', '.join(arguments)})"
    reader, option_names = _READERS[attribute.kind]
    options = attribute.cell_format.to_dict()
    arguments += [f"_{reader.__name__}", *(f"{name}={options[name]!r}" for name in option_names if name in options)]
    return f"{_format_lookup(attribute)} = _read_numeric_cell({', '.join(arguments)})"


def _format_domain(attribute: Attribute, requirements: Requirements) -> str:
    if attribute.numeric:
        return f"{attribute.name!r}: {get_numeric_limits(attribute)},"
    domain = requirements.get_domain(attribute)
    return f"{attribute.name!r}: ({_format_set(domain.values)}, {attribute.open}, {domain.aliases!r}, {domain.digits}),"


def _format_derivation(attribute: Attribute, requirements: Requirements) -> list[str]:
    """Return the statements that compute the derived `attribute`."""
    cell = _format_lookup(attribute)
    if attribute.formula:
        value = _format_operand(get_formula(attribute))
        if attribute.kind in (Kind.DATE, Kind.TIMESTAMP):
            value = f"_restrict_to_range({value}, {', '.join(map(repr, get_formula_limits(attribute)))})"
        converter = "math.floor" if attribute.kind is Kind.DATE else "float"
        return [f"# {attribute}", f"{cell} = _apply_or_nan({converter}, {value})"]
    derivation = requirements.derivations[attribute.name]
    lines = [f"# {literals.format_word(attribute.name)}, from its clauses", "values = set()"]
    for selectors, branch_value in derivation.branches:
        value = repr(branch_value) if isinstance(branch_value, str) else _format_operand(branch_value)
        lines += [f"if {_format_complex(selectors)}:", f"    values.add({value})"]
    default = "math.nan" if attribute.numeric else repr(derivation.default)
    return [*lines, f"{cell} = _require_single_value({attribute.name!r}, values, {default})"]


def _format_complex(selectors: Complex) -> str:
    return " and ".join(map(_format_selector, selectors)) or "True"


def _format_selector(selector: Selector) -> str:
    attribute, cell = selector.attribute, _format_lookup(selector.attribute)
    if isinstance(selector, Among):
        comparison = "not in" if selector.negated else "in"
        if not attribute.numeric:
            values: list[str | None] = [*selector.get_sorted_values()]
            if selector.negated != selector.unknown:
                values.append(None)
            return f"{cell} {comparison} {_format_set(values)}"
        test = f"not math.isnan({cell}) and {cell} {comparison} {_format_set(selector.get_numbers())}"
    else:
        test = " and ".join(
            f"{cell} {comparison} {literals.format_number(bound)}"
            for comparison, bound in selector.get_bounds().items()
        )
    return f"({test} or math.isnan({cell}))" if selector.unknown else test


def _format_operand(operand: Operand) -> str:
    match operand:
        case Attribute():
            return (
                _format_lookup(operand)
                if operand.numeric
                else f"{dict(operand.codes)!r}.get({_format_lookup(operand)}, math.nan)"
            )
        case Among() | Between():
            return f"float({_format_selector(operand)})"
        case date():
            return repr(literals.to_epoch_days(operand))
        case TemporalConstant():
            return repr(float(operand.seconds))
        case Formula(operator, [first, *rest]) if operator in _CHAIN_FUNCTIONS and len(rest) < _MAX_INFIX_OPERANDS:
            steps = (f" {symbol} {_format_operand(part)}" for symbol, part in operand.iter_steps())
            return f"({_format_operand(first)}{''.join(steps)})"
        case Formula(operator, arguments=arguments):
            parts = [_format_operand(part) for part in arguments]
            if not operator:
                return parts[0]
            if operator == "negate":
                return f"-{parts[0]}"
            if operator == COALESCE:
                return f"next(filter(math.isfinite, [{', '.join(parts)}]), math.nan)"
            function = _FUNCTIONS.get(operator) or _CHAIN_FUNCTIONS.get(operator) or operator
            return f"_apply_or_nan({function}, {', '.join(parts)})"
    return repr(float(operand))


def _format_lookup(attribute: Attribute) -> str:
    return f"case[{attribute.name!r}]"


def _format_set(values: Iterable[object]) -> str:
    items = ", ".join(map(repr, values))
    return f"{{{items}}}" if items else "()"
