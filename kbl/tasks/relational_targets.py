"""What the learners of clauses share: choosing the predicates to learn, and naming examples in notes."""

from collections import Counter
from collections.abc import Collection, Sequence

from kbl.knowledge.base import KnowledgeBase
from kbl.model.terms import Signature, format_signature
from kbl.support.errors import make_unknown_name_error
lazy from kbl.knowledge.learned_clauses import is_defined_by_rules

MAX_LISTED_EXAMPLES = 10  # in a note; a trace lists them all
_MIN_EXAMPLE_RATIO = 3  # of the examples of the intended predicate to those of its misspelling


def list_target_predicates(kb: KnowledgeBase) -> list[Signature]:
    """Return the predicates of the positive examples, without the misspellings of one another."""
    signatures = dict.fromkeys(goal.signature for goal in kb.positives)
    intended = find_misspelt_predicates(kb)
    return [signature for signature in signatures if intended.get(signature) not in signatures]


def find_signatures(
    name: str, signatures: Collection[Signature], category: str = "background predicate"
) -> list[Signature]:
    """Return those of `signatures` that `name` or `name/arity` denotes. Raise `KblError` if there is none."""
    matches = [signature for signature in signatures if name in (signature[0], format_signature(signature))]
    if not matches:
        known_names = [format_signature(signature) if "/" in name else signature[0] for signature in signatures]
        raise make_unknown_name_error(category, name, known_names)
    return matches


def format_examples(names: Sequence[str], total_count: int) -> str:
    """Return the `names` of the first examples in a note, and how many of `total_count` are omitted."""
    omitted_count = total_count - len(names)
    return ", ".join(names) + (f" and {omitted_count:,} more" if omitted_count else "")


def find_misspelt_predicates(kb: KnowledgeBase) -> dict[Signature, Signature]:
    """Return the intended predicate for each that only positive examples mention, and that is one edit away from it.

    The intended one has many more examples, or is defined by rules.
    """
    example_counts = Counter(goal.signature for goal in (*kb.positives, *kb.negatives))
    suspects = example_counts.keys() - {goal.signature for goal in kb.negatives} - kb.definitions.keys()
    return {
        suspect: other
        for suspect in sorted(suspects)
        for other in (*kb.definitions, *example_counts)
        if _is_one_edit_apart(suspect, other)
        and (example_counts[other] >= _MIN_EXAMPLE_RATIO * example_counts[suspect] or is_defined_by_rules(kb, other))
    }


def _is_one_edit_apart(left: Signature, right: Signature) -> bool:
    """Return whether only the arity differs, or one letter, or the order of two adjacent letters."""
    if left[1] != right[1]:
        return left[0] == right[0]
    left_deletions, right_deletions = _list_deletions(left[0]), _list_deletions(right[0])
    if len(left[0]) != len(right[0]):
        return left[0] in right_deletions.values() or right[0] in left_deletions.values()
    return left != right and any(
        name == right_deletions.get(index + offset) for index, name in left_deletions.items() for offset in (0, 1)
    )


def _list_deletions(name: str) -> dict[int, str]:
    """Return `name` without each letter in turn, by its index. Names that differ in a digit form a series."""
    return {index: name[:index] + name[index + 1 :] for index, letter in enumerate(name) if not letter.isdigit()}
