"""The attributes that an exported program must read and derive before it evaluates the rules."""

import sys
from dataclasses import dataclass, field

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.derivation import unfold_attribute_cases
from kbl.model import times
from kbl.model.attributes import Attribute, Kind
from kbl.model.formulas import Formula, Operand, get_formula
from kbl.model.selectors import Among, Between, Complex
from kbl.model.terms import Clause, iter_called_goals
from kbl.output.exports._decisions import DecisionList
from kbl.output.exports._request import ExportRequest
from kbl.readers.type_inference.value_matching import build_alias_map, is_boolean_pair, normalize_spelling

# The words for true and false that a loader may have turned into booleans, and that PostgreSQL writes for them.
_BOOLEAN_WORD_PAIRS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1", "0"))

# An attribute has the value of each branch whose complex holds. An `Attribute` stands for its cell.
type BranchValue = str | float | Attribute
type ValueBranch = tuple[Complex, BranchValue]


@dataclass(frozen=True)
class Derivation:
    """The clauses of a derived attribute, unfolded."""

    branches: list[ValueBranch]
    default: str | None  # the value where no branch holds


@dataclass(frozen=True)
class SymbolDomain:
    """The part of a symbolic domain that an export needs. An open domain omits the values that nothing tests."""

    values: tuple[str, ...]
    aliases: dict[str, str | None]  # by normal form; None is unknown
    digits: int | None  # the width to which a digit code is padded


@dataclass
class Requirements:
    known_names: frozenset[str]  # of every column and attribute of the knowledge base
    input_attributes: list[Attribute] = field(default_factory=list)
    derived_attributes: list[Attribute] = field(default_factory=list)  # in dependency order
    derivations: dict[str, Derivation] = field(default_factory=dict)  # of the attributes that clauses define
    join_clauses: dict[str, Clause] = field(default_factory=dict)  # of those that are computed from tables of facts
    tested_values: dict[str, set[str]] = field(default_factory=dict)

    def get_domain(self, attribute: Attribute) -> SymbolDomain:
        """Return the values and aliases of `attribute` on which some outcome depends."""
        aliases = build_alias_map(attribute)  # of the whole domain, since an omitted value may make a form ambiguous
        if not attribute.open:
            return SymbolDomain(attribute.values, aliases, attribute.cell_format.digits)
        tested_values = self.tested_values.get(attribute.name, set())
        aliases = {form: value for form, value in aliases.items() if value is None or value in tested_values}
        forms = {*aliases, *map(normalize_spelling, tested_values)}  # an omitted value would be read as one of these
        values = [value for value in attribute.values if normalize_spelling(value) in forms]
        return SymbolDomain((*values, *sorted(tested_values.difference(values))), aliases, attribute.cell_format.digits)


def collect_requirements(request: ExportRequest, decisions: DecisionList, supports_joins: bool = False) -> Requirements:
    """Return the attributes that `decisions` depend on. Raise `KblError` if one has clauses that do not unfold."""
    kb = request.knowledge
    requirements = Requirements(frozenset({*kb.source.head.columns, *kb.attributes}))
    visited_names: set[str] = set()

    def visit_operand(operand: Operand | BranchValue) -> None:
        match operand:
            case Among():
                requirements.tested_values.setdefault(operand.attribute.name, set()).update(operand.values)
                visit_operand(operand.attribute)
            case Between():
                visit_operand(operand.attribute)
            case Formula():
                for part in operand.operands:
                    visit_operand(part)
            case Attribute() if operand.name not in visited_names:
                visited_names.add(operand.name)
                visit_attribute(operand)

    def visit_attribute(attribute: Attribute) -> None:
        if not kb.is_derived(attribute):
            requirements.input_attributes.append(attribute)
            return
        if attribute.formula:
            visit_operand(get_formula(attribute))
        elif supports_joins and (clause := _find_join_clause(kb, attribute)):
            requirements.join_clauses[attribute.name] = clause
            for goal in clause.body:
                if goal.name in kb.attributes and goal.signature not in kb.definitions:
                    visit_operand(kb.attributes[goal.name])
        else:
            derivation = requirements.derivations[attribute.name] = _unfold_clauses(request, attribute)
            for selectors, value in derivation.branches:
                for operand in (*selectors, value):
                    visit_operand(operand)
        requirements.derived_attributes.append(attribute)

    for outcome in decisions.outcomes:
        for selector in outcome.rule.selectors if outcome.rule else ():
            visit_operand(selector)
        if outcome.formula:
            visit_operand(outcome.formula)
    return requirements


def _find_join_clause(kb: KnowledgeBase, attribute: Attribute) -> Clause | None:
    """Return the only clause of `attribute` if it reads facts by column name, or reads facts and does not unfold."""
    signature = kb.find_defining_predicate(attribute)
    clauses = kb.definitions[signature] if signature else []
    if len(clauses) != 1:
        return None
    goals = [goal for part in clauses[0].body for goal, _ in iter_called_goals(part)]
    reads_facts = any(goal.signature in kb.definitions and not kb.engine.has_rules(goal.signature) for goal in goals)
    if reads_facts and (any(goal.column_names for goal in goals) or unfold_attribute_cases(kb, attribute) is None):
        return clauses[0]
    return None


def _unfold_clauses(request: ExportRequest, attribute: Attribute) -> Derivation:
    kb = request.knowledge
    branches = unfold_attribute_cases(kb, attribute)
    if branches is None:
        raise request.make_unsupported_error(
            f"the attribute {attribute.name!r}, whose clauses do not unfold to selectors"
        )
    # A group of a hierarchy is implied by a leaf below it.
    leaf_branches = [(selectors, value) for selectors, value in branches if value not in attribute.groups]
    is_unary = kb.find_defining_predicate(attribute) == (attribute.name, 1)
    return Derivation(leaf_branches, default="false" if is_unary else None)


def find_boolean_words(attribute: Attribute) -> tuple[str, str] | None:
    """Return the texts for which a true and a false cell stand in a symbolic `attribute` that is not boolean."""
    values = {normalize_spelling(value): value for value in attribute.values}
    true, false = max(_BOOLEAN_WORD_PAIRS, key=lambda pair: len(values.keys() & pair))
    if attribute.kind is Kind.BOOLEAN:
        return None
    if values.keys().isdisjoint((true, false)):
        return ("true", "false") if is_boolean_pair(attribute.values) else None
    return values.get(true, true), values.get(false, false)


def get_formula_limits(attribute: Attribute) -> tuple[float, float]:
    """Return the range outside which the result of the formula of `attribute` is unknown."""
    if attribute.kind is Kind.DATE:
        return times.MIN_EPOCH_DAY, times.MAX_EPOCH_DAY
    if attribute.kind is Kind.TIMESTAMP:
        return times.MIN_TIMESTAMP, times.MAX_TIMESTAMP
    return -sys.float_info.max, sys.float_info.max


def get_numeric_limits(attribute: Attribute) -> tuple[float, float, bool]:
    """Return the minimum and maximum valid value of `attribute`, and whether a value must be an integer."""
    low = -sys.float_info.max if attribute.low is None else attribute.low
    high = sys.float_info.max if attribute.high is None else attribute.high
    return low, high, attribute.kind is Kind.INTEGER and not attribute.may_widen
