"""Construction of a knowledge base from statements, collecting all of their problems."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

lazy import networkx as nx

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.law_attributes import update_law_attributes
from kbl.knowledge.named_columns import resolve_column_names
from kbl.language import domains
from kbl.language.checks import check_knowledge
from kbl.language.limits import MAX_NESTING, make_nesting_error
from kbl.language.name_resolution import NameResolver
from kbl.language.statements import (
    Derivation,
    GoalExample,
    ImmutableDeclaration,
    NeverConstraint,
    OperationalDeclaration,
    RoleDeclaration,
    Statement,
    WrittenBlock,
    WrittenResult,
)
from kbl.model.attributes import Attribute, Roles
from kbl.model.fact_files import FactFile
from kbl.model.formulas import make_derived_attribute
from kbl.model.payoffs import Payoffs
from kbl.model.results import Result
from kbl.model.tables import TableSource
from kbl.model.terms import Clause
from kbl.readers.examples import AssembledExamples, assemble_examples
from kbl.readers.partitions import PartitionSet
from kbl.readers.raw import RawTable
from kbl.session.role_resolution import check_model_keys, resolve_roles
from kbl.session.statement_index import StatementIndex
from kbl.session.statement_merging import merge_attributes, merge_clauses, select_payoffs
from kbl.session.withheld_definitions import find_ignored_definitions, find_ignored_inputs, withhold_definitions
from kbl.support.errors import KblError, Position, Problem, collect_problems
from kbl.tasks.default_target import choose_default_target
lazy from kbl.knowledge.fingerprints import is_stale
lazy from kbl.knowledge.training_counts import update_counts
lazy from kbl.language.name_references import iter_referenced_names
lazy from kbl.probability.declarations import list_implied_attributes
lazy from kbl.readers.partitioned_table import make_partitioned_table
lazy from kbl.session.ownership import separate_definitions
lazy from kbl.session.result_names import qualify_result_names


@dataclass
class Loader:
    """Builds knowledge bases. The typed examples are cached until the tables or their declarations change."""

    _cached_examples: tuple[object, AssembledExamples] | None = None

    def load(self, statements: Iterable[Statement]) -> KnowledgeBase:
        """Return the knowledge base of the valid statements, with the errors of the others in its `problems`."""
        index = StatementIndex(statements)
        withheld_names: set[str] = set()
        outdated_positions: Sequence[Position | None] = ()
        if index.results:
            separated = separate_definitions(qualify_result_names(index.statements))
            index = StatementIndex(separated.statements)
            withheld_names |= separated.withheld_names
            outdated_positions = separated.outdated_positions
        ignored_names = find_ignored_definitions(index[RoleDeclaration], index.statements)
        ignored_inputs = find_ignored_inputs(index[RoleDeclaration], index.statements)
        knowledge, problems = self._build_knowledge(index, ignored_names | ignored_inputs.keys())
        knowledge = _exclude_columns(
            knowledge,
            [name for name, is_excluded in ignored_inputs.items() if is_excluded and name not in ignored_names],
        )
        knowledge = withhold_definitions(knowledge, index.statements, withheld_names | ignored_names)
        knowledge = update_law_attributes(knowledge)
        if index.suppressed_names is not None:
            problems += check_knowledge(knowledge, index[OperationalDeclaration], index.suppressed_names)
        if not any(problem.severity == "error" for problem in problems):
            knowledge = _verify_provenance(knowledge, outdated_positions)
            problems += check_model_keys(knowledge, index)
        return replace(knowledge, problems=_sort_problems(problems))

    def _build_knowledge(self, index: StatementIndex, retained_names: set[str]) -> tuple[KnowledgeBase, list[Problem]]:
        """Resolve the statements of `index`. `retained_names` stay attributes, although `ignore` names them."""
        problems = list(index[Problem])
        examples = self._get_examples(
            index[RawTable],
            merge_attributes(index, problems),
            resolve_roles(index, retained_names, problems),
        )
        attributes = dict(examples.attributes)
        suppressed_names = index.suppressed_names
        role_positions = examples.roles.positions
        if suppressed_names is None or not suppressed_names.isdisjoint(role_positions):
            # An invalid statement may have defined a role's column, so its absence is not reported.
            problems += (problem for problem in examples.problems if problem.position not in role_positions.values())
        else:
            problems += examples.problems
        resolver = NameResolver(attributes, suppressed_names, examples.table.columns, problems)
        _add_derived_attributes(index[Derivation], attributes, resolver)
        _add_network_attributes(index.results, attributes)
        payoffs = select_payoffs(index[Payoffs], problems)
        never = tuple(
            dict.fromkeys(resolver.resolve_complex(constraint.selectors) for constraint in index[NeverConstraint])
        )
        results = dict(_resolve_results(index.results, resolver))
        theory = resolve_column_names(index[Clause], index[FactFile], problems)
        for name, result in results.items():
            if result.clauses:
                results[name] = replace(result, clauses=resolve_column_names(result.clauses, index[FactFile], problems))
        knowledge = KnowledgeBase(
            attributes,
            _make_table_source(index, examples, problems),
            examples.roles,
            examples.excluded_columns,
            theory=merge_clauses(theory),
            positives=tuple(dict.fromkeys(example.goal for example in index[GoalExample] if example.positive)),
            negatives=tuple(dict.fromkeys(example.goal for example in index[GoalExample] if not example.positive)),
            operational=tuple(dict.fromkeys(declared.signature for declared in index[OperationalDeclaration])),
            never=never,
            payoffs=payoffs,
            results=results,
            fact_files=tuple(index[FactFile]),
            immutable=resolver.resolve_attribute_names(declared.attribute for declared in index[ImmutableDeclaration]),
        )
        return knowledge.with_invented_clauses(*results.values()), problems

    def _get_examples(
        self, raw_tables: list[RawTable], declared: dict[str, Attribute], roles: Roles
    ) -> AssembledExamples:
        key = (raw_tables, declared, roles)
        if self._cached_examples is None or self._cached_examples[0] != key:
            self._cached_examples = key, assemble_examples(raw_tables, declared, roles, choose_default_target)
        return self._cached_examples[1]


def _exclude_columns(kb: KnowledgeBase, names: Sequence[str]) -> KnowledgeBase:
    reasons = {name: "ignored" for name in names if name != kb.roles.target}
    return replace(kb, excluded_columns={**kb.excluded_columns, **reasons}) if reasons else kb


def _verify_provenance(kb: KnowledgeBase, outdated_positions: Sequence[Position | None]) -> KnowledgeBase:
    """Return `kb` with the stale results of files marked, and without counts that no longer belong to a result."""
    stale_names = frozenset(
        name
        for name, result in kb.results.items()
        if result.position
        and (any(result.position is position for position in outdated_positions) or is_stale(kb, result))
    )
    results = {name: update_counts(kb, result) for name, result in kb.results.items()}
    return replace(kb, results=results, stale=stale_names)


def _make_table_source(index: StatementIndex, examples: AssembledExamples, problems: list[Problem]) -> TableSource:
    """Return the examples' table or, if they are streamed, the partitioned table of which it is the head."""
    if not index[PartitionSet]:
        return examples.table
    files = index[PartitionSet][0]
    if len(examples.table) != files.head_row_count:
        message = "sprint cannot mix Parquet or CSV files with other examples"
        problems.append(Problem(message, hint="give all examples in one form"))
    roles = examples.roles if index[Clause] else replace(examples.roles, key=None)  # only clauses read the keys
    return make_partitioned_table(examples.table, files, examples.attributes, roles, examples.excluded_columns)


