"""The solved tree as a graph to draw: squares for choices and circles for chances, each with its value."""

from collections import deque

lazy import networkx as nx

from kbl.probability.decision_analysis.nodes import CHOICE, format_amount
from kbl.probability.decision_analysis.rollback import Rollback


def build_picture_graph(rollback: Rollback) -> nx.DiGraph[str]:
    """Return the graph in breadth-first order, so that a limit on its nodes cuts the last stages.

    Branches that lead from one node to the same situation share an edge.
    """
    solution = rollback.solve()
    graph: nx.DiGraph[str] = nx.DiGraph(direction="LR")
    keys = {solution.root: "root"}
    pending = deque(keys)
    while pending:
        state = pending.popleft()
        node, key = rollback.nodes[state.node], keys[state]
        shape = "square" if node.kind == CHOICE else "circle"
        graph.add_node(key, label=node.name, details=[format_amount(solution.values[state])], shape=shape)
        for index, outcome in enumerate(rollback.list_outcomes(solution, state)):
            label = outcome.label if outcome.probability is None else f"{outcome.label} ({outcome.probability:.3g})"
            if outcome.successor is None:
                head = f"{key} {index}"
                graph.add_node(head, label=format_amount(outcome.payoff), shape="plain")
            else:
                if outcome.successor not in keys:
                    keys[outcome.successor] = str(len(keys))
                    pending.append(outcome.successor)
                head = keys[outcome.successor]
                label += f": {format_amount(outcome.payoff)}" if outcome.payoff else ""
            if graph.has_edge(key, head):
                label = f"{graph.edges[key, head]['label']}; {label}"
            graph.add_edge(key, head, label=label)
            if solution.policy.get(state) == index:
                graph.edges[key, head]["mark"] = "chosen"
    return graph
