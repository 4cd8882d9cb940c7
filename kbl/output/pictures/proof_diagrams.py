"""Diagrams of proofs, with an edge from each goal to its subgoals."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.ebg.concepts import is_operational
from kbl.learners.ebg.regression import regress
from kbl.model.proofs import Proof
from kbl.model.results import Result
from kbl.model.terms import Clause
from kbl.output.display_text import unescape_names
from kbl.output.pictures.diagram import BLUE, GREEN, RED, Diagram, NodeStyle
from kbl.support.text_layout import format_count

_DERIVED_STYLE = NodeStyle("box", BLUE)
_LEAF_STYLE = NodeStyle("ellipse", GREEN)
_FAILED_STYLE = NodeStyle("box", RED, "filled,dashed")
_MAX_TOP_DOWN_LEAVES = 4  # with more leaves than this, a proof reads better from left to right


def make_proof_diagram(title: str, proofs: Sequence[Proof], node_limit: int) -> Diagram:
    steps = list(_iter_steps(proofs))
    direction = "LR" if sum(not step.children for step in steps) > _MAX_TOP_DOWN_LEAVES else "TB"
    diagram = Diagram(title, node_limit, direction=direction)
    for step in steps:
        if step.holds:
            diagram.add_node(step, _DERIVED_STYLE if step.children else _LEAF_STYLE, unescape_names(step.goal))
        else:
            diagram.add_node(
                step, _FAILED_STYLE, unescape_names(step.goal), ["not proved" if step.children else "fails here"]
            )
    for step in steps:
        for child in step.children:
            diagram.add_edge(step, child)
    return diagram


def make_generalisation_diagram(kb: KnowledgeBase, result: Result, node_limit: int) -> Diagram:
    """Return the proofs as EBG generalises them, with the example's goal beneath each general goal."""
    proofs = [regress(proof, partial(is_operational, kb)).steps for proof in result.proofs]
    direction = "LR" if sum(step.is_kept for steps in proofs for step in steps) > _MAX_TOP_DOWN_LEAVES else "TB"
    title = f"{result.name}: {format_count(len(proofs), 'generalised proof')}"
    diagram = Diagram(title, node_limit, ["Ellipses are the conditions that the clause keeps"], direction)
    for proof_index, steps in enumerate(proofs):
        last_key_by_depth = {}  # the steps are in preorder, so this holds each one's parent
        for step_index, step in enumerate(steps):
            last_key_by_depth[step.depth] = key = (proof_index, step_index)
            diagram.add_node(
                key,
                _LEAF_STYLE if step.is_kept else _DERIVED_STYLE,
                unescape_names(step.general_goal),
                [unescape_names(step.specific_goal)],
            )
            diagram.add_edge(last_key_by_depth.get(step.depth - 1), key)
    return diagram


def clause_to_proof(clause: Clause) -> Proof:
    """Return `clause` as a one-step proof, for drawing."""
    return Proof(clause.head, clause, tuple(map(Proof, clause.body)))


def _iter_steps(proofs: Sequence[Proof]) -> Iterator[Proof]:
    """Yield the distinct steps of each proof breadth-first, so that truncation drops the last proof's deepest."""
    visited: set[Proof] = set()
    for proof in proofs:
        queue = deque([proof])
        while queue:
            if (step := queue.popleft()) not in visited:
                visited.add(step)
                queue.extend(step.children)
                yield step
