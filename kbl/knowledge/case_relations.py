"""The relations of a knowledge base that classifies new cases: those of its examples, and of one case by name."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial

from kbl.knowledge.case_scope import CaseScope, MissingExamplesError
from kbl.knowledge.cell_relations import CellRelation, ColumnReader, ExampleRelation
from kbl.knowledge.partitions import StreamedExamples
from kbl.knowledge.view import KnowledgeView
from kbl.logic.relations import Lookup, Relation, Row
from kbl.model.attributes import Attribute
from kbl.model.fact_tables import FactTable
from kbl.model.terms import Term

_MISSING_EXAMPLES_HINT = "give the table of examples as a source too"


class CaseRelationFactory:
    """Makes the relations of `kb`, whose table holds new cases. It reads the examples only if a goal needs them."""

    def __init__(self, kb: KnowledgeView) -> None:
        assert kb.own_examples is not None
        self.scope = CaseScope(kb.table)
        self._kb = kb
        self._source = kb.own_examples
        self.examples: Relation = _CaseRelation(self, _CaseNames(self.scope), lambda: self._example_names)

    @cached_property
    def _has_examples(self) -> bool:
        """Whether the examples are loaded and in memory."""
        head = self._source.head
        return not self._source.is_partitioned and bool(head.columns or len(head))

    @cached_property
    def _examples_kb(self) -> KnowledgeView:
        if self._source.is_partitioned:
            StreamedExamples().require_in_memory()
        if not self._has_examples:
            message = "the clauses read other examples than the case that they classify, and no examples are loaded"
            raise MissingExamplesError(message, hint=_MISSING_EXAMPLES_HINT)
        return replace(self._kb, source=self._source, own_examples=None)

    @cached_property
    def _example_names(self) -> ExampleRelation:
        return ExampleRelation(self._examples_kb.table)

    def is_example(self, term: Term) -> bool:
        return self._has_examples and self._example_names.find_row(term) is not None

    def has_column(self, attribute: Attribute) -> bool:
        """Return whether the cases or the examples record `attribute`, or examples that are not loaded may."""
        return attribute.name in self._kb.source or attribute.name in self._source or not self._has_examples

    def make_cells(self, read_column: ColumnReader, include_groups: bool, attribute: Attribute | None) -> Relation:
        """Return the relation of a column. `attribute` is the recorded one, or None if the column is computed."""
        case_cells: Relation = Relation(list)
        is_in_cases = attribute is None or attribute.name in self._kb.source
        if is_in_cases:
            case_cells = CellRelation(self.scope, partial(read_column, self._kb), include_groups)

        def make_example_cells() -> Relation:
            examples_kb = self._examples_kb
            if attribute is None or attribute.name in examples_kb.source:
                return CellRelation(self._example_names, partial(read_column, examples_kb), include_groups)
            if is_in_cases:
                message = f"the clauses read {attribute.name} of other examples, and the examples have no such column"
                raise MissingExamplesError(message, hint=_MISSING_EXAMPLES_HINT)
            return Relation(list)

        # A case keeps the label of the example with its key, so that a test table cannot reveal its own.
        is_label = attribute is not None and attribute.name == self._kb.roles.target
        facts = self._kb.definitions.get((attribute.name, 2), []) if attribute and not self._has_examples else []
        return _CaseRelation(
            self,
            case_cells,
            make_example_cells,
            replaces_example=is_in_cases and not is_label,
            fact_subjects=frozenset(fact.head.args[0] for fact in facts if not fact.body),
        )


class _CaseNames(Relation):
    """The unary relation of the visible cases, which can only be looked up by name."""

    def __init__(self, scope: CaseScope) -> None:
        super().__init__(list)
        self._scope = scope

    def make_lookup(self, key_columns: tuple[int, ...], /) -> Lookup:
        return lambda key: None if self._scope.find_row(key[0]) is None else [key]


class _CaseRelation(Relation):
    """A relation whose first column is an example or, where a goal names it, a visible case.

    If `replaces_example`, a case that has an example's key stands for that example. `fact_subjects` are the names
    that facts give a value, so that a goal about them needs no examples.
    """

    def __init__(
        self,
        factory: CaseRelationFactory,
        case_relation: Relation,
        make_example_relation: Callable[[], Relation],
        replaces_example: bool = False,
        fact_subjects: frozenset[Term] = frozenset(),
    ) -> None:
        super().__init__(lambda: self._example_relation.rows)
        self._factory = factory
        self._case_relation = case_relation
        self._make_example_relation = make_example_relation
        self._replaces_example = replaces_example
        self._fact_subjects = fact_subjects

    @cached_property
    def _example_relation(self) -> Relation:
        return self._make_example_relation()

    def _reads_case(self, term: Term) -> bool:
        if self._factory.scope.find_row(term) is None:
            return False
        return self._replaces_example or not self._factory.is_example(term)

    def select_table(self, get_first_values: Callable[[], Iterable[Term]] | None) -> FactTable | None:
        visible_rows = self._factory.scope.visible_rows
        if get_first_values is None:
            return None if len(visible_rows) == 1 else self._example_relation.select_table(None)
        names = list(get_first_values())
        if all(map(visible_rows.__contains__, names)) and (self._replaces_example or all(map(self._reads_case, names))):
            return self._case_relation.select_table(get_first_values)
        return None

    def make_lookup(self, key_columns: tuple[int, ...], /) -> Lookup:
        if 0 not in key_columns:
            return partial(self._find_among_examples, key_columns)
        find_in_case = self._case_relation.make_lookup(key_columns)

        def find_by_name(key: Row) -> Iterable[Row] | None:
            if self._reads_case(key[0]):
                return find_in_case(key)
            if key[0] in self._fact_subjects:
                return None
            return self._example_relation.make_lookup(key_columns)(key)

        return find_by_name

    def _find_among_examples(self, key_columns: tuple[int, ...], key: Row) -> Iterable[Row] | None:
        rows = self._example_relation.make_lookup(key_columns)(key)
        visible_rows = self._factory.scope.visible_rows
        # A case that differs from the example with its key is always selected alone.
        if not self._replaces_example or len(visible_rows) != 1:
            return rows
        (name,) = visible_rows
        if not self._factory.is_example(name):
            return rows
        case_rows = self._case_relation.make_lookup((0, *key_columns))((name, *key))
        return [*(row for row in rows or () if row[0] != name), *(case_rows or ())]

    def compare_rows(self, left: Row, right: Row) -> int:
        """Order the examples' rows as their relation does, and a case's rows after them."""
        is_left_case, is_right_case = self._reads_case(left[0]), self._reads_case(right[0])
        if is_left_case or is_right_case:
            return is_left_case - is_right_case
        return self._example_relation.compare_rows(left, right)
