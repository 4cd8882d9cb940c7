"""EBG's two sources of examples: `positive` and `negative` goals, and labelled rows if clauses define the target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.predicates import get_example_term
from kbl.learners.ebg.concepts import find_target_concept, has_labelled_rows
from kbl.model.columns import Mask
from kbl.model.results import ClauseSet
from kbl.model.terms import Clause, Signature, Struct, Term, parse_constant, parse_numeral
from kbl.support.text_layout import format_count
from kbl.tasks.relational_targets import MAX_LISTED_EXAMPLES, format_examples

_MAX_SAMPLED_ROWS = 200  # on which the utility of macros is measured

type ExampleSource = GoalExamples | RowExamples


@dataclass(frozen=True)
class TheoryMismatch:
    """Examples on which the theory is wrong in one way, reported as "the theory <verb> <count> <noun>s"."""

    verb: str
    noun: str
    examples: Sequence[Any]
    format_example: Callable[[Any], str]

    @property
    def is_truncated(self) -> bool:
        """Whether the default message omits some examples."""
        return len(self.examples) > MAX_LISTED_EXAMPLES

    def format_message(self, list_all: bool = False) -> str:
        listed = self.examples if list_all else self.examples[:MAX_LISTED_EXAMPLES]
        names = format_examples(list(map(self.format_example, listed)), len(self.examples))
        return f"the theory {self.verb} {format_count(len(self.examples), self.noun)}: {names}"


def _make_mismatches(
    false_negatives: Sequence[Any], false_positives: Sequence[Any], format_example: Callable[[Any], str]
) -> list[TheoryMismatch]:
    mismatches = (
        TheoryMismatch("cannot prove", "positive example", false_negatives, format_example),
        TheoryMismatch("proves", "negative example", false_positives, format_example),
    )
    return [mismatch for mismatch in mismatches if mismatch.examples]


@dataclass
class GoalExamples:
    """Positive and negative examples of a relation, given as goals."""

    kb: KnowledgeBase
    positives: list[Struct]
    negatives: list[Struct]
    _provability_cache: dict[Struct, bool] = field(default_factory=dict)

    def count_provable(self) -> int:
        return sum(map(self._is_provable, self.positives))

    def iter_uncovered(self, learned_clauses: Sequence[Clause]) -> Iterator[Struct]:
        """Yield each provable positive that no clause covers. The caller appends to `learned_clauses` meanwhile."""
        for goal in self.positives:
            if any(self.kb.engine.is_proved_by_clause(goal, clause) for clause in learned_clauses):
                self._provability_cache[goal] = True
            elif self._is_provable(goal):
                yield goal

    def find_mismatches(self) -> list[TheoryMismatch]:
        false_negatives = [goal for goal in self.positives if not self._is_provable(goal)]
        false_positives = [goal for goal in self.negatives if self._is_provable(goal)]
        return _make_mismatches(false_negatives, false_positives, str)

    def sample_goals(self) -> list[Struct]:
        return [*self.positives, *self.negatives]

    def _is_provable(self, goal: Struct) -> bool:
        if goal not in self._provability_cache:
            self._provability_cache[goal] = self.kb.engine.is_provable(goal)
        return self._provability_cache[goal]


class RowExamples:
    """Labelled rows. A row is a positive example of its own class, and a negative example of every other."""

    def __init__(self, kb: KnowledgeBase, signature: Signature) -> None:
        assert kb.labels is not None
        self._kb = kb
        self._signature = signature
        self._labels = kb.labels
        self._labelled_mask = self._labels.known
        if kb.table.weights is not None:
            self._labelled_mask = self._labelled_mask & (kb.table.weights > 0)

        clauses_by_class: dict[Term | None, list[Clause]] = {}
        for clause in kb.definitions[signature]:
            clauses_by_class.setdefault(_get_head_class(clause), []).append(clause)
        self._positive_mask = np.zeros(len(kb.table), bool)  # some clause can conclude the row's class
        self._correct_mask = np.zeros(len(kb.table), bool)  # the theory proves the row's class
        self._incorrect_mask = np.zeros(len(kb.table), bool)  # the theory proves another class
        for head_class, clauses in clauses_by_class.items():
            correct_mask, incorrect_mask = self._evaluate_clauses(clauses)
            self._positive_mask |= self._get_class_mask(head_class)
            self._correct_mask |= correct_mask
            self._incorrect_mask |= incorrect_mask

    def count_provable(self) -> int:
        return int(self._correct_mask.sum())

    def iter_uncovered(self, learned_clauses: Sequence[Clause]) -> Iterator[Struct]:
        """Yield each provable row that no clause covers. The caller appends to `learned_clauses` meanwhile."""
        remaining_mask = self._correct_mask.copy()
        applied_count = 0
        while remaining_mask.any():
            if applied_count < len(learned_clauses):
                covered_mask, _ = self._evaluate_clauses([learned_clauses[applied_count]])
                remaining_mask &= ~covered_mask
                applied_count += 1
            else:
                row_index = int(remaining_mask.argmax())
                remaining_mask[row_index] = False
                yield self._make_goal(row_index)

    def find_mismatches(self) -> list[TheoryMismatch]:
        false_negatives = np.flatnonzero(self._positive_mask & ~self._correct_mask).tolist()
        false_positives = np.flatnonzero(self._incorrect_mask).tolist()
        return _make_mismatches(false_negatives, false_positives, self._kb.table.get_row_name)

    def sample_goals(self) -> list[Struct]:
        """Return the goals of evenly spaced labelled rows."""
        row_indices = np.flatnonzero(self._labelled_mask)
        stride = max(1, len(row_indices) // _MAX_SAMPLED_ROWS)
        return [self._make_goal(row_index) for row_index in row_indices[::stride][:_MAX_SAMPLED_ROWS].tolist()]

    def _make_goal(self, row_index: int) -> Struct:
        """Return `target(example, label)`, or `target(example)` for a boolean predicate."""
        name, arity = self._signature
        parse_label = parse_numeral if self._labels.attribute.numeric else parse_constant
        label = parse_label(self._labels.format_cell(row_index) or "")
        return Struct(name, (get_example_term(self._kb, row_index), label)[:arity])

    def _evaluate_clauses(self, clauses: list[Clause]) -> tuple[Mask, Mask]:
        """Return the masks of the labelled rows for which the clauses prove the row's class, and another class."""
        predictions = self._kb.predict(ClauseSet(tuple(clauses)))
        default_index = len(predictions.labels) - 1
        proved_mask = (predictions.rule_indices < default_index) & self._labelled_mask
        correct_mask = predictions.get_correct_mask(self._labels)
        return proved_mask & correct_mask, proved_mask & ~correct_mask

    def _get_class_mask(self, head_class: Term | None) -> Mask:
        """Return the mask of the labelled rows of `head_class`, or of any class if it is None."""
        codes, class_names = self._labels.factorize()
        class_codes = [code for code, name in enumerate(class_names) if head_class in (None, parse_constant(name))]
        return self._labelled_mask & np.isin(codes, class_codes)


def _get_head_class(clause: Clause) -> str | float | None:
    """Return the class in the head of a clause for the target, or None if its body computes the class."""
    value = clause.head.args[1] if len(clause.head.args) == 2 else "true"
    return value if isinstance(value, str | int | float) else None


def collect_example_sources(kb: KnowledgeBase, concepts: Sequence[Signature]) -> list[ExampleSource]:
    """Return the non-empty sources of examples of the goal concepts."""
    sources: list[ExampleSource] = []
    positives = [goal for goal in kb.positives if goal.signature in concepts]
    negatives = [goal for goal in kb.negatives if goal.signature in concepts]
    if positives or negatives:
        sources.append(GoalExamples(kb, positives, negatives))
    target_concept = find_target_concept(kb)
    if target_concept and target_concept in concepts and has_labelled_rows(kb):
        sources.append(RowExamples(kb, target_concept))
    return sources
