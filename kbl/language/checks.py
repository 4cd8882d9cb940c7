"""Semantic checks of the theory against the attributes and the examples."""

from collections.abc import Collection, Iterator, Sequence

lazy import networkx as nx

from kbl.knowledge.base import KnowledgeBase
from kbl.language.statements import OperationalDeclaration
from kbl.model.protocols import SupportsProve, SupportsTarget
from kbl.model.terms import Clause, Signature, format_signature
from kbl.probability.protocols import find_networks
from kbl.support.errors import Position, Problem, suggest_name
lazy from kbl.knowledge.predicates import get_provided_signatures
lazy from kbl.knowledge.value_checks import check_values
lazy from kbl.logic.checks import BUILTINS, check_clauses
lazy from kbl.probability.network import Network
lazy from kbl.tasks.relational_targets import find_misspelt_predicates

_ASSUMED_ARITIES = range(20)  # of a predicate whose definition has a syntax error


def check_knowledge(
    kb: KnowledgeBase, operational: Sequence[OperationalDeclaration], suppressed_names: Collection[str]
) -> list[Problem]:
    """Return the semantic problems of `kb`. The predicates in `suppressed_names` count as defined."""
    learned_theories = [result.clauses for result in kb.results.values() if isinstance(result, SupportsProve)]
    problems = [*_check_payoffs(kb), *_check_attributes(kb)]
    if kb.theory or learned_theories or kb.positives or kb.negatives or operational:
        suppressed = {(name, arity) for name in suppressed_names for arity in _ASSUMED_ARITIES}
        provided = get_provided_signatures(kb) | suppressed | _find_learnable_predicates(kb)
        defined = {*provided, *kb.definitions}
        values = [*(*attribute.values, *attribute.groups) for attribute in kb.attributes.values()]
        problems += check_clauses(kb.theory, provided, values)
        for clauses in learned_theories:
            problems += check_clauses(clauses, defined, values)
        uses = [(goal.signature, goal.position) for goal in (*kb.positives, *kb.negatives)]
        uses += [(declaration.signature, declaration.position) for declaration in operational]
        problems += _check_defined(uses, {*defined, *BUILTINS})
        all_clauses = [*clauses for clauses in (kb.theory, *learned_theories)]
        problems += check_values(kb, [*all_clauses, *map(Clause, (*kb.positives, *kb.negatives))])
        problems += _check_spelling(kb)
    for goal in set(kb.negatives).intersection(kb.positives):
        problems.append(Problem(f"{goal} is both positive and negative", goal.position, severity="warning"))
    return problems


def _find_learnable_predicates(kb: KnowledgeBase) -> set[Signature]:
    """Return the predicates that results define, and those of positive examples whose names have no other use."""
    used_names = {name for name, _ in (*kb.definitions, *get_provided_signatures(kb))}
    learned = {*result.defined_predicates for result in kb.results.values() if isinstance(result, SupportsProve)}
    return learned | {goal.signature for goal in kb.positives if goal.name not in used_names}


def _check_spelling(kb: KnowledgeBase) -> Iterator[Problem]:
    for signature, intended in find_misspelt_predicates(kb).items():
        position = next(goal.position for goal in kb.positives if goal.signature == signature)
        message = f"only positive examples mention {format_signature(signature)}"
        yield Problem(message, position, f"did you mean {format_signature(intended)!r}?", "warning")


def _check_defined(uses: list[tuple[Signature, Position | None]], defined: set[Signature]) -> Iterator[Problem]:
    for signature, position in uses:
        if signature not in defined:
            hint = suggest_name(format_signature(signature), sorted(map(format_signature, defined)))
            yield Problem(f"nothing defines {format_signature(signature)}", position, hint, pending=True)


def _list_complete_networks(kb: KnowledgeBase) -> list[Network]:
    """Return the networks that need no examples."""
    return [network for network in find_networks(kb.results).values() if network.is_complete]


def _check_attributes(kb: KnowledgeBase) -> Iterator[Problem]:
    """Yield a problem for each attribute that leaks the target, has no values, or depends on itself."""
    targets = {
        kb.roles.target,
        *(result.target.name for result in kb.results.values() if isinstance(result, SupportsTarget)),
    }
    for name, attribute in kb.attributes.items():
        if name in kb.leaking_attributes:
            message = f"{name} depends on the target, on labels or on predictions, so learners do not use it"
            yield Problem(message, attribute.position, severity="note")
        elif len(kb.source.head) and name not in kb.source and not kb.is_derived(attribute) and name not in targets:
            hint = suggest_name(name, kb.source.head.columns)
            if hint or not any(name in network.indices for network in _list_complete_networks(kb)):
                yield Problem(f"no column, fact or clause gives {name} a value", attribute.position, hint, "warning")
    formula_nodes = {("attribute", name) for name, attribute in kb.attributes.items() if attribute.formula}
    if formula_nodes and kb.theory:
        for component in nx.strongly_connected_components(kb.dependencies):
            if len(component) > 1 and (cyclic_nodes := formula_nodes & component):
                name = min(cyclic_nodes)[1]
                yield Problem(f"the formula of {name} depends on itself through clauses", kb.attributes[name].position)


def _check_payoffs(kb: KnowledgeBase) -> Iterator[Problem]:
    """Yield a problem for each class that only one of the payoffs table and the target has."""
    if kb.payoffs and kb.target and not kb.target.numeric:
        for label in kb.payoffs.classes:
            if label not in kb.target.codes and not kb.target.open:
                hint = suggest_name(label, kb.target.values)
                yield Problem(f"the payoffs table names {label!r}, which is not a class of {kb.target.name}", hint=hint)
        for label in kb.target.values:
            if label not in kb.payoffs.classes:
                yield Problem(f"the payoffs table has no column for the class {label!r}")
