"""The predicate `posterior(Network, Variable, State, Evidence, Probability)`."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress

from kbl.logic.relations import Lookup, Relation, Row
from kbl.model.results import Result
from kbl.model.terms import NIL, Struct, Term, format_term, parse_constant, split_list
from kbl.probability.protocols import find_networks, require_network
from kbl.support.errors import KblError, make_unknown_name_error
lazy from kbl.probability.network import Network
lazy from kbl.probability.posteriors import ImpossibleEvidenceError, Posterior
lazy from kbl.probability.variables import Variable

POSTERIOR_SIGNATURE = ("posterior", 5)

_NETWORK, _VARIABLE, _STATE, _EVIDENCE, _PROBABILITY = range(5)
_EVIDENCE_HINT = "give a list such as [wet = true, age = 42], or [] for none"


class PosteriorRelation(Relation):
    """Computes its rows on demand, so the evidence must be bound. Impossible evidence has no row."""

    input_columns = (_EVIDENCE,)

    def __init__(self, results: Mapping[str, Result]) -> None:
        super().__init__(list)
        self._results = results

    def compare_rows(self, left: Row, right: Row) -> int:
        return 0

    def make_lookup(self, key_columns: tuple[int, ...], /) -> Lookup:
        def find_rows(key: Row) -> list[Row]:
            bound = dict(zip(key_columns, key))
            if _EVIDENCE not in bound:
                raise KblError("the evidence of posterior/5 must be bound", hint=_EVIDENCE_HINT)
            return [row for row in self._iter_rows(bound) if all(row[index] == term for index, term in bound.items())]

        return find_rows

    def _iter_rows(self, bound: Mapping[int, Term]) -> Iterator[Row]:
        for name, network in self._select_networks(bound.get(_NETWORK)).items():
            rows = _iter_posteriors(network, bound.get(_VARIABLE), bound[_EVIDENCE])
            yield from ((parse_constant(name), *row) for row in rows)

    def _select_networks(self, name: Term | None) -> dict[str, Network]:
        """Return the network `name` or, without one, each complete network."""
        if name is None:
            return {name: network for name, network in find_networks(self._results).items() if network.is_complete}
        if str(name) not in self._results:
            raise make_unknown_name_error("network", str(name), find_networks(self._results))
        return {str(name): require_network(self._results[str(name)])}


def _iter_posteriors(network: Network, query: Term | None, evidence_list: Term) -> Iterator[Row]:
    evidence: dict[int, int] = {}
    for name, value in _parse_pairs(evidence_list):
        index = network.get_index(str(name))
        code = _find_state(network.variables[index], value)
        if evidence.setdefault(index, code) != code:
            return
    for index in range(len(network.variables)) if query is None else [network.get_index(str(query))]:
        variable = network.variables[index]
        try:
            posterior = Posterior(network, index, evidence)
        except ImpossibleEvidenceError:
            return
        yield from (
            (parse_constant(variable.name), parse_constant(state), evidence_list, probability)
            for state, probability in posterior.items()
        )


def _parse_pairs(evidence_list: Term) -> Iterator[tuple[Term, ...]]:
    items, tail = split_list(evidence_list)
    for item in items:
        if not (isinstance(item, Struct) and item.signature == ("=", 2)):
            raise KblError(f"{format_term(item)} is not a piece of evidence", hint=_EVIDENCE_HINT)
        yield item.args
    if tail != NIL:
        raise KblError(f"the evidence of posterior/5 must be a list, got {format_term(tail)}", hint=_EVIDENCE_HINT)


def _find_state(variable: Variable, value: Term) -> int:
    """Return the code of the state that `value` names or, if it is a number or a time, that contains it."""
    text = value if isinstance(value, str) else format_term(value)
    if text in variable.codes:
        return variable.codes[text]
    if variable.attribute.numeric:
        with suppress(ValueError):
            if math.isfinite(number := variable.attribute.parse_value(text)):
                return bisect_left(variable.cuts, number)
    raise variable.make_state_error(text)
