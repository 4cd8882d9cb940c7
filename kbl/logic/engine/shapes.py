"""Shapes: the non-ground structure of calls and answers, factored out of their rows.

Rows hold only ground terms. The rest of a call or an answer is stored once, as a `TermShape`, for all rows that
share it. Unification therefore happens during planning, and execution only joins tuples.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kbl.logic.relations import Row
from kbl.logic.unification import canonicalize_variables, rewrite_term, substitute
from kbl.model.terms import ANONYMOUS_PREFIX, Struct, Term, Var, is_ground

GROUND_PLACEHOLDER = 0  # stands for any ground term where only the shape matters


@dataclass(frozen=True, eq=False)
class TermShape:
    """A template of terms in which `slots` stand for the values of a row. Its other variables are unbound."""

    terms: tuple[Term, ...]
    slots: tuple[Var, ...]

    @property
    def is_ground(self) -> bool:
        """Whether every term is a slot, so that a row is its own instance."""
        return self.terms == self.slots

    def instantiate(self, row: Row) -> tuple[Term, ...]:
        """Return the terms with the row's values in the slots, and the other variables numbered canonically."""
        return canonicalize_variables(substitute(pack_terms(self.terms), dict(zip(self.slots, row)))).args


class Abstraction(NamedTuple):
    """Terms split into a shape and the values of its slots."""

    shape: TermShape
    slot_terms: list[Term]  # the maximal subterms whose variables are all bound
    free_variables: dict[Var, Var]  # each unbound variable, with its counterpart in the shape


def pack_terms(terms: Sequence[Term]) -> Struct:
    """Return a nameless structure with these arguments, so that they can be processed as one term."""
    return Struct("", tuple(terms))


def get_nonground_subterms(*terms: Term) -> list[Struct | Var]:
    """Return the subterms that contain a variable, in breadth-first order."""
    subterms = [term for term in terms if isinstance(term, Struct | Var) and not is_ground(term)]
    for subterm in subterms:  # the list is also the queue
        if isinstance(subterm, Struct):
            subterms += (arg for arg in subterm.args if isinstance(arg, Struct | Var) and not is_ground(arg))
    return subterms


def abstract_terms(terms: Sequence[Term], bound: Container[Var] = ()) -> Abstraction:
    """Replace each maximal subterm that is ground, or whose variables are all in `bound`, by a slot."""
    unbound_subterms: set[Term] = set()
    for subterm in reversed(get_nonground_subterms(*terms)):  # arguments come before their parents
        if isinstance(subterm, Var):
            if subterm not in bound:
                unbound_subterms.add(subterm)
        elif not unbound_subterms.isdisjoint(subterm.args):
            unbound_subterms.add(subterm)

    slots: list[Var] = []
    slot_terms: list[Term] = []
    free_variables: dict[Var, Var] = {}

    def get_replacement(term: Term) -> Term | None:
        if term not in unbound_subterms:
            slot_terms.append(term)
            slots.append(Var(f"${len(slot_terms)}"))
            return slots[-1]
        if isinstance(term, Var):
            return free_variables.setdefault(term, Var(f"{ANONYMOUS_PREFIX}?{len(free_variables)}"))
        return None

    template = tuple(rewrite_term(term, get_replacement) for term in terms)
    return Abstraction(TermShape(template, tuple(slots)), slot_terms, free_variables)


def make_ground_shape(term_count: int) -> TermShape:
    """Return the shape of `term_count` ground terms."""
    return abstract_terms([GROUND_PLACEHOLDER] * term_count).shape
