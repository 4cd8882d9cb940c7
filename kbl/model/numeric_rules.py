"""Rules that conclude formulas: the output of every learner of a numeric target."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from kbl.model.attributes import Attribute, AttributeFormula, Kind
from kbl.model.columns import Array
from kbl.model.formulas import COALESCE, Formula, Operand, get_formula, list_terms
from kbl.model.literals import format_number
from kbl.model.numeric_predictions import ErrorSummary, NumericPredictions
from kbl.model.rule_matching import find_first_matches
from kbl.model.rules import (
    Rule,
    RuleSet,
    RuleStatement,
    TargetResult,
    count_invented_terms,
    format_rules_block,
    make_rules_frame,
    round_count,
)
from kbl.model.selectors import Among, Between, Complex, Selector
from kbl.model.tables import Table
from kbl.model.trees import Tree
from kbl.support.errors import NotApplicable
from kbl.support.text_layout import format_count
lazy from kbl.model import symbolic_formulas

STATISTIC_NAMES = ("examples", "rmse")  # as they are printed after a formula

_RMSE_DIGITS = 4


@dataclass(frozen=True, slots=True)
class NumericRule(RuleStatement):
    selectors: Complex
    formula: Formula
    example_count: float | None = None  # the total weight of the training examples that it answers
    rmse: float | None = None  # on those examples
    name: str | None = None  # unique within its rule set
    note: str | None = None

    @property
    def size(self) -> int:
        return sum(selector.size for selector in self.selectors) + _count_terms(self.formula)

    @property
    def statistics(self) -> dict[str, float]:
        values = zip(STATISTIC_NAMES, (self.example_count, self.rmse))
        return {name: value for name, value in values if value is not None}

    def iter_attributes(self) -> Iterator[Attribute]:
        """Yield the attributes that the selectors and the formula name."""
        yield from (selector.attribute for selector in self.selectors)
        yield from self.formula.iter_attributes()

    def format_outcome(self) -> str:
        text = ", ".join(f"{name}: {format_number(value)}" for name, value in self.statistics.items())
        return f"{self.formula} ({text})" if text else str(self.formula)

    def to_dict(self) -> dict[str, Any]:
        tests = [selector.to_dict() for selector in self.selectors]
        return {"if": tests, "then": str(self.formula), **self.statistics, **self.annotations}


@dataclass(frozen=True, repr=False)
class NumericRuleSet(TargetResult):
    """The formula of the first rule that covers a case gives its value, else that of `default`, which has no selectors.

    A case gets no answer if no rule covers it, or if that formula is unknown or undefined for it.
    """

    target: Attribute
    rules: tuple[NumericRule, ...]
    default: NumericRule | None = None
    tree: Tree | None = field(default=None, compare=False, kw_only=True)  # a regression tree with the same leaves

    @property
    def rules_with_default(self) -> tuple[NumericRule, ...]:
        return (*self.rules, self.default) if self.default else self.rules

    def with_rules(self, rules_with_default: Iterable[NumericRule]) -> Self:
        """Return a copy with other rules, the last of which is `else` if this rule set has one."""
        rules = tuple(rules_with_default)
        return replace(self, rules=rules[:-1], default=rules[-1]) if self.default else replace(self, rules=rules)

    def without_annotations(self) -> Self:
        return self.with_rules(replace(rule, name=None, note=None) for rule in self.rules_with_default)

    @cached_property
    def size(self) -> int:
        """The size of the selectors, plus the number of terms in its formulas and in those that it invented."""
        return sum(rule.size for rule in self.rules_with_default) + count_invented_terms(self)

    @property
    def rule_count(self) -> int:
        return len(self.rules)

    def describe_size(self) -> str:
        return f"{format_count(self.rule_count, 'rule') if self.rules else 'one formula'}, size {self.size}"

    @cached_property
    def tested_attributes(self) -> tuple[Attribute, ...]:
        """The attributes that the selectors and formulas name, in order of first mention."""
        attributes = (*rule.iter_attributes() for rule in self.rules_with_default)
        return tuple({attribute.name: attribute for attribute in attributes}.values())

    def iter_selectors(self) -> Iterator[Selector]:
        """Yield the selectors of the conditions and those of the formulas."""
        for rule in self.rules_with_default:
            yield from rule.selectors
            yield from iter_formula_selectors(rule.formula)

    def to_numeric_rules(self) -> Self:
        return self

    def to_decision_list(self) -> RuleSet:
        """Return a rule set with the same conditions, whose class is the text of the formula that applies."""
        rules = [
            Rule(rule.selectors, str(rule.formula), name=rule.name, note=rule.note) for rule in self.rules_with_default
        ]
        target = Attribute(self.target.name, Kind.NOMINAL, tuple(dict.fromkeys(rule.label for rule in rules)))
        default_rule = rules.pop() if self.default else None
        decision_list = RuleSet(target, tuple(rules), name=self.name, theory=self.theory, background=self.background)
        return decision_list.with_default_rule(default_rule)

    def predict_values(self, table: Table) -> NumericPredictions:
        """Compute the value of each row of `table`, which must have a column for any attribute that clauses derive."""
        inputs = Table(
            {attribute.name: table.get_column(attribute) for attribute in self.tested_attributes}, len(table)
        )
        rule_indices = find_first_matches([rule.selectors for rule in self.rules], inputs)
        values = np.full(len(table), np.nan)
        for rule, rows in zip(self.rules_with_default, self._group_rows(rule_indices)):
            if len(rows):
                values[rows] = _evaluate_on_rows(rule.formula, inputs, rows)
        return NumericPredictions(values, rule_indices, (*range(1, len(self.rules) + 1), None))

    def _group_rows(self, rule_indices: Array) -> list[Array]:
        """Return the rows of each rule, and then those of `else`."""
        ends = np.bincount(rule_indices, minlength=len(self.rules) + 1).cumsum().tolist()
        order = rule_indices.astype(np.min_scalar_type(len(self.rules))).argsort(kind="stable")  # a radix sort
        return [order[start:end] for start, end in pairwise([0, *ends])]

    @property
    def has_counts(self) -> bool:
        return any(rule.statistics for rule in self.rules_with_default)

    def recount(self, table: Table) -> Self:
        """Return the same rules, with the statistics of the labelled rows of `table` that each answers."""
        predictions, actual = self.predict_values(table), table.get_column(self.target).data
        rules = []
        for rule, rows in zip(self.rules_with_default, self._group_rows(predictions.rule_indices)):
            weights = None if table.weights is None else table.weights[rows]
            errors = ErrorSummary.from_values(predictions.values[rows], actual[rows], weights)
            if errors.rmse is None or not np.isfinite(errors.rmse):
                rules.append(replace(rule, example_count=None, rmse=None))
            else:
                rmse = float(f"{errors.rmse:.{_RMSE_DIGITS}g}")
                rules.append(replace(rule, example_count=round_count(errors.weight), rmse=rmse))
        return self.with_rules(rules)

    def format_block(self) -> str:
        return format_rules_block(self.name, self.target, self.rules, self.default)

    def _get_model_entries(self) -> dict[str, Any]:
        default_entries = {**self.default.statistics, **self.default.annotations} if self.default else {}
        return {
            "target": self.target.name,
            "numeric": True,
            "default": str(self.default.formula) if self.default else None,
            **{f"default_{key}": value for key, value in default_entries.items()},
            "attributes": [attribute.to_dict() for attribute in self.attributes],
            "rules": [rule.to_dict() for rule in self.rules],
        }

    def to_sympy(self) -> Any:
        """Return the formula of a law as a sympy expression, in which each attribute is the symbol of its name."""
        if self.rules or self.default is None:
            raise NotApplicable(f"{self.name} is not one formula", hint="a law has only `else`")
        formula = self.default.formula
        if isinstance(attribute := formula.operands[0], Attribute) and not formula.operator and attribute.formula:
            formula = get_formula(attribute)  # the law was stored as a derived attribute
        return symbolic_formulas.to_sympy(formula)

    def to_latex(self) -> str:
        """Return the equation of a law in LaTeX, without delimiters."""
        sides = symbolic_formulas.to_sympy(self.target), self.to_sympy()
        return " = ".join(map(symbolic_formulas.format_latex, sides))

    def to_frame(self) -> Any:
        """Return the rules as a pandas frame, `else` last."""
        return make_rules_frame(
            self.rules,
            self.default,
            ["then", *STATISTIC_NAMES, "size"],
            lambda rule: (str(rule.formula), rule.example_count, rule.rmse, rule.size),
        )


def _count_terms(operand: Operand) -> int:
    """Return the number of terms of a sum. Constant bounds around it, as in `min(sum, 9)`, neither hide nor add any."""
    count = 0
    for term in list_terms(operand):
        if isinstance(term, Formula) and term.operator in ("min", "max", COALESCE):
            count += max(1, sum(_count_terms(child) for child in term.operands if not _is_constant(child)))
        else:
            count += 1
    return count


def _is_constant(operand: Operand) -> bool:
    if isinstance(operand, Formula):
        return next(operand.iter_attributes(), None) is None
    return not isinstance(operand, Attribute | Among | Between)


def _evaluate_on_rows(formula: Formula, inputs: Table, rows: Array) -> Array:
    return formula.evaluate(lambda attribute: inputs[attribute.name].take(rows))


def iter_formula_selectors(formula: AttributeFormula) -> Iterator[Selector]:
    for operand in formula.operands:
        if isinstance(operand, Formula):
            yield from iter_formula_selectors(operand)
        elif isinstance(operand, Among | Between):
            yield operand
