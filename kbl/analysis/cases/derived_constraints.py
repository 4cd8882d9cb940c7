"""The definitions of derived attributes, encoded as infeasible conjunctions of selectors.

A derived attribute is a dimension like any other, and its definition constrains it by its operands. Three kinds of
definition are encoded exactly: clauses that unfold to selectors, monotone formulas of one attribute, and formulas whose
operands have few values. With any other definition the attribute is treated as *independent*.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from kbl.analysis.cases.dimensions import get_first_value_above, get_intervals, has_integral_values
from kbl.analysis.cases.formula_analysis import (
    IDENTITY_OPERATOR,
    evaluate_constant,
    find_monotone_operand,
    invert_threshold,
    is_total,
    make_unknown_test,
)
from kbl.analysis.cases.space import get_attribute_key
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.derivation import unfold_attribute
from kbl.model.attributes import BOOLEANS, Attribute, Kind
from kbl.model.formulas import Formula, Operand, get_formula, list_required_operands
from kbl.model.selectors import Among, Between, Complex, Selector

_MAX_TABLE_ROWS = 5_000  # in the value table of one formula


class Conjunction(NamedTuple):
    """The cases that pass every selector of `satisfied` and fail every selector of `violated`."""

    satisfied: Complex = ()
    violated: Complex = ()


type ValueTable = list[tuple[Conjunction, float]]  # each value of an operand (NaN for unknown), after its condition


class DerivedConstraints:
    """The attributes that `selectors` depend on, transitively, and the constraints between them.

    The mappings are keyed by `get_attribute_key`.
    """

    def __init__(self, kb: KnowledgeBase, selectors: Iterable[Selector]) -> None:
        self.kb = kb
        self.attributes: dict[str, Attribute] = {}  # including the auxiliary ones
        self.selectors: dict[str, list[Selector]] = {}
        self.infeasible: list[Conjunction] = []
        self.independent_attributes: dict[str, Attribute] = {}
        self.auxiliary_keys: set[str] = set()
        self._monotone_operands: dict[str, Attribute] = {}
        self._encoded_thresholds: set[tuple[str, float]] = set()
        self._value_tables: dict[str, ValueTable | None] = {}
        self._worklist = list(dict.fromkeys(selectors))
        for selector in self._worklist:  # encoding a definition appends to the list
            self._add_selector(selector)

    def _add_selector(self, selector: Selector) -> None:
        key = get_attribute_key(selector.attribute)
        if key not in self.attributes:
            self.attributes[key] = self._resolve_attribute(selector.attribute)
            self._encode_definition(self.attributes[key])
        self.selectors.setdefault(key, []).append(selector)
        if key in self._monotone_operands:
            self._encode_thresholds(key, selector)

    def _resolve_attribute(self, attribute: Attribute) -> Attribute:
        """Return the declaration of `attribute` in the knowledge base, or `attribute` if there is none."""
        declared = self.kb.attributes.get(attribute.name)
        return declared if declared and get_attribute_key(declared) == get_attribute_key(attribute) else attribute

    def _add_infeasible(self, satisfied: Complex = (), violated: Complex = ()) -> None:
        """Add the constraint that all of `satisfied` imply at least one of `violated`."""
        self.infeasible.append(Conjunction(satisfied, violated))
        self._worklist += [*satisfied, *violated]

    def _make_auxiliary(self, kind: Kind) -> Attribute:
        """Return an attribute for an intermediate result. Its name cannot collide with a declared one."""
        name = f"\0{len(self.auxiliary_keys)}"
        self.auxiliary_keys.add(name)
        return Attribute(name, kind, BOOLEANS if kind is Kind.BOOLEAN else ())

    def _encode_definition(self, attribute: Attribute) -> None:
        formula = get_formula(attribute) if attribute.formula else None
        if formula:
            is_encoded = self._encode_monotone(attribute, formula) or self._encode_value_table(attribute) is not None
        elif attribute.name == self.kb.roles.target:
            is_encoded = False
        else:
            is_encoded = not self.kb.is_derived(attribute) or self._encode_clauses(attribute)
        if not is_encoded:
            self.independent_attributes[get_attribute_key(attribute)] = attribute
            if formula:
                self._encode_unknown_propagation(attribute, formula, is_equivalence=is_total(formula))

    def _encode_clauses(self, attribute: Attribute) -> bool:
        """Encode the completion of the clauses that define `attribute`. Return False if they do not unfold.

        Each complex implies its value, each value implies one of its complexes, and no other value occurs.
        """
        is_closed_world = self.kb.find_defining_predicate(attribute) == (attribute.name, 1)  # false unless proved
        if is_closed_world:
            self._add_infeasible((make_unknown_test(attribute),))
        definitions = unfold_attribute(self.kb, attribute)
        if definitions is None:
            return False
        bodies_by_head: dict[Selector, list[Selector]] = {}
        for body, value in definitions:
            head = _make_equality_test(attribute, value)
            self._add_infeasible(body, (head,))
            bodies_by_head.setdefault(head, []).append(self._encode_conjunction(body))
        for head, bodies in bodies_by_head.items():
            self._add_infeasible((head,), tuple(bodies))
        default = _make_equality_test(attribute, "false") if is_closed_world else make_unknown_test(attribute)
        self._add_infeasible(violated=(*bodies_by_head, default))
        return True

    def _encode_conjunction(self, selectors: Complex) -> Selector:
        """Return one selector that is equivalent to the conjunction of `selectors` (Tseitin's transformation)."""
        if len(selectors) == 1:
            return selectors[0]
        auxiliary = self._make_auxiliary(Kind.BOOLEAN)
        is_true = _make_equality_test(auxiliary, "true")
        self._add_infeasible((make_unknown_test(auxiliary),))
        self._add_infeasible(selectors, (is_true,))
        for selector in selectors:
            self._add_infeasible((is_true,), (selector,))
        return is_true

    def _encode_unknown_propagation(self, attribute: Attribute, formula: Formula, is_equivalence: bool) -> None:
        """Make `attribute` unknown if an operand is unknown and, if `is_equivalence`, only then."""
        result_unknown = make_unknown_test(attribute)
        operand_tests = tuple(map(make_unknown_test, list_required_operands(formula)))
        for operand_unknown in operand_tests:
            self._add_infeasible((operand_unknown,), (result_unknown,))
        if is_equivalence:
            self._add_infeasible((result_unknown,), operand_tests)

    def _encode_monotone(self, attribute: Attribute, formula: Formula) -> bool:
        """Register `formula` if it is monotone in one attribute. Its thresholds are encoded as selectors are added."""
        operand = find_monotone_operand(formula)
        if operand is None:
            return False
        self._monotone_operands[get_attribute_key(attribute)] = operand
        self._encode_unknown_propagation(attribute, formula, is_equivalence=True)
        return True

    def _encode_thresholds(self, key: str, selector: Selector) -> None:
        """Make each bound of `selector`, on a monotone formula, equivalent to a bound on the formula's operand."""
        attribute = self.attributes[key]
        assert attribute.formula is not None
        for cut in (*interval for interval in get_intervals(selector)):
            threshold = get_first_value_above(cut, has_integral_values(attribute))
            if math.isfinite(threshold) and (key, threshold) not in self._encoded_thresholds:
                self._encoded_thresholds.add((key, threshold))
                result_test = Between(attribute, threshold, low_closed=True)
                operand_test = invert_threshold(get_formula(attribute), self._monotone_operands[key], threshold)
                self._add_infeasible((result_test,), (operand_test,))
                self._add_infeasible((operand_test,), (result_test,))

    def _encode_value_table(self, attribute: Attribute) -> ValueTable | None:
        """Encode a formula by enumerating its values. Return its table, or None if that is too large."""
        assert attribute.formula is not None
        key = get_attribute_key(attribute)
        if key not in self._value_tables:
            constraints: list[Conjunction] = []
            table = None
            if attribute.kind is not Kind.DATE:
                table = self._tabulate_formula(get_formula(attribute), attribute, constraints)
            self._value_tables[key] = table
            if table is not None:
                for constraint in constraints:
                    self._add_infeasible(*constraint)
                self._add_infeasible(violated=tuple(condition.satisfied[0] for condition, _ in table))  # other values
        return self._value_tables[key]

    def _tabulate_operand(self, operand: Operand, constraints: list[Conjunction]) -> ValueTable | None:
        match operand:
            case Among() | Between():
                return [(Conjunction(satisfied=(operand,)), 1), (Conjunction(violated=(operand,)), 0)]
            case Formula():
                return self._tabulate_formula(operand, self._make_auxiliary(Kind.NUMBER), constraints)
            case Attribute(formula=Formula()):
                return self._encode_value_table(operand)
            case Attribute():
                return _tabulate_domain(self._resolve_attribute(operand))
        return [(Conjunction(), evaluate_constant(Formula(IDENTITY_OPERATOR, (operand,))))]

    def _tabulate_formula(
        self, formula: Formula, result: Attribute, constraints: list[Conjunction]
    ) -> ValueTable | None:
        """Return the table of `result = formula` as a left fold over its operands, and append to `constraints`."""
        first_operand, *other_operands = formula.arguments
        table = self._tabulate_operand(first_operand, constraints)
        if not other_operands:
            if table is None or len(constraints) + len(table) > _MAX_TABLE_ROWS:
                return None
            return _tabulate_operator(formula.operator, [table], result, constraints)
        for position, operand in enumerate(other_operands, 1):
            right_table = self._tabulate_operand(operand, constraints)
            if table is None or right_table is None:
                return None
            if len(constraints) + len(table) * len(right_table) > _MAX_TABLE_ROWS:
                return None
            output = result if position == len(other_operands) else self._make_auxiliary(Kind.NUMBER)
            table = _tabulate_operator(formula.operator, [table, right_table], output, constraints)
        return table


def _tabulate_operator(
    operator: str, operand_tables: list[ValueTable], result: Attribute, constraints: list[Conjunction]
) -> ValueTable:
    """Return the table of `result`. For each combination of operand values, append the constraint that fixes it."""
    value_by_test: dict[Selector, float] = {}
    for combination in product(*operand_tables):
        conditions, operand_values = zip(*combination)
        value = evaluate_constant(Formula(operator, operand_values))
        result_test = _make_equality_test(result, value)
        value_by_test[result_test] = value
        satisfied = tuple(*condition.satisfied for condition in conditions)
        violated = tuple(*condition.violated for condition in conditions)
        constraints.append(Conjunction(satisfied, (*violated, result_test)))
    return [(Conjunction((test,)), value) for test, value in value_by_test.items()]


def _tabulate_domain(attribute: Attribute) -> ValueTable | None:
    """Return the table of a boolean or bounded integral attribute, or None for any other."""
    if attribute.kind is Kind.BOOLEAN:
        entries = [(_make_equality_test(attribute, value), float(code)) for code, value in enumerate(BOOLEANS)]
    elif attribute.kind is Kind.NUMBER or attribute.low is None or attribute.high is None:
        return None
    else:
        numbers = range(math.ceil(attribute.low), math.floor(attribute.high) + 1)
        # One entry over the limit is enough for the caller to reject the table.
        entries = [(_make_equality_test(attribute, number), float(number)) for number in numbers[: _MAX_TABLE_ROWS + 1]]
    entries.append((make_unknown_test(attribute), math.nan))
    return [(Conjunction((test,)), value) for test, value in entries]


def _make_equality_test(attribute: Attribute, value: str | float) -> Selector:
    if isinstance(value, str):
        return Among(attribute, frozenset([value]))
    return make_unknown_test(attribute) if math.isnan(value) else Between(attribute, value, value, low_closed=True)
