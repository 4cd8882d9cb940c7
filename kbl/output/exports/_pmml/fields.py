"""The fields of a PMML document: its inputs, and those that compute the values which the rules test."""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from xml.etree.ElementTree import Element

from kbl.model import literals, times
from kbl.model.attributes import Attribute, Kind
from kbl.model.formulas import Formula, Operand, TemporalConstant, get_formula
from kbl.model.selectors import Among, Between, Complex
from kbl.output.exports._decisions import DecisionList
from kbl.output.exports._pmml.elements import (
    Argument,
    apply_function,
    choose_known,
    get_operational_type,
    guard_missing,
    join_conditions,
    make_element,
    make_expression,
    map_values,
    refer_to_field,
)
from kbl.output.exports._pmml.functions import FUNCTION_BY_OPERATOR, NORMALIZE, TRIM
from kbl.output.exports._pmml.selectors import make_condition
from kbl.output.exports._request import ExportRequest
from kbl.output.exports._requirements import (
    BranchValue,
    Derivation,
    Requirements,
    find_boolean_words,
    get_formula_limits,
)
from kbl.readers.raw import UNKNOWN_TEXTS, make_unique_name

_DATA_TYPE_BY_KIND = frozendict({Kind.DATE: "date", Kind.TIME: "time", Kind.TIMESTAMP: "dateTime"})
_MISSING_NUMBER_TEXTS = ("", "?", "NA", "NaN")  # an evaluator rejects any other text that is no number
_MAX_EXPRESSION_DEPTH = 24  # a deeper part becomes a field, because XML parsers limit nesting


