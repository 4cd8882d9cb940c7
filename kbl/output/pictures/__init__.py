"""Pictures of results, proofs and knowledge, as SVG, PNG or DOT."""

from pathlib import Path

from kbl.knowledge.base import KnowledgeBase
from kbl.language.parser import parse_goal
from kbl.model.protocols import SupportsDiff, SupportsDraw, SupportsNumericRules, SupportsProve, get_tree
from kbl.model.results import Result
from kbl.output.pictures.decision_diagrams import make_numeric_rule_diagram, make_rule_list_diagram, make_tree_diagram
from kbl.output.pictures.diagram import Diagram
from kbl.output.pictures.extension_diagrams import make_extension_diagram
from kbl.output.pictures.graph_diagrams import make_graph_diagram
from kbl.output.pictures.knowledge_diagrams import make_hierarchy_diagram, make_knowledge_diagram, make_theory_diagram
from kbl.output.pictures.proof_diagrams import clause_to_proof, make_generalisation_diagram, make_proof_diagram
from kbl.output.pictures.renderer import render_dot
from kbl.probability.protocols import SupportsInfer
from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError, LimitError, NotApplicable, Position, make_unknown_name_error
from kbl.support.text_layout import format_count
lazy from kbl.analysis.inference import EvidenceInput, read_evidence
lazy from kbl.knowledge.queries import find_proofs
lazy from kbl.output.pictures.network_diagrams import make_network_diagram

DEFAULT_NODE_LIMIT = 200
_KNOWLEDGE_VIEWS = {
    "knowledge": make_knowledge_diagram,
    "theory": make_theory_diagram,
    "hierarchies": make_hierarchy_diagram,
}
_RESULT_VIEWS = ("tree", "proofs", "generalisation", "rules")
VIEWS = (*_RESULT_VIEWS, *_KNOWLEDGE_VIEWS, "extension")

_EXTENSION_MATRIX_LEARNERS = ("ae", "hcv")
_FORMATS_BY_SUFFIX = {".svg": "svg", ".png": "png", ".dot": "dot", ".gv": "dot"}


def get_picture_format(path: Path) -> str:
    """Return the picture format for the suffix of `path`. Standard output (`-`) is DOT."""
    if str(path) != "-" and path.suffix.lower() not in _FORMATS_BY_SUFFIX:
        raise KblError("cannot tell the picture's format", Position(str(path)), "end the name in .svg, .png or .dot")
    return _FORMATS_BY_SUFFIX.get(path.suffix.lower(), "dot")


def draw(
    kb: KnowledgeBase,
    result: Result | None = None,
    format: str = "svg",
    *,
    show: str | None = None,
    goal: str | None = None,
    example: str | None = None,
    evidence: EvidenceInput = "",
    limit: int = DEFAULT_NODE_LIMIT,
) -> bytes:
    """Return a picture of the proofs of `goal`, or of the view `show`, with at most about `limit` nodes.

    The default view is the extension graph, tree, proofs or rules of `result`, and otherwise the knowledge base.
    `example` names the positive example whose extension graph is drawn, and `evidence` conditions a network.
    """
    if format not in _FORMATS_BY_SUFFIX.values():
        raise make_unknown_name_error("picture format", format, dict.fromkeys(_FORMATS_BY_SUFFIX.values()))
    if show is not None and show not in VIEWS:
        raise make_unknown_name_error("view", show, VIEWS)
    if goal is not None and (show not in (None, "proofs") or example is not None):
        raise KblError(
            "a goal has only proofs to show",
            hint=f"leave out {format_parameter('show')} and {format_parameter('example')}",
        )
    if example is not None and show not in (None, "extension"):
        raise KblError(
            "an example has only an extension graph to show", hint=f"draw its proof with {format_parameter('goal')}"
        )
    result = result or _get_default_result(kb, show)
    if isinstance(result, SupportsInfer) and show is None and goal is None and example is None:
        network = result.to_network()
        diagram = make_network_diagram(network, read_evidence(network, evidence), limit)
    elif evidence:
        raise KblError(f"{format_parameter('evidence')} applies only to the picture of a Bayesian network")
    elif goal is not None:
        diagram = _make_goal_diagram(kb, goal, limit)
    elif example is not None or show == "extension":
        diagram = make_extension_diagram(kb, result, example, limit)
    elif result is not None and show not in _KNOWLEDGE_VIEWS:
        diagram = _make_result_diagram(kb, result, show, limit)
    elif show in _RESULT_VIEWS:
        raise KblError(
            f"the {show} of which result?", hint=f"name a learner or a stored result with {format_parameter('result')}"
        )
    else:
        diagram = _KNOWLEDGE_VIEWS[show or "knowledge"](kb, limit)
    return render_dot(diagram.to_dot(), format)


def _get_default_result(kb: KnowledgeBase, show: str | None) -> Result | None:
    """Return the only stored result, unless the knowledge diagram would display all of it."""
    results = list(kb.results.values())
    if len(results) == 1 and (
        isinstance(results[0], SupportsDraw) or show or results[0].proofs or get_tree(results[0])
    ):
        return results[0]
    return None


def _make_goal_diagram(kb: KnowledgeBase, goal: str, limit: int) -> Diagram:
    proofs = find_proofs(kb, parse_goal(goal))
    if len(proofs) > 1:
        return make_proof_diagram(format_count(len(proofs), "proof"), proofs, limit)
    return make_proof_diagram("Proof" if proofs[0].holds else "Not proved", proofs, limit)


def _make_result_diagram(kb: KnowledgeBase, result: Result, show: str | None, limit: int) -> Diagram:
    is_weighted = kb.source.head.weights is not None
    learner_name = (result.learner or "").partition(":")[0]
    if show is None and result.position is None and learner_name in _EXTENSION_MATRIX_LEARNERS:
        try:
            return make_extension_diagram(kb, result, None, limit)
        except LimitError as error:
            warn(f"{error.problems[0].message}, so the rules are drawn instead")
    if show is None and isinstance(result, SupportsDraw):
        return make_graph_diagram(result.name, result.to_graph(), limit)
    if get_tree(result) and isinstance(result, SupportsDiff | SupportsNumericRules) and show in (None, "tree"):
        rules = result.to_rule_set() if isinstance(result, SupportsDiff) else result.to_numeric_rules()
        return make_tree_diagram(rules, limit, is_weighted)
    if result.proofs and show in (None, "proofs"):
        return make_proof_diagram(f"{result.name}: {format_count(len(result.proofs), 'proof')}", result.proofs, limit)
    if result.proofs and show == "generalisation":
        return make_generalisation_diagram(kb, result, limit)
    if show not in (None, "rules"):
        show_rules = format_parameter("show", "rules")
        hint = f"trees and proofs are not saved, so name a learner that makes them, or give {show_rules}"
        raise KblError(f"{result.name} has no {show}", hint=hint)
    if isinstance(result, SupportsDiff):
        return make_rule_list_diagram(result.to_rule_set(), limit, is_weighted)
    if isinstance(result, SupportsNumericRules):
        return make_numeric_rule_diagram(result.to_numeric_rules(), limit)
    if not isinstance(result, SupportsProve):
        raise NotApplicable(f"the model type of {result.name} has no picture", hint="print it, or export it to json")
    title = f"{result.name}: {format_count(len(result.clauses), 'clause')}"
    return make_proof_diagram(title, [clause_to_proof(clause) for clause in result.clauses], limit)
