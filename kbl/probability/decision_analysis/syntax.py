"""The tree of a `decision` block, in which the branches of a node are indented below it.

choice survey
  test: -10 -> chance structure
    else -> choice drilling
  skip -> choice drilling
    drill -> chance oil
      dry: -70
      wet: 50
    stop: 0
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

lazy import networkx as nx

from kbl.model.block_lines import BlockLine, BlockToken
from kbl.model.literals import format_number, format_word, normalize_number
from kbl.probability.decision_analysis.nodes import CHANCE, CHOICE, Branch, Node
from kbl.support.errors import KblError, LimitError, format_choices, suggest_name

MAX_STAGE_COUNT = 200  # nodes on one path; the rollback recurses that deep

_ELSE = "else"
_MAX_PAYOFF = 1e100  # sums of payoffs cannot overflow
_BRANCH_HINT = "write a branch like: test: -10 -> chance result"
_VARIABLE_HINT = "declare it above the tree with `variable {}: a, b`, and its probabilities on the next line"

type States = Mapping[str, Sequence[str]]  # of each variable


@dataclass
class _WrittenBranch:
    label: BlockToken
    payoff: float | None
    successor: _WrittenNode | None


@dataclass(eq=False)
class _WrittenNode:
    kind: str
    name: BlockToken
    branches: list[_WrittenBranch] = field(default_factory=list)


def starts_tree(line: BlockLine) -> bool:
    return line.tokens[0].text in (CHOICE, CHANCE) and (len(line.tokens) == 1 or line.tokens[1].is_word)


def parse_tree(lines: Sequence[BlockLine], states: States) -> tuple[Node, ...]:
    """Return the nodes that have branches, in the order of `lines`. The first is the root."""
    written_nodes = _parse_nodes(lines)
    indices = {node: index for index, node in enumerate(written_nodes)}
    definitions: dict[tuple[str, str], list[_WrittenNode]] = {}
    for node in written_nodes:
        definitions.setdefault((node.kind, node.name.text), []).append(node)

    def resolve_branch(node: _WrittenNode, branch: _WrittenBranch) -> Branch:
        label = None if _is_else(node, branch, states) else branch.label.text
        if branch.successor is None:
            return Branch(label, branch.payoff, None)
        if branch.successor.branches:
            return Branch(label, branch.payoff, indices[branch.successor])
        return Branch(label, branch.payoff, indices[_find_definition(branch.successor, definitions)], is_reference=True)

    nodes = []
    for node in written_nodes:
        _check_labels(node, states)
        nodes.append(Node(node.kind, node.name.text, tuple(resolve_branch(node, branch) for branch in node.branches)))
    _check_stages(nodes, written_nodes)
    return tuple(nodes)


def _parse_nodes(lines: Sequence[BlockLine]) -> list[_WrittenNode]:
    root = _parse_node(lines[0].tokens, lines[0])
    nodes = [root]
    open_nodes: list[tuple[int, _WrittenNode | None]] = [(lines[0].indent, root)]  # each with the indent of its line
    for line in lines[1:]:
        while open_nodes and open_nodes[-1][0] >= line.indent:
            open_nodes.pop()
        if not open_nodes:
            hint = "indent a branch below its node, and put the variables above the tree"
            raise KblError("a decision has one tree, and this line is outside it", line.position, hint)
        parent = open_nodes[-1][1]
        if parent is None:
            hint = "end that line with -> choice NAME or -> chance VARIABLE, or indent this one less"
            raise KblError("this line is indented below a branch that leads to no node", line.position, hint)
        branch = _parse_branch(line)
        if not parent.branches and parent is not root:
            nodes.append(parent)
        parent.branches.append(branch)
        open_nodes.append((line.indent, branch.successor))
    if not root.branches:
        raise KblError(f"the {root.kind} {root.name.text!r} has no branches", root.name.position, _BRANCH_HINT)
    return nodes


def _parse_node(tokens: Sequence[BlockToken], line: BlockLine) -> _WrittenNode:
    match tokens:
        case [BlockToken("choice" | "chance" as kind), BlockToken(is_word=True) as name]:
            return _WrittenNode(kind, name)
    position = (tokens[0] if tokens else line.tokens[-1]).position
    raise KblError("expected choice NAME or chance VARIABLE", position, _BRANCH_HINT)


def _parse_branch(line: BlockLine) -> _WrittenBranch:
    label, *rest = line.tokens
    if not label.is_word:
        raise KblError(f"expected an action or a state, got {label.text!r}", label.position, _BRANCH_HINT)
    payoff = None
    if rest and rest[0].is_sign(":"):
        payoff = _parse_payoff(rest[min(1, len(rest) - 1)])
        rest = rest[2:]
    if rest and not rest[0].is_sign("->"):
        hint = "write a number plainly, like 1200.5" if rest[0].is_sign(",") else _BRANCH_HINT
        if payoff is None and rest[0].text.startswith("0."):
            hint = "a branch has no probability: give that below the variable line, above the tree"
        elif payoff is None and rest[0].is_word:
            hint += ', and quote a label of several words: "large plant"'
        raise KblError(f"expected ':' or '->', got {rest[0].text!r}", rest[0].position, hint)
    return _WrittenBranch(label, payoff, _parse_node(rest[1:], line) if rest else None)


def _parse_payoff(token: BlockToken) -> float:
    try:
        payoff = float(token.text)
    except ValueError:
        payoff = math.nan
    if not abs(payoff) <= _MAX_PAYOFF:
        raise KblError(f"expected a payoff, got {token.text!r}", token.position, "write a number plainly, like -1200.5")
    return normalize_number(payoff)


def _is_else(node: _WrittenNode, branch: _WrittenBranch, states: States) -> bool:
    return node.kind == CHANCE and branch.label.text == _ELSE and _ELSE not in states[node.name.text]


def _check_labels(node: _WrittenNode, states: States) -> None:
    """Raise `KblError` unless the labels are distinct and, at a chance node, cover the states of its variable."""
    name = node.name.text
    labels: set[str] = set()
    for label in (branch.label for branch in node.branches):
        if label.text in labels:
            raise KblError(f"{name} has a second branch for {label.text!r}", label.position)
        labels.add(label.text)
    if node.kind == CHOICE:
        return
    if name not in states:
        suggestion = suggest_name(name, states) or _VARIABLE_HINT.format(format_word(name))
        raise KblError(f"unknown variable {name!r}", node.name.position, suggestion)
    has_else = _is_else(node, node.branches[-1], states)
    for label in (branch.label for branch in node.branches[: -1 if has_else else None]):
        if label.text not in states[name]:
            hint = "move else to the end" if label.text == _ELSE else format_choices(label.text, states[name])
            raise KblError(f"{label.text!r} is not a state of {name}", label.position, hint)
    if not has_else and (missing := [state for state in states[name] if state not in labels]):
        raise KblError(f"this node has no branch for {name} = {missing[0]}", node.name.position, "add it, or add else")


def _find_definition(
    reference: _WrittenNode, definitions: Mapping[tuple[str, str], list[_WrittenNode]]
) -> _WrittenNode:
    candidates = definitions.get((reference.kind, reference.name.text), [])
    if len(candidates) == 1:
        return candidates[0]
    others = f"{len(candidates)} nodes of that name have" if candidates else "no other node of that name has"
    message = f"the {reference.kind} {reference.name.text!r} has no branches here, and {others} them"
    raise KblError(message, reference.name.position, "indent its branches below this line")


def build_node_graph(nodes: Sequence[Node]) -> nx.DiGraph[int]:
    graph: nx.DiGraph[int] = nx.DiGraph()
    for index, node in enumerate(nodes):
        graph.add_node(index)
        graph.add_edges_from((index, branch.successor) for branch in node.branches if branch.successor is not None)
    return graph


def _check_stages(nodes: Sequence[Node], written_nodes: Sequence[_WrittenNode]) -> None:
    graph = build_node_graph(nodes)
    if not nx.is_directed_acyclic_graph(graph):
        name = written_nodes[nx.find_cycle(graph)[0][0]].name
        raise KblError(f"{name.text} leads back to itself", name.position, "write out each stage")
    path = nx.dag_longest_path(graph)
    if len(path) > MAX_STAGE_COUNT:
        position = written_nodes[path[MAX_STAGE_COUNT]].name.position
        raise LimitError(f"a path has more than {MAX_STAGE_COUNT} nodes, which is the limit", position)


def iter_tree_lines(nodes: Sequence[Node]) -> Iterator[str]:
    def format_node(index: int) -> str:
        return f"{nodes[index].kind} {format_word(nodes[index].name)}"

    def iter_branch_lines(index: int, indent: str) -> Iterator[str]:
        for branch in nodes[index].branches:
            line = indent + (_ELSE if branch.label is None else format_word(branch.label))
            if branch.payoff is not None:
                line += f": {format_number(branch.payoff)}"
            yield line if branch.successor is None else f"{line} -> {format_node(branch.successor)}"
            if branch.successor is not None and not branch.is_reference:
                yield from iter_branch_lines(branch.successor, indent + "  ")

    yield format_node(0)
    yield from iter_branch_lines(0, "  ")
