"""The knowledge base: domains, examples, theory and results, with what follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kbl.knowledge import graphs
from kbl.knowledge.law_attributes import update_law_attributes
from kbl.knowledge.view import Graph, KnowledgeView
from kbl.model.attributes import Attribute
from kbl.model.columns import UNKNOWN, Array, Column
from kbl.model.fact_files import count_facts, get_entries
from kbl.model.formulas import compute_column
from kbl.model.predictions import Predictions
from kbl.model.protocols import SupportsPredict, SupportsProve, SupportsRegression, SupportsTarget
from kbl.model.results import Result
from kbl.model.rules import include_operands
from kbl.model.selectors import Complex
from kbl.model.tables import Table
from kbl.model.terms import Clause, Struct, parse_constant
from kbl.probability.protocols import SupportsInfer
from kbl.support.errors import KblError, NotApplicable, make_unknown_name_error
from kbl.support.text_layout import format_count
lazy from kbl.knowledge.clause_classifier import needs_example_names, predict_by_clauses
lazy from kbl.knowledge.derivation import derive_column
lazy from kbl.knowledge.partitions import with_partition
lazy from kbl.knowledge.predicates import build_engine
lazy from kbl.logic.engine.solver import Engine
lazy from kbl.model.numeric_predictions import NumericPredictions


@dataclass(frozen=True, eq=False)
class KnowledgeBase(KnowledgeView):
    """An immutable value: a change gives a new knowledge base, which shares no cache with the old one."""

    def __getstate__(self) -> dict[str, Any]:
        """Omit the engine and the graphs from a pickled copy, such as a Dask worker gets."""
        state = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return state | {"_derived_columns": dict(self._derived_columns)}

    @cached_property
    def _derived_columns(self) -> dict[str, Column]:
        """The cache of the derived columns that depend on no label and no result."""
        return {}

    @cached_property
    def _invented_columns(self) -> dict[Attribute, Column]:
        """The cache of the columns that clauses give to invented attributes. A successor may have other clauses."""
        return {}

    @cached_property
    def dependencies(self) -> Graph:
        return graphs.build_dependency_graph(self)

    @cached_property
    def graph(self) -> Graph:
        """Dependencies, hierarchies, results and their provenance in one read-only graph."""
        return graphs.build_knowledge_graph(self)

    @cached_property
    def leaking_attributes(self) -> frozenset[str]:
        if not any(map(self.is_derived, self.attributes.values())):
            return frozenset()
        return graphs.find_leaking_attributes(self)

    @cached_property
    def engine(self) -> Engine:
        return build_engine(self)

    def get_column(self, attribute: Attribute) -> Column:
        if not self.is_derived(attribute):
            return self.table.get_column(attribute)
        if not attribute.formula and attribute.name not in self.attributes:
            if attribute not in self._invented_columns:
                self._invented_columns[attribute] = derive_column(self, attribute)
            return self._invented_columns[attribute]
        cached = self._derived_columns.get(attribute.name)
        if cached is not None and cached.attribute.formula == attribute.formula:
            return cached
        if attribute.formula:
            column = self._compute_formula(attribute)
        else:
            column = derive_column(self, attribute)
        if self._is_cacheable(attribute):
            self._derived_columns[attribute.name] = column
        return column

    def _compute_formula(self, attribute: Attribute) -> Column:
        """Return the column of a formula. Each formula that it reads is computed once, even if it is not cached."""
        columns: dict[str, Column] = {}
        for operand in include_operands([attribute]):
            if operand is not attribute and (not operand.formula or self._is_cacheable(operand)):
                columns[operand.name] = self.get_column(operand)
            else:
                columns[operand.name] = compute_column(operand, lambda read: columns[read.name], len(self.table))
        return columns[attribute.name]

    def _is_cacheable(self, attribute: Attribute) -> bool:
        return attribute.name in self.attributes and attribute.name not in self.leaking_attributes

    def predict(self, result: Result) -> Predictions:
        if isinstance(result, SupportsPredict):
            return result.predict(self.with_invented_clauses(result).get_table_with(result.tested_attributes))
        if isinstance(result, SupportsProve):
            return predict_by_clauses(self, result)
        hint = "infer gives the probabilities of any of its variables" if isinstance(result, SupportsInfer) else None
        raise NotApplicable(f"{result.name} does not classify examples", hint=hint)

    def predict_values(self, result: SupportsRegression) -> NumericPredictions:
        kb = self.with_invented_clauses(result) if isinstance(result, Result) else self
        return result.predict_values(kb.get_table_with(result.tested_attributes))

    def get_target_of(self, result: Result) -> Attribute | None:
        """Return the attribute that `result` predicts, if it predicts one."""
        return result.target if isinstance(result, SupportsTarget) else self.target

    def has_matching_row(self, selectors: Complex) -> bool:
        """Return whether a row satisfies `selectors`. A column that the table lacks is no evidence of an unknown."""
        attributes = [selector.attribute for selector in selectors]
        if not all(operand.name in self.source or self.is_derived(operand) for operand in include_operands(attributes)):
            return False
        if self.source.is_partitioned:
            return any(with_partition(self, part.read()).has_matching_row(selectors) for part in self.source.partitions)
        return bool(len(self.table) and self.get_table_with(attributes).covered(selectors).any())

    def summarize(self) -> str:
        """Return the number of examples, attributes, facts and so on, in one line."""
        fact_count = count_facts(self.theory)
        if self.source.is_partitioned:
            counts = {"partition": len(self.source.partitions)}
        else:
            counts = {"example": len(self.table)}
        counts |= {
            "attribute": len(self.attributes),
            "fact": fact_count,
            "clause": sum(bool(clause.body) for clause in self.theory),
            "positive": len(self.positives),
            "negative": len(self.negatives),
            "result": len(self.results),
        }
        phrases = [format_count(count, noun) for noun, count in counts.items() if count]
        return ", ".join(phrases) or "an empty knowledge base"

    def get_result(self, name: str) -> Result:
        if name in self.results:
            return self.results[name]
        if qualified_names := self.find_qualified_names(name):
            raise KblError(f"{name!r} could mean {' or '.join(qualified_names)}", hint="give the whole name")
        raise make_unknown_name_error("result", name, self.results)

    def find_qualified_names(self, name: str) -> list[str]:
        """Return the names `file.name` of the results that several files each call `name`."""
        names = [key for key, result in self.results.items() if key.endswith(f".{name}") and result.position]
        return names if len(names) > 1 else []

    def attach_dependencies[R: Result](self, result: R) -> R:
        """Return `result` with the part of the theory that it needs, so that it can be saved or exported alone."""
        if (extended := self.with_invented_clauses(result)) is not self:
            return extended.attach_dependencies(result)
        if not (self.theory or isinstance(result, SupportsProve)):
            has_dependencies = result.theory or result.background or result.key
            return replace(result, theory=(), background=(), key=None) if has_dependencies else result
        theory, background = graphs.find_required_theory(self, result)
        result = replace(result, theory=theory, background=background, key=None)
        if theory and self.roles.key and needs_example_names(self, result):
            return replace(result, key=self.roles.key)
        return result

    def get_input_columns(self, results: Iterable[Result]) -> list[str]:
        """Return the columns that a table of new cases must have for `results` to classify it."""
        results = [self.attach_dependencies(result) for result in results]
        names = [
            attribute.name
            for result in results
            for attribute in result.attributes
            if not self.is_derived(attribute) and attribute.name not in (self.roles.target, _get_own_target(result))
        ]
        keys = [result.key for result in results if result.key]
        return list(dict.fromkeys([*names, *keys]))

    def with_results(self, *results: Result) -> Self:
        """Return the knowledge base with `results` in it, each replacing any result of its name."""
        by_name = {result.name: result for result in results}
        return self._replace_results({**self.results, **by_name}, self.stale - by_name.keys())

    def without_results(self, names: Iterable[str]) -> Self:
        removed = set(names)
        remaining = {name: result for name, result in self.results.items() if name not in removed}
        return self._replace_results(remaining, self.stale - removed)

    def _replace_results(self, results: dict[str, Result], stale: frozenset[str]) -> Self:
        """Return a copy with other `results`. A clause that a learner invented stays while a result needs it."""
        invented = {*result.invented_clauses for result in self.results.values()}
        obsolete = invented.difference(*(result.invented_clauses for result in results.values()))
        theory = self.theory
        if obsolete:  # a clause with a position has since been loaded from a source
            theory = tuple(clause for clause in theory if clause not in obsolete or clause.position)
        kb = self._replace_keeping_columns(results=results, stale=stale, theory=theory)
        return update_law_attributes(kb, self.results).with_invented_clauses(*results.values())

    def with_invented_clauses(self, *results: Result) -> Self:
        """Return the knowledge base with the clauses that the learners of `results` invented in its theory."""
        inventors = [result for result in results if result.invented_clauses]
        if not inventors:
            return self
        clauses = [*result.invented_clauses for result in inventors]
        return self.with_definitions(clauses, [*result.background for result in inventors])

    def with_definitions(self, clauses: Iterable[Clause], inputs: Iterable[Attribute]) -> Self:
        """Return the knowledge base with those of `clauses` whose predicates it lacks, or itself if nothing is new.

        The clauses may read the ignored columns among `inputs`, which learners still do not use.
        """
        new_clauses = dict.fromkeys(clause for clause in clauses if clause.head.signature not in self.definitions)
        ignored = {entry.name: entry for entry in inputs if entry.name in self.roles.ignored}
        if not new_clauses and ignored.keys() <= self.attributes.keys():
            return self
        return self._replace_keeping_columns(
            theory=(*self.theory, *new_clauses),
            attributes=ignored | dict(self.attributes),
            excluded_columns=dict.fromkeys(ignored, "ignored") | dict(self.excluded_columns),
        )

    def with_table(self, table: Table) -> Self:
        """Return the same knowledge, about other examples."""
        return replace(self, source=table)

    def with_cases(self, cases: Table) -> Self:
        """Return the same knowledge about new `cases`, which are classified and do not join the examples.

        A column of `cases` does not replace an attribute that clauses compute.
        """
        columns = {name: column for name, column in cases.columns.items() if not self._is_computed_by_clauses(name)}
        if len(columns) < len(cases.columns):
            cases = replace(cases, columns=columns)
        return replace(self, source=cases, own_examples=self.source if self.own_examples is None else self.own_examples)

    def _is_computed_by_clauses(self, name: str) -> bool:
        attribute = self.attributes.get(name)
        if attribute is None or name == self.roles.target or name in self.source:
            return False
        signature = self.find_defining_predicate(attribute)
        return signature is not None and any(clause.body for clause in get_entries(self.definitions[signature]))

    def mask_labels(self, rows: Array) -> Self:
        """Return the knowledge base without the labels of `rows`, as a fold of a cross-validation may see it."""
        assert self.labels is not None
        target = self.labels.attribute
        labels = self.labels.data.copy()
        labels[rows] = np.nan if target.numeric else UNKNOWN
        masked_names = set()
        if self.positives or self.negatives:
            masked_names = {parse_constant(name) for name in self.table.take(rows).row_names}

        def drop_masked(goals: tuple[Struct, ...]) -> tuple[Struct, ...]:
            return tuple(goal for goal in goals if masked_names.isdisjoint(goal.args[:1]))

        return self._replace_keeping_columns(
            source=self.table.with_columns([Column(target, labels)]),
            positives=drop_masked(self.positives),
            negatives=drop_masked(self.negatives),
        )

    def _replace_keeping_columns(self, **changes: Any) -> Self:
        """Return a changed copy that starts with a copy of the column cache. No cached column may change."""
        successor = replace(self, **changes)
        successor._derived_columns.update(self._derived_columns.copy())
        return successor


def _get_own_target(result: Result) -> str | None:
    return result.target.name if isinstance(result, SupportsTarget) else None
