"""The contents of a knowledge base, and the interface through which this package's algorithms use it.

Derived columns, the engine and predictions are mutually recursive. Each module that implements one of them depends
on `KnowledgeView`, and `KnowledgeBase` connects them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

lazy import networkx as nx

from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.columns import Column, Mask
from kbl.model.fact_files import FactFile, group_clauses
from kbl.model.payoffs import Payoffs
from kbl.model.predictions import Predictions
from kbl.model.results import Result
from kbl.model.rules import include_operands
from kbl.model.selectors import Complex
from kbl.model.tables import Table, TableSource
from kbl.model.terms import Clause, Signature, Struct
from kbl.support.errors import Problem
lazy from kbl.logic.engine.solver import Engine

type Node = tuple[Any, ...]
type Graph = nx.DiGraph[Node]


@dataclass(frozen=True, eq=False)
class KnowledgeView(ABC):
    attributes: Mapping[str, Attribute] = field(default_factory=dict)  # all but the key, weights and ignored columns
    source: TableSource = field(default_factory=Table)  # the recorded cells, ignored columns included
    roles: Roles = field(default_factory=Roles)
    excluded_columns: Mapping[str, str] = field(default_factory=dict)  # undeclared columns not to learn from, and why
    theory: tuple[Clause, ...] = ()  # facts, fact files and clauses, in the order given
    positives: tuple[Struct, ...] = ()
    negatives: tuple[Struct, ...] = ()
    held_out_goals: frozenset[Struct] = frozenset()  # the examples that a fold hides, without their classes
    operational: tuple[Signature, ...] = ()  # as declared; empty if none was
    never: tuple[Complex, ...] = ()
    payoffs: Payoffs | None = None
    results: Mapping[str, Result] = field(default_factory=dict)
    stale: frozenset[str] = frozenset()  # results whose examples or theory have changed since they were learned
    problems: tuple[Problem, ...] = ()
    withheld_names: frozenset[str] = frozenset()  # derived attributes and predicates that learners must not use
    fact_files: tuple[FactFile, ...] = ()  # every one that was read, even if `theory` has an equal one instead
    immutable: tuple[str, ...] = ()  # the attributes that no counterfactual may change, as declared
    own_examples: TableSource | None = None  # the knowledge base's examples, while `source` holds new cases

    @property
    def table(self) -> Table:
        """All examples. Raises `NotApplicable` if they are partitioned."""
        return self.source.require_in_memory()

    @property
    def target(self) -> Attribute | None:
        return None if self.roles.target is None else self.attributes.get(self.roles.target)

    @cached_property
    def labels(self) -> Column | None:
        """The target's recorded cells."""
        if self.target is None:
            return None
        if self.target.name in self.source:
            return self.table[self.target.name]
        return Column.make_unknown(self.target, len(self.table))

    def get_example_mask(self) -> Mask:
        """Return the mask of the rows that are examples: those with a label and a positive weight."""
        assert self.labels is not None
        weights = self.table.weights
        return self.labels.known if weights is None else self.labels.known & (weights > 0)

    def get_labelled_weight(self) -> float:
        """Return the total weight of the rows that have a label."""
        if self.labels is None:
            return 0
        weights = self.table.weights
        return float(self.labels.known.sum() if weights is None else weights[self.labels.known].sum())

    @cached_property
    def definitions(self) -> Mapping[Signature, Sequence[Clause]]:
        """The theory's clauses by predicate, with a fact for each row of a fact file."""
        return group_clauses(self.theory)

    def find_defining_predicate(self, attribute: Attribute) -> Signature | None:
        """Return the predicate that gives `attribute` its values, `a(E)` or `a(E, V)`, if the theory has one."""
        arities = (1, 2) if attribute.kind is Kind.BOOLEAN else (2,)
        signatures = ((attribute.name, arity) for arity in arities)
        return next((signature for signature in signatures if signature in self.definitions), None)

    def is_derived(self, attribute: Attribute) -> bool:
        """Return whether a formula or the theory gives the attribute's values, rather than a table."""
        if attribute.formula:
            return True
        return attribute.name not in self.source and self.find_defining_predicate(attribute) is not None

    @cached_property
    def feature_attributes(self) -> tuple[Attribute, ...]:
        """The attributes that learners may use."""
        excluded_names = {self.roles.target, *self.excluded_columns, *self.leaking_attributes, *self.withheld_names}
        return tuple(
            attribute
            for attribute in self.attributes.values()
            if attribute.name not in excluded_names and self._has_values(attribute)
        )

    def _has_values(self, attribute: Attribute) -> bool:
        if not attribute.formula:
            return attribute.name in self.source or self.is_derived(attribute)
        return all(operand.name in self.source or self.is_derived(operand) for operand in include_operands([attribute]))

    def get_table_with(self, attributes: Iterable[Attribute]) -> Table:
        """Return the table, with a column for each of `attributes` too."""
        return self.table.with_columns(map(self.get_column, attributes))

    @property
    @abstractmethod
    def dependencies(self) -> Graph:
        """An edge from each predicate and attribute to those that define it."""

    @property
    @abstractmethod
    def leaking_attributes(self) -> frozenset[str]:
        """The derived attributes that depend on the target, on labels or on predictions."""

    @property
    @abstractmethod
    def engine(self) -> Engine:
        """The engine over the theory, the cells and the results."""

    @abstractmethod
    def get_column(self, attribute: Attribute) -> Column:
        """Return the attribute's value in every example, whether recorded or derived."""

    @abstractmethod
    def predict(self, result: Result) -> Predictions:
        """Return the class that `result` gives each example, or raise `NotApplicable` if it does not classify."""
