"""The picture of a Bayesian network, with the posterior of each variable."""

from kbl.model.literals import format_word
from kbl.output.pictures.diagram import ORANGE, Diagram, NodeStyle
from kbl.probability.network import Network
from kbl.probability.posteriors import Evidence, Posterior, format_evidence
from kbl.support.diagnostics import report_progress
from kbl.support.errors import LimitError

_MAX_STATE_COUNT = 8  # a variable with more shows its most probable ones
_REVERSIBLE_EDGE_STYLE = "style=dashed"


def make_network_diagram(network: Network, evidence: Evidence, node_limit: int) -> Diagram:
    """Return the graph with a bar for each state. A learned edge that the data cannot orient is dashed."""
    diagram = Diagram(network.name, node_limit)
    if evidence:
        diagram.notes.append(f"Given {format_evidence(network, evidence)}")
    for index, variable in enumerate(network.variables):
        report_progress("computing posteriors", index, len(network.variables))
        style = (
            NodeStyle(colour=ORANGE, style="filled,rounded") if index in evidence else NodeStyle(style="filled,rounded")
        )
        has_bars = index < node_limit and (network.is_complete or bool(evidence))
        details, bars = _describe_posterior(network, index, evidence) if has_bars else ([], {})
        diagram.add_node(variable.name, style, format_word(variable.name), details, bars)
    reversible_edges = set(network.reversible_edges) if network.provenance else set()
    for edge in network.edges:
        diagram.add_edge(*edge, dot_attributes=_REVERSIBLE_EDGE_STYLE if edge in reversible_edges else "")
    if reversible_edges:
        diagram.notes.append("The data cannot orient a dashed edge")
    return diagram


def _describe_posterior(network: Network, index: int, evidence: Evidence) -> tuple[list[str], dict[str, float]]:
    """Return any lines of remarks on the variable `index`, and the probabilities to show."""
    try:
        posterior = dict(Posterior(network, index, evidence))
    except LimitError:
        return ["too large to compute"], {}
    shown_states = sorted(posterior, key=posterior.__getitem__, reverse=True)[:_MAX_STATE_COUNT]
    remarks = [f"the likeliest of {len(posterior):,} states"] if len(posterior) > len(shown_states) else []
    return remarks, {state: probability for state, probability in posterior.items() if state in shown_states}