class FieldBuilder:
    """Defines a field for each attribute of `requirements`. Symbols are strings, and all else is a double."""

    def __init__(self, request: ExportRequest, requirements: Requirements) -> None:
        self._request = request
        self._requirements = requirements
        attributes = [*requirements.input_attributes, *requirements.derived_attributes]
        self._used_names = {*requirements.known_names, *(attribute.name for attribute in attributes)}
        self._validity_conditions: list[Element] = []
        self.data_fields: list[Element] = []
        self.derived_fields: list[Element] = []
        self.field_names = {attribute.name: attribute.name for attribute in attributes}
        for attribute in requirements.input_attributes:
            self._add_input(attribute)
        for attribute in requirements.derived_attributes:
            self._add_derived_attribute(attribute)

    def reserve_name(self, name: str) -> str:
        """Return `name`, with a number if another field has it."""
        unique_name = make_unique_name(name.lower(), self._used_names)
        self._used_names.add(unique_name)
        return unique_name

    def add_answer_field(self, decisions: DecisionList) -> str:
        """Define the field that says whether a row is valid and some rule covers it, and return its name."""
        conditions = list(self._validity_conditions)
        if not decisions.is_total:
            rule_conditions = [self._convert_complex(rule.selectors) for rule in decisions.rule_set.rules]
            conditions.append(join_conditions("or", rule_conditions))
        return self._add_field("has_answer", join_conditions("and", conditions), "boolean")

    def add_choice_field(
        self, name: str, branches: Sequence[tuple[Complex, Formula | str]], guard_field: str, data_type: str
    ) -> str:
        """Define a field with the value of the first of `branches` that holds, if `guard_field` is true."""
        result = make_element("Constant", dataType=data_type, missing=True)
        for selectors, choice in reversed(branches):
            value = make_expression(choice) if isinstance(choice, str) else self._convert_operand(choice)
            if selectors:
                value = apply_function("if", self._convert_complex(selectors), value, result)
            result = self._limit_depth(value, data_type)
        return self._add_field(name, apply_function("if", refer_to_field(guard_field), result), data_type)

    def _convert_complex(self, selectors: Complex) -> Element:
        return join_conditions("and", [make_condition(selector, self.field_names) for selector in selectors])

    def _add_field(self, name: str, expression: Element, data_type: str) -> str:
        """Define a field whose name is `name` or derives from it, and return that name."""
        unique_name = self.reserve_name(name)
        self._define_field(unique_name, expression, data_type)
        return unique_name

    def _define_field(self, name: str, expression: Element, data_type: str) -> None:
        operational_type = get_operational_type(data_type)
        field = make_element("DerivedField", expression, name=name, optype=operational_type, dataType=data_type)
        self.derived_fields.append(field)

    def _require_if_known(self, value: Element, conditions: Sequence[Argument]) -> None:
        if conditions:
            is_missing = apply_function("isMissing", value)
            self._validity_conditions.append(apply_function("if", is_missing, True, join_conditions("and", conditions)))

    def _require_domain(self, attribute: Attribute) -> None:
        value = self._refer_to(attribute)
        conditions = []
        if not attribute.numeric and not attribute.open:
            conditions.append(apply_function("isIn", value, *attribute.values))
        if attribute.low is not None:
            conditions.append(apply_function("greaterOrEqual", value, attribute.low))
        if attribute.high is not None:
            conditions.append(apply_function("lessOrEqual", value, attribute.high))
        if attribute.kind is Kind.INTEGER and not attribute.may_widen:
            conditions.append(apply_function("equal", apply_function("modulo", value, 1), 0))
        self._require_if_known(value, conditions)

    def _refer_to(self, attribute: Attribute) -> Element:
        return refer_to_field(self.field_names[attribute.name])

    def _add_input(self, attribute: Attribute) -> None:
        data_type = _DATA_TYPE_BY_KIND.get(attribute.kind) or _get_value_type(attribute)
        missing_texts = _MISSING_NUMBER_TEXTS if attribute.numeric else ()
        self.data_fields.append(
            make_element(
                "DataField",
                *(make_element("Value", value=text, property="missing") for text in missing_texts),
                name=attribute.name,
                optype=get_operational_type(data_type),
                dataType=data_type,
            )
        )
        if data_type != "double":
            value = _convert_temporal_cell(attribute) if attribute.numeric else self._convert_symbolic_cell(attribute)
            value = guard_missing([refer_to_field(attribute.name)], value)
            name = self._add_field(f"{attribute.name}_value", value, _get_value_type(attribute))
            self.field_names[attribute.name] = name
        self._require_domain(attribute)

    def _convert_symbolic_cell(self, attribute: Attribute) -> Element:
        """Return the value that a cell denotes, despite its case and padding, as in `resolve_alias`."""
        domain = self._requirements.get_domain(attribute)
        aliases = dict(zip(("true", "false"), find_boolean_words(attribute) or ())) | domain.aliases
        for code in filter(str.isdecimal, domain.values if domain.digits else ()):
            aliases |= {code[start:]: code for start in range(len(code)) if not code[:start].strip("0")}
        known_aliases: dict[str, str | float] = {form: value for form, value in aliases.items() if value is not None}
        unknown_forms = sorted({*UNKNOWN_TEXTS, *aliases.keys() - known_aliases.keys()})

        cell = refer_to_field(attribute.name)
        text = refer_to_field(self._add_field(f"{attribute.name}_text", apply_function(TRIM, cell), "string"))
        form_name = self._add_field(f"{attribute.name}_form", apply_function(NORMALIZE, text), "string")
        value = text
        if known_aliases:
            alias = map_values(form_name, known_aliases, "string")
            value = choose_known(refer_to_field(self._add_field(f"{attribute.name}_alias", alias, "string")), text)
        value = apply_function("if", apply_function("isNotIn", refer_to_field(form_name), *unknown_forms), value)
        # A value that is spelt exactly is itself, even if it is padded or looks like an unknown.
        for spelling in (text, cell) if domain.values else ():
            value = apply_function("if", apply_function("isIn", spelling, *domain.values), spelling, value)
        return value

    def _add_derived_attribute(self, attribute: Attribute) -> None:
        if attribute.formula:
            self._define_field(attribute.name, self._convert_formula(attribute), "double")
        else:
            self._add_derivation(attribute, self._requirements.derivations[attribute.name])

    def _convert_formula(self, attribute: Attribute) -> Element:
        value = self._convert_operand(get_formula(attribute))
        if attribute.kind not in (Kind.DATE, Kind.TIMESTAMP):
            return value
        value = refer_to_field(self._add_field(f"{attribute.name}_unchecked", value, "double"))
        low, high = get_formula_limits(attribute)
        result = apply_function("floor", value) if attribute.kind is Kind.DATE else value
        result = apply_function("if", apply_function("lessOrEqual", value, high), result)
        return guard_missing([value], apply_function("if", apply_function("greaterOrEqual", value, low), result))

    def _add_derivation(self, attribute: Attribute, derivation: Derivation) -> None:
        """Define `attribute` as the value of its first branch that holds. All others that hold must agree."""
        conditions_by_value: dict[BranchValue, list[Element]] = {}
        for selectors, value in derivation.branches:
            conditions_by_value.setdefault(value, []).append(self._convert_complex(selectors))
        data_type = _get_value_type(attribute)
        candidates = []
        for value, conditions in conditions_by_value.items():
            branch_value = self._refer_to(value) if isinstance(value, Attribute) else value
            candidate = apply_function("if", join_conditions("or", conditions), branch_value)
            candidates.append(refer_to_field(self._add_field(f"{attribute.name}_branch", candidate, data_type)))

        result = make_element("Constant", dataType=data_type, missing=True)
        if derivation.default is not None:
            result = make_expression(derivation.default)
        for candidate in reversed(candidates):
            result = self._limit_depth(choose_known(candidate, result), data_type)
        self._define_field(attribute.name, result, data_type)
        for candidate in candidates[1:]:
            self._require_if_known(candidate, [apply_function("equal", candidate, self._refer_to(attribute))])
        self._require_domain(attribute)

    def _convert_operand(self, operand: Operand) -> Element:
        match operand:
            case Formula():
                return self._convert_operation(operand)
            case Attribute() if operand.numeric:
                return self._refer_to(operand)
            case Attribute():  # a boolean
                value = self._refer_to(operand)
                return guard_missing([value], apply_function("if", apply_function("equal", value, "true"), 1, 0))
            case Among() | Between():
                return apply_function("if", make_condition(operand, self.field_names), 1, 0)
            case date():
                return make_expression(literals.to_epoch_days(operand))
            case TemporalConstant():
                return make_expression(operand.seconds)
        return make_expression(operand)

    def _convert_operation(self, formula: Formula) -> Element:
        first, *others = map(self._convert_operand, formula.arguments)
        if not formula.operator:
            return first
        if formula.operator not in FUNCTION_BY_OPERATOR:
            raise self._request.make_unsupported_error(f"the function {formula.operator!r}", "export to python instead")

        def apply_operator(*arguments: Element) -> Element:
            return self._limit_depth(apply_function(FUNCTION_BY_OPERATOR[formula.operator], *arguments), "double")

        return reduce(apply_operator, others, first) if others else apply_operator(first)

    def _limit_depth(self, expression: Element, data_type: str) -> Element:
        if _measure_depth(expression) < _MAX_EXPRESSION_DEPTH:
            return expression
        return refer_to_field(self._add_field("part", expression, data_type))


def _get_value_type(attribute: Attribute) -> str:
    return "double" if attribute.numeric else "string"


def _convert_temporal_cell(attribute: Attribute) -> Element:
    """Return the days of a date, or the whole seconds of a time or a timestamp."""
    cell = refer_to_field(attribute.name)
    epoch_year = make_element("Constant", dataType="integer")
    epoch_year.text = str(literals.EPOCH.year)
    days = apply_function("dateDaysSinceYear", cell, epoch_year)
    seconds = apply_function("dateSecondsSinceMidnight", cell)
    if attribute.kind is Kind.TIMESTAMP:  # `dateSecondsSinceYear` may overflow 32 bits
        return apply_function("+", apply_function("*", days, times.SECONDS_PER_DAY), seconds)
    return days if attribute.kind is Kind.DATE else seconds


def _measure_depth(element: Element) -> int:
    return 1 + max(map(_measure_depth, element), default=0)
