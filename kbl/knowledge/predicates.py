"""The predicates that a knowledge base provides to its theory: cells, labels and predictions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from kbl.knowledge.case_scope import get_case_term
from kbl.knowledge.cell_relations import ExampleRelationFactory
from kbl.knowledge.view import KnowledgeView
from kbl.logic.builtins import EXAMPLE_SIGNATURE, OPERATOR_SIGNATURES
from kbl.logic.engine.solver import Engine
from kbl.logic.relations import PartitionedRelation, Relation, Row
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column
from kbl.model.fact_files import get_entries
from kbl.model.fact_tables import FactTable
from kbl.model.protocols import SupportsDiff, SupportsNumericRules, SupportsPredict, SupportsProve, SupportsRegression
from kbl.model.results import Result
from kbl.model.terms import Clause, Signature, Struct, Term, Var, iter_called_goals, parse_constant
lazy from kbl.knowledge.case_relations import CaseRelationFactory
lazy from kbl.knowledge.posterior_relation import POSTERIOR_SIGNATURE, PosteriorRelation
lazy from kbl.model.numeric_predictions import NumericPredictions

type _RelationFactory = ExampleRelationFactory | CaseRelationFactory

RESULT_PREDICATES = (("predicted", 3), ("decided_by", 3), ("mentions", 3))
EXAMPLE_PREDICATES = (("example", 1), ("cell", 3), ("labelled", 2))

_EXAMPLE_VARIABLE = Var("E")


def get_example_term(kb: KnowledgeView, row: int) -> Term:
    """Return the name of the example or new case at `row` as a term."""
    if kb.own_examples is not None:
        return get_case_term(kb.table, row)
    return parse_constant(kb.table.get_row_name(row))


def get_signatures(attribute: Attribute) -> list[Signature]:
    """Return the signatures of the predicates that are named after `attribute`."""
    arities = (1, 2) if attribute.kind is Kind.BOOLEAN else (2,)
    return [signature for arity in arities if (signature := (attribute.name, arity)) not in OPERATOR_SIGNATURES]


def get_provided_signatures(kb: KnowledgeView) -> set[Signature]:
    """Return the predicates that clauses may call without defining them, besides the engine's built-ins."""
    return {*EXAMPLE_PREDICATES, *RESULT_PREDICATES, POSTERIOR_SIGNATURE, *_get_attribute_signatures(kb)}


def _get_attribute_signatures(kb: KnowledgeView) -> set[Signature]:
    return {*get_signatures(attribute) for attribute in kb.attributes.values()}


def has_cells(kb: KnowledgeView, attribute: Attribute) -> bool:
    """Return whether a column backs the predicate of `attribute`. Clauses for the target shadow the labels."""
    is_shadowed = attribute.name == kb.roles.target and kb.find_defining_predicate(attribute)
    return bool(attribute.formula or attribute.name in kb.source) and not is_shadowed


def get_row_argument_indices(kb: KnowledgeView) -> dict[Signature, int]:
    """Return the predicates that read a row of the table, each with the index of the argument that names the row."""
    indices = dict.fromkeys(EXAMPLE_PREDICATES, 0) | {("predicted", 3): 1, ("decided_by", 3): 1}
    indices = {signature: index for signature, index in indices.items() if signature not in kb.definitions}
    for attribute in kb.attributes.values():
        is_recorded = kb.own_examples is not None and attribute.name in kb.own_examples
        if is_recorded or has_cells(kb, attribute) or not kb.find_defining_predicate(attribute):
            indices |= dict.fromkeys(get_signatures(attribute), 0)
    return indices | {EXAMPLE_SIGNATURE: 0}


def build_engine(kb: KnowledgeView) -> Engine:
    factory = ExampleRelationFactory(kb) if kb.own_examples is None else CaseRelationFactory(kb)
    relations = {
        signature: relation
        for signature, relation in _build_provided_relations(kb, factory).items()
        if signature not in kb.definitions
    }
    clauses = list(kb.theory)
    for attribute in kb.attributes.values():
        signatures = get_signatures(attribute)
        is_defined = kb.find_defining_predicate(attribute) is not None
        if has_cells(kb, attribute) or (factory.has_column(attribute) and not is_defined):
            cells = _make_attribute_cells(factory, attribute)
            relations |= {
                signature: cells if signature[1] == 2 else _ValueFilterRelation(cells, "true")
                for signature in signatures
            }
        elif is_defined:
            clauses += _iter_implied_clauses(kb, attribute)
        else:
            relations |= dict.fromkeys(signatures, Relation(list))
    row_count = len(kb.table) + (0 if kb.own_examples is None else len(kb.own_examples.head))
    input_size = row_count * (1 + len(kb.attributes))
    return Engine(clauses, relations | {EXAMPLE_SIGNATURE: factory.examples}, find_example_predicates(kb), input_size)


