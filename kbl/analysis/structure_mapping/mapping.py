"""The mapping between two cases, and the candidate inferences that it suggests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

from kbl.analysis.structure_mapping.hypotheses import (
    CONJUNCTION,
    find_hypotheses,
    is_item,
    is_list,
    list_arguments,
    map_arguments,
    normalise_conjunctions,
)
from kbl.model.literals import format_word
from kbl.model.situations import Situation
from kbl.model.terms import Struct, Term, format_term, iter_subterms, to_goals
from kbl.model.text_format import format_percent, join_paragraphs
from kbl.support.text_layout import align_columns
lazy from kbl.analysis.structure_mapping.search import select_hypotheses

# These assert their arguments, unlike `not`, `implies` or `prevents`.
_FACTIVE_NAMES = frozenset({CONJUNCTION, "cause", "causes", "because"})


@dataclass(frozen=True)
class CandidateInference:
    text: str
    source: str  # the base fact that is carried over
    based_on: tuple[str, ...]  # the relations of the target that it contains
    support: float  # the fraction of the symbols of `source` that those account for


@dataclass(frozen=True, repr=False)
class StructureMapping:
    base: str
    target: str
    mapping: dict[str, str]  # of entities
    correspondences: dict[str, str]  # of functions and relations
    inferences: tuple[CandidateInference, ...]
    score: int  # the number of symbols in all matched relations, in which a nested one counts at each level
    is_optimal: bool

    @property
    def candidate_inferences(self) -> list[str]:
        return [inference.text for inference in self.inferences]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"candidate_inferences": self.candidate_inferences}

    def __repr__(self) -> str:
        title = f"{format_word(self.base)} onto {format_word(self.target)}"
        if not self.mapping:
            return f"{title}: no relation corresponds"
        paragraphs = [[f"{title}: score {self.score:,}"]]
        if not self.is_optimal:
            paragraphs[0].append("The cases are too large for an exact search, so this mapping may not be the best.")
        for heading, pairs in (("Entities", self.mapping), ("Functions and relations", self.correspondences)):
            paragraphs.append([heading, *align_columns(["", base, "->", target] for base, target in pairs.items())])
        lines = [*_format_inference(inference) for inference in self.inferences]
        return join_paragraphs([*paragraphs, ["Candidate inferences", *(lines or ["  none"])]])


def _format_inference(inference: CandidateInference) -> list[str]:
    return [
        f"  {inference.text}",
        f"    support {format_percent(inference.support)}, from {', '.join(inference.based_on)}",
    ]


def map_situations(base: Situation, target: Situation) -> StructureMapping:
    base_facts, target_facts = (to_goals(*map(normalise_conjunctions, case.facts)) for case in (base, target))
    hypotheses, is_optimal = select_hypotheses(find_hypotheses(base_facts, target_facts))
    counterparts: dict[Term, Term] = {hypothesis.base: hypothesis.target for hypothesis in hypotheses}
    score = sum(relation.size for relation in counterparts if isinstance(relation, Struct))
    counterparts |= {*hypothesis.item_pairs for hypothesis in hypotheses}
    matched_terms = [term for term in dict.fromkeys(iter_subterms(*base_facts)) if term in counterparts]
    projector = _Projector(counterparts, target_facts)
    inferences = {
        inference.text: inference for fact in reversed(base_facts) for inference in projector.iter_inferences(fact)
    }
    return StructureMapping(
        base.name,
        target.name,
        mapping={str(term): str(counterparts[term]) for term in matched_terms if not isinstance(term, Struct)},
        correspondences={
            format_term(term): format_term(counterparts[term]) for term in matched_terms if isinstance(term, Struct)
        },
        inferences=tuple(sorted(inferences.values(), key=lambda inference: -inference.support)),
        score=score,
        is_optimal=is_optimal,
    )


def _iter_asserted_relations(term: Term) -> Iterator[Struct]:
    if isinstance(term, Struct) and not is_item(term) and not is_list(term):
        yield term
        if term.name in _FACTIVE_NAMES:
            for argument in reversed(term.args):
                yield from _iter_asserted_relations(argument)


class _Projector:
    """Carries base terms over to the target. An entity without a counterpart gets a new name."""

    def __init__(self, counterparts: Mapping[Term, Term], target_facts: Sequence[Struct]) -> None:
        self._counterparts = counterparts
        self._target_terms = set(iter_subterms(*target_facts))
        self._new_names: dict[Term, Term] = {}

    def iter_inferences(self, fact: Struct) -> Iterator[CandidateInference]:
        """Yield an unmatched `fact` that contains a matched relation, and then the new relations that it asserts."""
        if fact in self._counterparts or not (matched := self._find_matched_relations(fact)):
            return
        based_on = tuple(dict.fromkeys(format_term(self._counterparts[relation]) for relation in matched))
        support = sum(relation.size for relation in matched) / fact.size
        for relation in _iter_asserted_relations(fact):
            projected = normalise_conjunctions(self._project(relation))
            if relation.name != CONJUNCTION and projected not in self._target_terms:
                yield CandidateInference(format_term(projected), format_term(fact), based_on, support)

    def _find_matched_relations(self, term: Term) -> list[Struct]:
        """Return the outermost relations in `term` that have a counterpart."""
        if not isinstance(term, Struct) or is_item(term):
            return []
        return (
            [term]
            if term in self._counterparts
            else [*self._find_matched_relations(argument) for argument in list_arguments(term)]
        )

    def _project(self, term: Term) -> Term:
        if term in self._counterparts:
            return self._counterparts[term]
        if isinstance(term, Struct):
            return map_arguments(self._project, term)
        if isinstance(term, str) and term not in self._new_names:
            names = (f"new_{term}" if number == 1 else f"new_{term}_{number}" for number in count(1))
            self._new_names[term] = next(name for name in names if name not in self._target_terms)
        return self._new_names.get(term, term)
