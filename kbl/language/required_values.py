"""The values of open domains that a saved or exported model needs. The others are training data, and are omitted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from kbl.model.attributes import Attribute
from kbl.model.fact_files import FactFile
from kbl.model.numeric_rules import iter_formula_selectors
from kbl.model.protocols import SupportsSelectors, SupportsTarget
from kbl.model.results import Result
from kbl.model.rules import include_operands
from kbl.model.selectors import Among, Selector
from kbl.model.terms import Struct, Term, Var, iter_subterms, parse_constant
from kbl.readers.type_inference.value_matching import get_confusion_key, is_boolean_pair


@runtime_checkable
class _SupportsSymbolicSelectors(Protocol):
    """A model that can list its selectors on symbolic attributes without building the numeric ones."""

    def iter_symbolic_selectors(self) -> Iterator[Selector]: ...


class RequiredValues:
    """The values that `results`, with their dependencies attached, and `other_selectors` name.

    The domain of a result's target or of `target_name` is kept whole.
    """

    def __init__(
        self, results: Sequence[Result], other_selectors: Iterable[Selector] = (), target_name: str | None = None
    ) -> None:
        self._whole_domain_names = {target_name, *(attribute.name for attribute in _iter_whole_domains(results))}
        self._constants = set(_iter_constants(results))
        self._tested_values: dict[str, set[str]] = defaultdict(set)
        for selector in _iter_selectors(results, list(other_selectors)):
            if isinstance(selector, Among):
                self._tested_values[selector.attribute.name] |= selector.values

    def trim_domain(self, attribute: Attribute) -> Attribute:
        """Return `attribute` with only the required values, if its domain is open."""
        if not attribute.open or attribute.name in self._whole_domain_names or is_boolean_pair(attribute.values):
            return attribute
        tested_values = self._tested_values[attribute.name]
        named_values = (
            value for value in attribute.values if value in tested_values or parse_constant(value) in self._constants
        )
        # An omitted value with the same normalised spelling would be read as the named one.
        spellings = set(map(get_confusion_key, named_values))
        return replace(
            attribute, values=tuple(value for value in attribute.values if get_confusion_key(value) in spellings)
        )


def _iter_whole_domains(results: Sequence[Result]) -> Iterator[Attribute]:
    """Yield the targets, and the inputs of each model that may refer to values in other ways than by selectors."""
    for result in results:
        if isinstance(result, SupportsTarget):
            yield result.target
            if not isinstance(result, SupportsSelectors):
                yield from result.tested_attributes


def _iter_constants(results: Sequence[Result]) -> Iterator[Term]:
    """Yield the constants of the clauses that are written with `results`."""
    for result in results:
        for entry in (*result.clauses, *result.theory):
            if not isinstance(entry, FactFile):
                yield from (
                    term for term in iter_subterms(entry.head, *entry.body) if not isinstance(term, Struct | Var)
                )


def _iter_selectors(results: Sequence[Result], other_selectors: list[Selector]) -> Iterator[Selector]:
    """Yield `other_selectors`, those of `results`, and those in the formulas that any of them needs."""
    yield from other_selectors
    attributes = include_operands(selector.attribute for selector in other_selectors)
    for result in results:
        attributes += result.attributes
        if isinstance(result, _SupportsSymbolicSelectors):
            yield from result.iter_symbolic_selectors()
        elif isinstance(result, SupportsSelectors):
            yield from result.iter_selectors()
    for attribute in attributes:
        if attribute.formula:
            yield from iter_formula_selectors(attribute.formula)