def _make_attribute_cells(factory: _RelationFactory, attribute: Attribute) -> Relation:
    """Return the relation of the recorded cells or the formula of `attribute`, with the groups of a hierarchy."""
    recorded = None if attribute.formula else attribute
    return factory.make_cells(lambda kb: kb.get_column(attribute), include_groups=True, attribute=recorded)


class _ValueFilterRelation(Relation):
    """The unary relation of the examples whose cell equals `value`."""

    def __init__(self, cells: Relation, value: Term) -> None:
        super().__init__(lambda: self._find_examples(()))
        self._cells = cells
        self._find_cell = cells.make_lookup((0, 1))
        self._value = value
        self._cached_table: tuple[FactTable, FactTable] | None = None  # of the cells, and of this relation

    def _find_examples(self, key: Row) -> list[Row]:
        return [row[:1] for row in self._cells.make_lookup((1,))((self._value,)) or ()]

    def make_lookup(self, bound_indices: tuple[int, ...]) -> Callable[[Row], list[Row] | None]:
        if not bound_indices:
            return self._find_examples
        return lambda key: [key] if self._find_cell((*key, self._value)) else None

    def select_table(self, get_first_values: Callable[[], Iterable[Term]] | None) -> FactTable | None:
        cells = self._cells.select_table(get_first_values)
        if cells is None:
            return None
        if self._cached_table is None or self._cached_table[0] is not cells:
            indices, values = cells.columns[1].factorize()
            rows = np.flatnonzero(np.array([value == self._value for value in values], bool)[indices])
            self._cached_table = cells, FactTable((cells.columns[0].take(rows),), len(rows))
        return self._cached_table[1]

    def compare_rows(self, left: Row, right: Row) -> int:
        return self._cells.compare_rows((*left, self._value), (*right, self._value))


def _iter_implied_clauses(kb: KnowledgeView, attribute: Attribute) -> Iterator[Clause]:
    """Yield the clauses that make a derived `attribute` behave as a column: its other arity, and its groups."""

    def make_goal(*value: Term) -> Struct:
        return Struct(attribute.name, (_EXAMPLE_VARIABLE, *value))

    if attribute.kind is Kind.BOOLEAN and not all(
        signature in kb.definitions for signature in get_signatures(attribute)
    ):
        if make_goal("true").signature in kb.definitions:
            yield Clause(make_goal(), (make_goal("true"),))
        else:
            yield Clause(make_goal("true"), (make_goal(),))
            yield Clause(
                make_goal("false"),
                (Struct(get_example_predicate(kb), (_EXAMPLE_VARIABLE,)), Struct("not", (make_goal(),))),
            )
    for node, parent in attribute.nodes:
        if parent is not None:
            yield Clause(make_goal(parse_constant(parent)), (make_goal(parse_constant(node)),))


def get_example_predicate(kb: KnowledgeView) -> str:
    """Return the name of the predicate that enumerates the examples, even if the user has shadowed `example`."""
    is_shadowed = ("example", 1) in kb.definitions or "example" in kb.attributes
    return EXAMPLE_SIGNATURE[0] if is_shadowed else "example"


def find_example_predicates(kb: KnowledgeView) -> set[Signature]:
    """Return the predicates whose first argument is an example: attributes, and those whose clauses all forward it."""
    if not kb.table:
        return set()
    signatures = {*EXAMPLE_PREDICATES, *_get_attribute_signatures(kb)}

    def forwards_example(clause: Clause) -> bool:
        goals = (goal for part in clause.body for goal, _ in iter_called_goals(part))
        return any(goal.signature in signatures and goal.args[:1] == clause.head.args[:1] for goal in goals)

    while True:
        additions = {
            signature
            for signature, clauses in kb.definitions.items()
            if signature not in signatures and all(map(forwards_example, get_entries(clauses)))
        }
        if not additions:
            return signatures
        signatures |= additions


