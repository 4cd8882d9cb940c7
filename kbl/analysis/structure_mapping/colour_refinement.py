"""How alike the neighbourhoods of two items are, by colour refinement (Weisfeiler and Leman, 1968)."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

import numpy as np

from kbl.analysis.structure_mapping.hypotheses import is_item
from kbl.model.columns import Array
from kbl.model.terms import Struct, Term, iter_subterms

_MAX_ROUND_COUNT = 100


def count_equal_rounds(relations: Sequence[Collection[Struct]], items: Sequence[Sequence[Term]]) -> Array:
    """Return, for each item of the base and each of the target, the distance up to which their relations look the same.

    `relations` and `items` have an element for the base and one for the target.
    """
    indices = {
        (side, item): index
        for index, (side, item) in enumerate((side, item) for side in (0, 1) for item in items[side])
    }
    edges = [
        (relation.name, [indices[side, term] for term in iter_subterms(relation) if is_item(term)])
        for side in (0, 1)
        for relation in relations[side]
    ]
    base_count = len(items[0])
    colours = [0] * len(indices)
    round_counts = np.zeros((base_count, len(items[1])))
    for _ in range(_MAX_ROUND_COUNT):
        previous_colours, colours = colours, _refine_colours(colours, edges)
        round_counts += np.equal.outer(colours[:base_count], colours[base_count:])
        if max(colours) == max(previous_colours):
            break
    return round_counts


def _refine_colours(colours: Sequence[int], edges: Sequence[tuple[str, list[int]]]) -> list[int]:
    """Return colours that are equal where the old ones are, and so are those of the items in each role around them."""
    roles = defaultdict(list)
    for name, members in edges:
        member_colours = tuple(colours[member] for member in members)
        for position, member in enumerate(members):
            roles[member].append((name, position, member_colours))
    colour_by_signature: dict[Hashable, int] = {}
    return [
        colour_by_signature.setdefault((colour, *sorted(roles[index])), len(colour_by_signature))
        for index, colour in enumerate(colours)
    ]
