"""The search for relational attributes, from a task to a task with more attributes."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Task
from kbl.learners.relations.candidates import CandidateGenerator
from kbl.learners.relations.clauses import build_clause, iter_names, make_attribute
from kbl.learners.relations.cutoffs import Cutoff, TimeColumns
from kbl.learners.relations.evaluation import FeatureEvaluator
from kbl.learners.relations.example_times import infer_cutoff
from kbl.learners.relations.features import Feature, Path
from kbl.learners.relations.join_graph import (
    JoinGraph,
    build_join_graph,
    format_join_graph,
    is_identifier,
    list_joined_tables,
    restrict_graph,
)
from kbl.learners.relations.label_columns import find_label_columns
from kbl.learners.relations.notes import (
    describe_cutoff,
    describe_leaks,
    describe_omissions,
    describe_separating_attributes,
)
from kbl.learners.relations.paths import PathFinder
from kbl.learners.relations.schema import Schema, build_schema
from kbl.learners.relations.selection import Candidate, FeatureSelector, make_targets
from kbl.learners.relations.undated_leaks import find_undated_leaks
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.results import Result
from kbl.model.terms import Clause
from kbl.support.diagnostics import report_progress
from kbl.support.errors import NotApplicable
from kbl.support.text_layout import format_count

_SAMPLE_SIZE = 4_000  # examples on which candidates are ranked
_MIN_SAMPLE_SIZE = 1_000
_MAX_SAMPLE_JOIN_SIZE = 200_000  # rows of a first join, above which the sample shrinks
_REFINEMENT_ROUNDS = 2
_MAX_REFINED_FEATURES = 4  # in each round, of the selected ones and of those that are best on their own
_MAX_INDICATORS = 60  # of one nominal attribute


@dataclass(frozen=True)
class RelationalTask:
    """A `task` whose knowledge has the `clauses` of the attributes that were found."""

    task: Task
    clauses: tuple[Clause, ...]
    notes: tuple[str, ...]

    def attach_clauses[R: Result](self, result: R) -> R:
        """Return `result` with the notes, and with those of the clauses that it uses."""
        result = self.task.knowledge.attach_dependencies(result)
        used_names = {attribute.name for attribute in result.attributes}
        used_clauses = tuple(clause for clause in self.clauses if clause.head.name in used_names)
        return replace(result, invented_clauses=used_clauses, notes=(*self.notes, *result.notes))


def add_relational_attributes(task: Task, cutoff_option: str, max_join_count: int) -> RelationalTask:
    """Return `task` with the relational attributes that best predict its target, which may be symbolic or numeric.

    Their columns come from their clauses, as they do in a saved model.
    """
    labels, kb = task.labels, task.knowledge
    report_progress("finding joins")
    schema = build_schema(kb)
    graph = build_join_graph(schema)
    _check_joined(schema, graph)
    is_exempt = TimeColumns.find(schema, (), cutoff_option).is_exempt
    label_columns = {
        column: is_certain
        for column, is_certain in find_label_columns(schema, graph).items()
        if is_certain or not is_exempt(column.table)
    }
    graph = restrict_graph(graph, schema, label_columns)
    times = TimeColumns.find(schema, list_joined_tables(graph, schema), cutoff_option)

    sample = _sample_examples(labels, _choose_sample_size(graph, schema))
    sample_rows = np.flatnonzero(kb.get_example_mask())[sample]
    finder = PathFinder(graph, schema.examples, max_join_count)
    cutoff = infer_cutoff(times, finder, sample_rows)
    evaluator = FeatureEvaluator(sample_rows, cutoff)
    leaks = find_undated_leaks(finder, evaluator, times, schema.labels)
    finder.graph = restrict_graph(graph, schema, [*table.columns for table in leaks])

    generator = CandidateGenerator(finder.graph, set(label_columns), evaluator)
    attribute_values = (*_iter_numbers(task.examples[attribute.name].take(sample)) for attribute in task.attributes)
    selector = FeatureSelector(make_targets(labels.take(sample)), attribute_values)
    features = _search_features(finder.iter_paths(evaluator), generator, evaluator, selector)

    definitions = _define_attributes(kb, features, cutoff)
    own_columns = [column for column in schema.examples.columns if column in graph or column is cutoff.example_time]
    extended_kb = kb.with_definitions(definitions.values(), filter(None, (column.attribute for column in own_columns)))
    dropped_names = {
        column.name for column in own_columns if column is cutoff.example_time or is_identifier(column, graph)
    }
    own_attributes = tuple(attribute for attribute in task.attributes if attribute.name not in dropped_names)
    extended_task = _add_columns(replace(task, attributes=own_attributes, knowledge=extended_kb), definitions)
    undated_attributes = [name for name, feature in zip(definitions, features) if not _is_dated(feature, cutoff)]
    notes = [
        *format_join_graph(finder.graph, schema),
        *describe_cutoff(cutoff, times, list_joined_tables(finder.graph, schema)),
        *describe_leaks(label_columns, leaks),
        *describe_omissions(schema, times.fact_tables, finder.skipped_paths),
        *describe_separating_attributes(extended_task, undated_attributes),
        f"offered {len(features):,} of {format_count(selector.candidate_count, 'relational attribute')}",
    ]
    return RelationalTask(extended_task, tuple(definitions.values()), tuple(notes))


def _is_dated(feature: Feature, cutoff: Cutoff) -> bool:
    return cutoff.applies_to(feature.path[-1]) or bool(cutoff.list_parent_joins(feature.path[-1]))


def _add_columns(task: Task, attributes: Collection[Attribute]) -> Task:
    """Return `task` with `attributes`, which its knowledge defines. They are withheld there from `theory=true`."""
    kb = task.knowledge
    columns = []
    for attribute in attributes:
        report_progress(f"computing {attribute.name}")
        columns.append(kb.get_column(attribute).take(kb.get_example_mask()))
    return replace(
        task,
        examples=task.examples.with_columns(columns),
        attributes=(*task.attributes, *(column.attribute for column in columns)),
        knowledge=replace(kb, withheld_names=kb.withheld_names | {attribute.name for attribute in attributes}),
    )


def _check_joined(schema: Schema, graph: JoinGraph) -> None:
    if not schema.fact_tables:
        hint = (
            'name the tables in a .kbl file, with lines such as: examples from "loans.csv" and facts pay from "pay.csv"'
        )
        raise NotApplicable("relations=true finds no table of facts", hint=hint)
    if not restrict_graph(graph, schema, ()):
        hint = "declare a join as a fact, such as: foreign_key(examples, account, pay, account)."
        raise NotApplicable("relations=true finds no key that the examples share with a table of facts", hint=hint)


def _choose_sample_size(graph: JoinGraph, schema: Schema) -> int:
    joined_row_counts = [
        int(other.join_index.count_matches([own.codes]).sum())
        for own in schema.examples.columns
        if own in graph
        for other in graph[own]
    ]
    affordable_size = _MAX_SAMPLE_JOIN_SIZE * schema.examples.row_count // max([1, *joined_row_counts])
    return min(_SAMPLE_SIZE, max(_MIN_SAMPLE_SIZE, affordable_size))


def _sample_examples(labels: Column, size: int) -> Array:
    """Return the indices of `size` examples. They are drawn from each class in rotation, so a rare one is complete."""
    order = np.random.default_rng(0).permutation(len(labels))
    if not labels.attribute.numeric:
        by_class = order[np.argsort(labels.data[order], kind="stable")]
        codes = labels.data[by_class]
        order = by_class[np.argsort(np.arange(len(codes)) - np.searchsorted(codes, codes), kind="stable")]
    return np.sort(order[:size])


def _iter_numbers(column: Column) -> Iterator[Array]:
    return (
        iter([column.data])
        if column.attribute.numeric
        else _iter_indicators(np.where(column.known, column.data, np.nan))
    )


def _iter_indicators(codes: Array) -> Iterator[Array]:
    distinct_codes = np.unique(codes[~np.isnan(codes)])
    if len(distinct_codes) <= _MAX_INDICATORS:
        yield from ((codes == code).astype(float) for code in distinct_codes)


def _search_features(
    paths: Iterable[Path], generator: CandidateGenerator, evaluator: FeatureEvaluator, selector: FeatureSelector
) -> list[Feature]:
    """Select among the features of every path, and then among those and the refinements of the best."""

    def iter_candidates(features: Iterable[Feature]) -> Iterator[Candidate]:
        for feature in features:
            values = evaluator.compute_values(feature)
            if feature.column and feature.column.is_nominal:
                yield from ((feature, indicator) for indicator in _iter_indicators(values))
            else:
                yield feature, values

    for path in paths:
        report_progress(f"joining {' to '.join(join.table.name for join in path)}")
        selector.add_candidates(iter_candidates(generator.iter_features(path)))
    refined: set[Feature] = set()
    for _ in range(_REFINEMENT_ROUNDS):
        for feature in [
            *selector.select_features()[:_MAX_REFINED_FEATURES],
            *selector.list_best_features(_MAX_REFINED_FEATURES),
        ]:
            if feature not in refined:
                refined.add(feature)
                report_progress(f"refining {next(iter_names(feature))}")
                selector.add_candidates(iter_candidates(generator.iter_refinements(feature)))
    return selector.select_features()


def _define_attributes(kb: KnowledgeBase, features: Iterable[Feature], cutoff: Cutoff) -> dict[Attribute, Clause]:
    """Return the attribute and the clause of each feature. A name is reused only for the same definition."""
    taken_names = {*kb.attributes, *kb.source.head.columns}
    clauses_by_name = {signature[0]: clauses for signature, clauses in kb.definitions.items()}
    definitions = {}
    for feature in features:
        for name in (name for name in iter_names(feature) if name not in taken_names):
            clause = build_clause(name, feature, cutoff)
            existing = clauses_by_name.get(name, [clause])
            if len(existing) == 1 and str(existing[0]) == str(clause):
                definitions[make_attribute(name, feature)] = existing[0]
                taken_names.add(name)
                break
    return definitions