def _add_derived_attributes(
    derivations: Sequence[Derivation], attributes: dict[str, Attribute], resolver: NameResolver
) -> None:
    """Add the attribute of each derivation to `attributes`, in topological order."""
    if not derivations:
        return

    derivations_by_name: dict[str, list[Derivation]] = defaultdict(list)
    graph: nx.DiGraph[str] = nx.DiGraph()
    for derivation in derivations:
        name = derivation.name.text
        derivations_by_name[name].append(derivation)
        graph.add_node(name)
        graph.add_edges_from((dependency, name) for dependency in iter_referenced_names(derivation))
    try:
        generations = list(nx.topological_generations(graph))
    except nx.NetworkXUnfeasible:
        cycle = [dependency for dependency, _ in nx.find_cycle(graph)]
        message = f"a formula needs itself: {' <- '.join([*cycle, cycle[0]][::-1])}"
        resolver.problems.append(Problem(message, derivations_by_name[cycle[0]][0].name.position))
        generations = [list(derivations_by_name)]
    if len(generations) > MAX_NESTING:
        resolver.problems.extend(make_nesting_error(derivations_by_name[generations[-1][0]][0].name.position).problems)
    if isinstance(resolver.suppressed_names, set):
        resolver.suppressed_names.update(derivations_by_name)
    ordered_names = [*generation for generation in generations[:MAX_NESTING]]
    for derivation in [*derivations_by_name.get(name, ()) for name in ordered_names]:
        name, position = derivation.name.text, derivation.name.position
        with collect_problems(resolver.problems, position):
            attribute = replace(
                make_derived_attribute(name, resolver.resolve_formula(derivation.expression)), position=position
            )
            if name in resolver.observed_columns:
                raise KblError(f"{name} has a formula, but a table supplies it too", position, "rename one of them")
            attributes[name] = (
                domains.merge_declarations(attributes[name], attribute) if name in attributes else attribute
            )


def _add_network_attributes(results: Sequence[Result | WrittenResult], attributes: dict[str, Attribute]) -> None:
    """Add the variables of each network that names no attribute. In any other, an unknown name is likely misspelt."""
    declared_names = set(attributes)
    for block in results:
        if not isinstance(block, WrittenBlock) or block.keyword != "network":
            continue
        if declared_names.isdisjoint(iter_referenced_names(block)):
            for attribute in list_implied_attributes(block.lines):
                attributes.setdefault(attribute.name, attribute)


def _resolve_results(statements: Sequence[Result | WrittenResult], resolver: NameResolver) -> Mapping[str, Result]:
    """Return the results by name."""
    results: list[Result] = []
    for statement in statements:
        with collect_problems(resolver.problems):
            results.append(resolver.resolve_result(statement) if isinstance(statement, WrittenResult) else statement)
    results_by_name: dict[str, Result] = {}
    for result in results:
        if (first := results_by_name.setdefault(result.name, result)) is not result:
            resolver.problems.extend(
                domains.make_conflict_error(
                    f"there is already a {result.name!r}", first.position, result.position
                ).problems
            )
    return results_by_name


def _sort_problems(problems: list[Problem]) -> tuple[Problem, ...]:
    """Return the distinct problems, ordered by the first appearance of their source and then by line."""
    sources = dict.fromkeys(problem.position and problem.position.source for problem in problems)
    source_indices = {source: index for index, source in enumerate(sources)}

    def get_sort_key(problem: Problem) -> tuple[int, int]:
        position = problem.position
        return (source_indices[position.source], position.line) if position else (source_indices[None], 0)

    return tuple(sorted(dict.fromkeys(problems), key=get_sort_key))
