"""The protocol of probabilistic models. It names `Network`, and so cannot stand in `kbl.model.protocols`."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from kbl.model.protocols import SupportsTarget
from kbl.model.results import Result
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import NotApplicable
lazy from kbl.probability.network import Network


@runtime_checkable
class SupportsInfer(Protocol):
    """A model with an equivalent Bayesian network, which `infer`, `draw`, `posterior/5` and the BIF export use."""

    def to_network(self) -> Network: ...


def is_unsupervised_network(result: object) -> bool:
    """Return whether `result` models all of its variables alike, as a classifier's network does not."""
    return isinstance(result, SupportsInfer) and not isinstance(result, SupportsTarget)


def find_networks(results: Mapping[str, Result]) -> dict[str, Network]:
    return {name: result.to_network() for name, result in results.items() if isinstance(result, SupportsInfer)}


def is_unsupervised(result: Result) -> bool:
    """Return whether `result` is such a network, or was learned without a target."""
    return is_unsupervised_network(result) or bool(result.provenance and result.provenance.is_unsupervised)


def require_network(result: Result) -> Network:
    if not isinstance(result, SupportsInfer):
        hint = f"load a network, or learn one with {format_parameter('result', 'bayesnet')}"
        raise NotApplicable(f"{result.name} is not a Bayesian network", hint=hint)
    return result.to_network()
