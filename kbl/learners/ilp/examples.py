"""The examples of the predicate to learn, the negatives that a closed world adds, and samples of both."""

import math
from collections.abc import Sequence

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.ilp.relations import concatenate_rows, take_rows
from kbl.logic.columnar.constants import Codes, ConstantPool
from kbl.logic.columnar.joins import semi_join
from kbl.logic.columnar.keys import Columns, find_distinct_rows
from kbl.model.columns import Mask
from kbl.model.fact_tables import FactTable
from kbl.model.terms import Signature, Struct
from kbl.support.errors import NotApplicable
from kbl.tasks.relational_targets import find_signatures, list_target_predicates

_MAX_ASSUMED_COUNT = 3000
_MAX_SAMPLE_SIZE = 1000  # of each class
_MAX_SAMPLED_ERRORS = 100


def select_targets(kb: KnowledgeBase, goal_name: str | None) -> list[Signature]:
    """Return the predicates of the positive examples, or those that `goal_name`, as `name` or `name/arity`, selects."""
    signatures = list(dict.fromkeys(goal.signature for goal in kb.positives if goal.args))
    if not signatures:
        hint = "write one like this: positive uncle(tom, ann)."
        raise NotApplicable("there is no positive example of a predicate with arguments", hint=hint)
    if goal_name is None:
        return [signature for signature in list_target_predicates(kb) if signature in signatures]
    return find_signatures(goal_name, signatures, "predicate with positive examples")


def select_examples(goals: Sequence[Struct], target: Signature) -> list[Struct]:
    """Return the distinct examples of `target` among `goals`."""
    return list(dict.fromkeys(goal for goal in goals if goal.signature == target))


def encode_examples(examples: Sequence[Struct], target: Signature, pool: ConstantPool) -> list[Codes]:
    return pool.encode_table(FactTable.from_rows([example.args for example in examples], target[1]))


def assume_negatives(examples: Columns, domains: Sequence[Codes], seed: int) -> list[Codes]:
    """Return the tuples of values from `domains` that are not among `examples`, or a sample if they are many.

    Half of a sample differs from an example in one argument, because random tuples are too easy to reject.
    """
    if math.prod(map(len, domains)) <= _MAX_ASSUMED_COUNT:
        tuples = [codes.ravel() for codes in np.meshgrid(*domains, indexing="ij")]
    else:
        random = np.random.default_rng(seed)
        count = _MAX_ASSUMED_COUNT // 2
        originals = take_rows(examples, random.integers(len(examples[0]), size=count))
        changed_indices = random.integers(len(domains), size=count)
        near_misses = [
            np.where(changed_indices == index, random.choice(domain, count), originals[index])
            for index, domain in enumerate(domains)
        ]
        tuples = find_distinct_rows(
            concatenate_rows([near_misses, [random.choice(domain, count) for domain in domains]])
        )
    return take_rows(tuples, ~semi_join(tuples, examples))


def sample_examples(positive_mask: Mask, error_mask: Mask, seed: int) -> Mask:
    """Return the mask of the examples on which clauses are sought. Clauses are then judged on all examples.

    Each class gives a random sample, and some of its examples in `error_mask`, which may be too rare to be drawn.
    """
    order = np.random.default_rng(seed).permutation(len(positive_mask))
    sample_mask = np.zeros(len(positive_mask), bool)
    for class_mask in (positive_mask, ~positive_mask):
        sample_mask[order[class_mask[order]][:_MAX_SAMPLE_SIZE]] = True
        sample_mask[order[(class_mask & error_mask)[order]][:_MAX_SAMPLED_ERRORS]] = True
    return sample_mask