def _build_provided_relations(kb: KnowledgeView, factory: _RelationFactory) -> dict[Signature, Relation]:
    """Return the relation for each of `EXAMPLE_PREDICATES` and `RESULT_PREDICATES`."""
    predictors = {
        parse_constant(name): result
        for name, result in kb.results.items()
        if can_predict(kb, result) or isinstance(result, SupportsRegression)
    }

    def make_result_family(make_column: Callable[..., Column]) -> Relation:
        partitions: dict[Term, Relation] = {
            name: factory.make_cells(partial(make_column, result=result), include_groups=True, attribute=None)
            for name, result in predictors.items()
        }
        return PartitionedRelation(0, partitions)

    def make_recorded_cells(attribute: Attribute) -> Relation:
        return factory.make_cells(lambda view: view.table[attribute.name], include_groups=False, attribute=attribute)

    recorded = [
        attribute
        for attribute in kb.attributes.values()
        if attribute.name in kb.source or (factory.has_column(attribute) and not kb.is_derived(attribute))
    ]
    cells = PartitionedRelation(
        1, {parse_constant(attribute.name): make_recorded_cells(attribute) for attribute in recorded}
    )
    labels = Relation(list)
    if (target := kb.target) and (target.formula or factory.has_column(target)):
        labels = factory.make_cells(
            lambda view: view.table.get_column(target),
            include_groups=True,
            attribute=None if target.formula else target,
        )
    return {
        ("example", 1): factory.examples,
        ("cell", 3): cells,
        ("labelled", 2): labels,
        ("predicted", 3): make_result_family(_predict_column),
        ("decided_by", 3): make_result_family(_predict_rule_number_column),
        POSTERIOR_SIGNATURE: PosteriorRelation(kb.results),
        ("mentions", 3): Relation(lambda: dict.fromkeys(_iter_mentions(kb))),
    }


def can_predict(kb: KnowledgeView, result: Result) -> bool:
    """Return whether `result` classifies examples, as a rule set does and as clauses for the target do."""
    if isinstance(result, SupportsProve):
        return kb.target is not None and any(
            clause.head.signature in get_signatures(kb.target) for clause in result.clauses
        )
    return isinstance(result, SupportsPredict)


def _predict_values(kb: KnowledgeView, result: SupportsRegression) -> NumericPredictions:
    return result.predict_values(kb.get_table_with(result.tested_attributes))


def _predict_column(kb: KnowledgeView, result: Result) -> Column:
    if isinstance(result, SupportsRegression):
        return Column(Attribute("value", Kind.NUMBER), _predict_values(kb, result).values)
    predictions = kb.predict(result)
    target = result.target if isinstance(result, SupportsPredict) else kb.target
    classes = tuple(dict.fromkeys(label for label in predictions.labels if label is not None))
    if target and target.nodes and set(classes) <= {*target.values, *target.groups}:
        labels = (*target.values, *target.groups)  # a rule may conclude a group, which then needs a code
        return Column(replace(target, values=labels), predictions.encode_classes(labels))
    return Column(Attribute("class", Kind.NOMINAL, classes), predictions.encode_classes(classes))


def _predict_rule_number_column(kb: KnowledgeView, result: Result) -> Column:
    predictions = _predict_values(kb, result) if isinstance(result, SupportsRegression) else kb.predict(result)
    return Column(Attribute("rule", Kind.INTEGER), np.array(predictions.rule_numbers, float)[predictions.rule_indices])


def _iter_mentions(kb: KnowledgeView) -> Iterator[Row]:
    """Yield `(result, rule number, attribute)` for each attribute that a rule or clause tests."""
    for name, result in kb.results.items():
        if isinstance(result, SupportsDiff):
            names_by_rule = [
                [selector.attribute.name for selector in rule.selectors] for rule in result.to_rule_set().rules
            ]
        elif isinstance(result, SupportsNumericRules):
            numeric_rules = result.to_numeric_rules().rules
            names_by_rule = [[attribute.name for attribute in rule.iter_attributes()] for rule in numeric_rules]
        else:
            bodies = [clause.body for clause in result.clauses]
            names_by_rule = [
                [goal.name for part in body for goal, _ in iter_called_goals(part) if goal.name in kb.attributes]
                for body in bodies
            ]
        yield from (
            (parse_constant(name), number, parse_constant(attribute_name))
            for number, attribute_names in enumerate(names_by_rule, 1)
            for attribute_name in attribute_names
        )
