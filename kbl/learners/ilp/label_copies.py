"""Telling a copy of the labels under another name from a correct definition in one literal."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from kbl.learners.ilp.examples import encode_examples, select_examples
from kbl.learners.ilp.problem import InductionProblem
from kbl.learners.ilp.relations import Relation, concatenate_rows, take_rows
from kbl.learners.kernels.class_statistics import compute_weighted_entropy
from kbl.learners.relations.label_columns import MIN_EVIDENCE_BITS, have_same_stem, is_label_name
from kbl.logic.columnar.joins import semi_join
from kbl.logic.columnar.keys import Columns, find_distinct_codes
from kbl.model.columns import Mask
from kbl.model.terms import Signature, Struct
from kbl.readers.type_inference.column_names import split_words

_MAX_MISMATCH_FRACTION = 0.1  # of the smaller class, since a copy may be slightly out of date
_MIN_ALTERNATIVE_COUNT = 2  # `approved` has only `rejected`, but `red` has `green` and `blue`


def find_label_copies(
    problem: InductionProblem, signatures: Sequence[Signature], held_out_goals: Collection[Struct]
) -> Iterator[tuple[Signature, bool]]:
    """Yield those of `signatures` whose facts list the positive examples, each with whether it lists them exactly.

    Such a predicate is no copy if it also describes things that are not examples, or is one of several alternatives.
    A name such as `outcome`, or one that contains the target's, outweighs both, and may list the negatives instead.
    """
    class_counts = np.array([problem.positive_count, problem.negative_count])
    if compute_weighted_entropy(class_counts) < MIN_EVIDENCE_BITS:
        return
    held_out = select_examples(list(held_out_goals), problem.target)
    known_goals = concatenate_rows([problem.examples, encode_examples(held_out, problem.target, problem.pool)])
    relations = [problem.relations[signature] for signature in signatures if signature[1] >= problem.target[1]]
    for relation in relations:
        has_label_name = _has_label_name(problem, relation)
        masks = _iter_selections(problem, relation, includes_complement=has_label_name)
        mismatch_count = min(np.count_nonzero(mask != problem.positive_mask) for mask in masks)
        if mismatch_count > _MAX_MISMATCH_FRACTION * class_counts.min():
            continue
        is_about_examples = semi_join(_get_goals(problem, relation), known_goals).all()
        if has_label_name or (is_about_examples and not _is_alternative(problem, relation, relations)):
            yield relation.signature, bool(mismatch_count == 0)


def _get_goals(problem: InductionProblem, relation: Relation) -> Columns:
    return relation.columns[: problem.target[1]]


def _mark_examples(problem: InductionProblem, relation: Relation) -> Mask:
    return semi_join(problem.examples, _get_goals(problem, relation))


def _iter_selections(problem: InductionProblem, relation: Relation, includes_complement: bool) -> Iterator[Mask]:
    """Yield the examples that have a fact, and those with each value of a further argument that has only two."""
    yield _mark_examples(problem, relation)
    if includes_complement:
        yield ~_mark_examples(problem, relation)
    goals = _get_goals(problem, relation)
    for codes in relation.columns[problem.target[1] :]:
        if len(values := find_distinct_codes(codes)) == 2:
            yield from (semi_join(problem.examples, take_rows(goals, codes == value)) for value in values)


def _has_label_name(problem: InductionProblem, relation: Relation) -> bool:
    name, target_name = relation.signature[0], problem.target[0]
    return is_label_name(name) or any(have_same_stem(part, target_name) for part in (name, *split_words(name)))


def _is_alternative(problem: InductionProblem, relation: Relation, relations: Sequence[Relation]) -> bool:
    """Return whether `relation` and several others of its arity divide the examples among them, as colours do."""
    mask = _mark_examples(problem, relation)
    others = [_mark_examples(problem, other) for other in relations if other.signature[1] == relation.signature[1]]
    alternatives = [other for other in others if other.any() and not (other & mask).any()]
    return len(alternatives) >= _MIN_ALTERNATIVE_COUNT and bool((sum(alternatives) + mask == 1).all())
