"""The best one-to-one mapping from the nodes of the model to the objects of an example, by branch and bound."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from kbl.learners.winston.links import Description, Link, Node, StructuralModel

# The cost of a link that does not match. One criterion outweighs all other links, and a relation two properties.
_CRITERION_COST = 10_000
_RELATION_COST = 3
_PROPERTY_COST = 1
_MAX_EXPANSIONS = 2_000  # after these, the best mapping so far is returned


@dataclass(frozen=True)
class Match:
    example: Description
    mapping: Mapping[Node, Node]
    cost: int

    @property
    def is_accepted(self) -> bool:
        """Whether the example has every tested link of the model, and no forbidden link."""
        return self.cost < _CRITERION_COST

    def has_link(self, link: Link) -> bool:
        return self.example.has_link(link, self.mapping)


def find_best_match(model: StructuralModel, example: Description) -> Match:
    """Return the mapping of least cost. A node of `model` may stay unmapped. Ties go to the earlier objects."""
    head_mapping = dict(zip(model.head.nodes, map(Node, example.goal.args), strict=True))
    free_nodes = [node for node in model.nodes if node not in head_mapping]
    checks_by_depth = _schedule_checks(model, free_nodes)

    def extend_match(match: Match, mapping: Mapping[Node, Node], depth: int) -> Match:
        checks = checks_by_depth[depth]
        added_cost = sum(cost for link, expected, cost in checks if example.has_link(link, mapping) != expected)
        return Match(example, mapping, match.cost + added_cost)

    best = None
    stack = [(extend_match(Match(example, {}, 0), head_mapping, 0), 0)]
    expansion_count = 0
    while stack and (best is None or expansion_count < _MAX_EXPANSIONS):
        match, depth = stack.pop()
        if best is not None and match.cost >= best.cost:
            continue
        if depth == len(free_nodes):
            best = match
            continue
        expansion_count += 1
        unused = (node for node in example.nodes if node not in match.mapping.values())
        mappings = [*({**match.mapping, free_nodes[depth]: node} for node in unused), match.mapping]
        successors = sorted((extend_match(match, mapping, depth + 1) for mapping in mappings), key=lambda m: m.cost)
        stack += ((successor, depth + 1) for successor in reversed(successors))
    assert best is not None
    return best


def _schedule_checks(model: StructuralModel, free_nodes: list[Node]) -> dict[int, list[tuple[Link, bool, int]]]:
    """Return each link, whether it should hold, and its cost, under the number of `free_nodes` that it waits for."""
    depths = {node: depth for depth, node in enumerate(free_nodes, 1)}
    checks = defaultdict(list)
    for link in (*model.links, *model.forbidden):
        cost = _RELATION_COST if len(link.nodes) > 1 else _PROPERTY_COST
        if link in model.tested_links or link in model.forbidden:
            cost = _CRITERION_COST
        checks[max(depths.get(node, 0) for node in link.nodes)].append((link, link not in model.forbidden, cost))
    return checks
