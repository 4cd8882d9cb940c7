"""The language bias that other systems take from mode declarations, inferred from the values of the arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kbl.learners.column_types import infer_column_types
from kbl.learners.ilp.relations import Relation
from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes, ConstantPool, get_kind_masks, to_magnitudes
from kbl.logic.columnar.keys import Columns, find_distinct_codes
from kbl.model.attributes import Kind
from kbl.model.terms import Signature, Struct, Term, format_atom

type Argument = tuple[Signature, int]  # a predicate and an index

_SMALL_DOMAIN_SIZE = 16  # a type of this size is categorical as soon as its values repeat
_MAX_CATEGORY_COUNT = 100
_MIN_REPEAT_COUNT = 8  # on average, of the values of an argument that is categorical although its type is not


@dataclass(frozen=True)
class Bias:
    types: Mapping[Argument, str]  # a variable joins only arguments of one type
    domains: Mapping[str, Codes]  # the distinct known values of each type
    constant_arguments: frozenset[Argument]  # those that a clause may set to a constant
    ordered_arguments: frozenset[Argument]  # those that a clause may compare with a threshold, or with each other
    time_arguments: frozenset[Argument] = frozenset()  # those that get no threshold, which new cases would all exceed

    def get_types(self, signature: Signature) -> list[str]:
        return [self.types[signature, index] for index in range(signature[1])]

    def format_modes(self, signature: Signature) -> str:
        """Return a predicate with its types, marked `#` if constants are offered and `<` if thresholds are."""
        modes = [
            type_name
            + ("#" if (signature, index) in self.constant_arguments else "")
            + ("<" if (signature, index) in self.ordered_arguments else "")
            for index, type_name in enumerate(self.get_types(signature))
        ]
        return f"{format_atom(signature[0])}({', '.join(modes)})"


def infer_bias(
    target: Signature,
    examples: Columns,
    positive_count: int,
    relations: Mapping[Signature, Relation],
    declared_types: Mapping[Argument, str],
    pool: ConstantPool,
) -> Bias:
    tables = {target: examples} | {signature: relation.columns for signature, relation in relations.items()}
    computed = {signature for signature, relation in relations.items() if relation.input_indices}
    columns = {(signature, index): codes for signature, table in tables.items() for index, codes in enumerate(table)}
    values = {argument: find_distinct_codes(codes[codes != UNKNOWN_CODE]) for argument, codes in columns.items()}
    types = _assign_types(values, declared_types, pool)
    arguments_by_type: dict[str, list[Argument]] = {}
    for argument, type_name in types.items():
        arguments_by_type.setdefault(type_name, []).append(argument)
    domains = {
        type_name: find_distinct_codes(np.concatenate([values[argument] for argument in arguments]))
        for type_name, arguments in arguments_by_type.items()
    }
    bias = Bias(types, domains, frozenset(), frozenset())

    # An argument may hold a few values of a large type, as a score of 0 or 100 does.
    constant_arguments = [
        argument
        for argument, codes in columns.items()
        if len(values[argument]) <= min(_SMALL_DOMAIN_SIZE, len(codes) / _MIN_REPEAT_COUNT)
        and (argument[0] != target or positive_count >= _MIN_REPEAT_COUNT * 2)
    ]
    ordered_arguments = []
    for type_name, arguments in arguments_by_type.items():
        value_count = len(domains[type_name])
        names_examples = type_name in bias.get_types(target) and positive_count < 2 * value_count
        if _is_categorical(value_count, max(len(columns[argument]) for argument in arguments)) and not names_examples:
            constant_arguments += arguments
        is_computed = any(signature in computed for signature, _ in arguments)
        if _is_ordered(domains[type_name]) and (is_computed or not _is_identifier(bias, target, arguments)):
            ordered_arguments += arguments
    return replace(
        bias, constant_arguments=frozenset(constant_arguments), ordered_arguments=frozenset(ordered_arguments)
    )


def _assign_types(
    values: Mapping[Argument, Codes], declared_types: Mapping[Argument, str], pool: ConstantPool
) -> dict[Argument, str]:
    """Return the type of each argument: as declared, or that of the most similar declared one, or a numbered one."""
    terms = {argument: _add_functors(set(pool.decode(codes))) for argument, codes in values.items()}
    numbers = infer_column_types(terms)

    def get_type(argument: Argument) -> str:
        if argument in declared_types:
            return declared_types[argument]
        related = [other for other in declared_types if numbers.get(other) == numbers[argument]]
        if not related:
            return f"type{numbers[argument] + 1}"
        return declared_types[
            max(related, key=lambda other: len(terms[other] & terms[argument]) / len(terms[other] | terms[argument]))
        ]

    return {argument: get_type(argument) for argument in values}


def _add_functors(terms: set[Term]) -> set[Term]:
    """Return `terms` and a term for each of their functors, so that two columns of different lists share a type."""
    return terms | {Struct("/", term.signature) for term in terms if isinstance(term, Struct)}


def _is_categorical(value_count: int, row_count: int) -> bool:
    """Return whether few values repeat often in `row_count` rows. The more there are, the more each must repeat."""
    if value_count <= _SMALL_DOMAIN_SIZE:
        return row_count >= 2 * value_count
    return value_count <= _MAX_CATEGORY_COUNT and 2 * row_count >= value_count**2


def _is_ordered(domain: Codes) -> bool:
    kinds = get_kind_masks(domain)
    return len(kinds) == 1 and Kind.NOMINAL not in kinds and len(domain) > 2


def _is_identifier(bias: Bias, target: Signature, arguments: list[Argument]) -> bool:
    """Return whether a type's integers name things. Their order may then leak labels, and says nothing of new cases.

    They do if they are the subject, that is, the first argument, of facts that describe them by values of another
    type or that are too many to be a scale, or the subject of the examples and described by such facts elsewhere.
    """
    domain = bias.domains[bias.types[arguments[0]]]
    if not np.array_equal(to_magnitudes(domain), domain):  # only an integer is its own code
        return False
    is_example_subject = (target, 0) in arguments
    signatures = [
        signature for signature, index in arguments if signature != target and (index == 0 or is_example_subject)
    ]
    return any(len(set(bias.get_types(signature))) > 1 or len(domain) > _SMALL_DOMAIN_SIZE for signature in signatures)
