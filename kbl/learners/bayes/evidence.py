"""The weight of evidence (Good, 1950): how many bits each cell adds to the odds of one class against another."""

from graphlib import TopologicalSorter

import numpy as np

from kbl.model.columns import UNKNOWN, Array
from kbl.model.literals import format_word
from kbl.probability.inference import compute_log_likelihoods
from kbl.probability.network import Network
from kbl.support.text_layout import align_columns, format_count

_MAX_LISTED_COUNT = 12  # cells; the weights of the others are summed


def compute_evidence_weights(network: Network, codes: Array, classes: tuple[int, int]) -> dict[int, float]:
    """Return the weight of each known cell, given the cells before it, with a parent before its children.

    The entry for variable 0, the class, is the prior. The weights sum to the logarithm of the posterior odds.
    """
    order = TopologicalSorter(network.parents).static_order()
    variables = [0, *(variable for variable in order if variable and codes[variable] >= 0)]
    prefixes = np.full((len(codes), len(classes), len(variables)), UNKNOWN)
    for index, variable in enumerate(variables):
        prefixes[variable, :, index:] = codes[variable]
    prefixes[0] = np.array(classes)[:, None]
    for_class, for_rival = compute_log_likelihoods(network.tables, prefixes.reshape(len(codes), -1)).reshape(2, -1)
    with np.errstate(invalid="ignore"):  # after a cell has excluded a class, the later ones add nothing
        weights = np.diff(for_class - for_rival, prepend=0) / np.log(2)
    return dict(zip(variables, np.where(np.isnan(weights), 0, weights).tolist()))


def describe_evidence(network: Network, codes: Array, posterior: Array) -> list[str]:
    """Return a table of the weights for the most probable class against the second, the largest first."""
    states = network.variables[0].states
    if len(states) == 1:
        return [f"{format_word(states[0])} is the only class"]
    best, rival = np.argsort(-posterior, kind="stable")[:2].tolist()
    weights = compute_evidence_weights(network, codes, (best, rival))
    total = sum(weights.values())
    entries = [("the prior", weights.pop(0))]
    ranked = sorted(weights, key=lambda variable: -abs(weights[variable]))
    for variable in ranked[:_MAX_LISTED_COUNT]:
        entries.append((network.variables[variable].format_assignment(codes[variable]), weights[variable]))
    if others := ranked[_MAX_LISTED_COUNT:]:
        entries.append((format_count(len(others), "other cell"), sum(weights[variable] for variable in others)))
    best_name, rival_name = format_word(states[best]), format_word(states[rival])
    lines = [
        f"P({best_name}) = {posterior[best]:.4g} and P({rival_name}) = {posterior[rival]:.4g}",
        f"weight of evidence for {best_name} against {rival_name}, in bits",
        *align_columns((["", text, f"{weight:+z.2f}"] for text, weight in [*entries, ("in all", total)]), "<<>"),
    ]
    if ignored := [variable.name for variable, code in zip(network.variables[1:], codes[1:]) if code < 0]:
        lines.append(f"unknown or unlisted, and so left out: {', '.join(map(format_word, ignored))}")
    return lines
