"""Match hypotheses: the pairs of relations that could correspond, each with the pairs of items that it requires.

An item is an entity, or a unary function of an item, such as `mass(sun)`. Items may correspond to different ones,
and a relation only to one of the same name whose arguments correspond. So a one-to-one mapping of items determines
which relations correspond. A list is neither: it corresponds, element by element, only as a relation's argument.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, product

from kbl.model.terms import NIL, Signature, Struct, Term, iter_subterms, make_list, split_list
from kbl.support.diagnostics import report_progress
from kbl.support.errors import LimitError

MAX_HYPOTHESIS_COUNT = 250_000  # 500 facts on each side, if all have one name

CONJUNCTION = "and"  # its arguments correspond in any order
_MAX_PERMUTED_ARITY = 4

# A hypothesis weighs its symbols. The two smaller weights only break ties.
_SYMBOL_WEIGHT = 100
_EMBEDDED_WEIGHT = 10  # for a base relation within another, which can carry an inference
_SAME_FUNCTION_WEIGHT = 1

type ItemPair = tuple[Term, Term]  # of the base and of the target


@dataclass(frozen=True, slots=True)
class Hypothesis:
    base: Struct
    target: Struct
    item_pairs: frozenset[ItemPair]
    weight: int


def is_item(term: Term) -> bool:
    while isinstance(term, Struct) and len(term.args) == 1:
        term = term.args[0]
    return not isinstance(term, Struct)


def is_list(term: Term) -> bool:
    return split_list(term)[1] == NIL


def list_arguments(term: Struct) -> Sequence[Term]:
    """Return the elements of a list, or the arguments of any other `term`."""
    return split_list(term)[0] if is_list(term) else term.args


def map_arguments(function: Callable[[Term], Term], term: Struct) -> Term:
    arguments = tuple(map(function, list_arguments(term)))
    return make_list(arguments) if is_list(term) else Struct(term.name, arguments)


def iter_relations(term: Term) -> Iterator[Struct]:
    """Yield the relations in `term`, each after those in its arguments. A unary attribute is not one."""
    if isinstance(term, Struct) and not is_item(term):
        for argument in list_arguments(term):
            yield from iter_relations(argument)
        if not is_list(term):
            yield term


def normalise_conjunctions(term: Term) -> Term:
    """Return `term` with the arguments of each conjunction sorted, so that equal conjunctions are equal terms."""
    if not isinstance(term, Struct):
        return term
    if term.name == CONJUNCTION:
        return Struct(CONJUNCTION, tuple(sorted(map(normalise_conjunctions, term.args), key=str)))
    return map_arguments(normalise_conjunctions, term)


def find_hypotheses(base_facts: Sequence[Struct], target_facts: Sequence[Struct]) -> list[Hypothesis]:
    """Return a hypothesis for each way in which a relation of the base can correspond to one of the target."""
    base_relations = dict.fromkeys(*iter_relations(fact) for fact in base_facts)
    embedded_relations = {*relation.args for relation in base_relations}
    nested_terms = set(iter_subterms(*embedded_relations))  # also the elements of lists
    target_relations: dict[Signature, list[Struct]] = defaultdict(list)
    for relation in dict.fromkeys(*iter_relations(fact) for fact in target_facts):
        target_relations[relation.signature].append(relation)
    _check_count(sum(len(target_relations[relation.signature]) for relation in base_relations))

    requirements: dict[tuple[Term, Term], list[frozenset[ItemPair]]] = {}  # the alternatives, for each pair of terms

    def get_requirements(base: Term, target: Term) -> list[frozenset[ItemPair]]:
        if (base, target) not in requirements:
            are_lists = is_list(base) and is_list(target)
            requirements[base, target] = (
                pair_arguments(split_list(base)[0], [split_list(target)[0]]) if are_lists else _pair_items(base, target)
            )
        return requirements[base, target]

    def pair_arguments(base: Sequence[Term], target_orders: Iterable[Sequence[Term]]) -> list[frozenset[ItemPair]]:
        alternatives = []
        for target in target_orders:
            if len(target) == len(base):
                choices = list(map(get_requirements, base, target))
                _check_count(math.prod(map(len, choices)))
                alternatives += [frozenset[ItemPair]().union(*parts) for parts in product(*choices)]
        return list(filter(_is_one_to_one, dict.fromkeys(alternatives)))

    hypotheses = []
    for index, base in enumerate(base_relations):
        report_progress("pairing relations", index, len(base_relations))
        weight = _SYMBOL_WEIGHT * base.size + _EMBEDDED_WEIGHT * (base in embedded_relations)
        is_permuted = base.name == CONJUNCTION and len(base.args) <= _MAX_PERMUTED_ARITY
        is_flat = not is_permuted and _has_only_entities(base)
        is_nested = base in nested_terms
        for target in target_relations[base.signature]:
            if is_flat and _has_only_entities(target):
                alternatives = list(filter(_is_one_to_one, [frozenset(zip(base.args, target.args))]))
            else:
                alternatives = pair_arguments(base.args, permutations(target.args) if is_permuted else [target.args])
            if is_nested:
                requirements[base, target] = alternatives
            for pairs in alternatives:
                hypotheses.append(
                    Hypothesis(base, target, pairs, weight + _SAME_FUNCTION_WEIGHT * _count_same_functions(pairs))
                )
            _check_count(len(hypotheses))
    return hypotheses


def _has_only_entities(relation: Struct) -> bool:
    return Struct not in map(type, relation.args)


def _pair_items(base: Term, target: Term) -> list[frozenset[ItemPair]]:
    """Return the one way in which two items correspond, or none if they are not items of the same depth."""
    pairs = [(base, target)]
    while isinstance(base, Struct) and isinstance(target, Struct) and len(base.args) == len(target.args) == 1:
        base, target = base.args[0], target.args[0]
        pairs.append((base, target))
    return [] if isinstance(base, Struct) or isinstance(target, Struct) else [frozenset(pairs)]


def _is_one_to_one(pairs: frozenset[ItemPair]) -> bool:
    return len(dict(pairs)) == len(pairs) == len({target for _, target in pairs})


def _count_same_functions(pairs: frozenset[ItemPair]) -> int:
    return sum(
        isinstance(base, Struct) and isinstance(target, Struct) and base.name == target.name for base, target in pairs
    )


def _check_count(count: int) -> None:
    if count > MAX_HYPOTHESIS_COUNT:
        message = f"more than {MAX_HYPOTHESIS_COUNT:,} pairs of relations could correspond, which is the limit"
        raise LimitError(message, hint="map smaller cases")
