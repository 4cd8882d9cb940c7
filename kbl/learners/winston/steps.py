"""The steps of the learner, as a trace and as a picture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

lazy import networkx as nx

from kbl.learners.winston.heuristics import Change
from kbl.learners.winston.links import Link, StructuralModel
from kbl.learners.winston.matching import Match
from kbl.model.results import ClauseSet
from kbl.model.traces import Step, StepRecorder, StepRow, StepTable, Trace

_MAX_TRACED_STEPS = 100


@dataclass(frozen=True)
class Revision:
    """What one example did to the model. `model` is the result."""

    kind: str
    remark: str
    match: Match
    model: StructuralModel
    changes: tuple[Change, ...] = ()

    @property
    def title(self) -> str:
        sign = "positive" if self.match.example.is_positive else "negative"
        return f"{sign} {self.match.example.goal}: {self.remark}"

    @property
    def shows_model(self) -> bool:
        return self.kind == "initial" or bool(self.changes)

    @property
    def changed_links(self) -> set[Link]:
        return {change.replacement or change.link for change in self.changes}


@dataclass(frozen=True, repr=False)
class StructuralClauses(ClauseSet):
    """Clauses whose picture shows the model after each of the `revisions` that changed it."""

    revisions: tuple[Revision, ...] = field(default=(), compare=False)

    def to_graph(self) -> nx.MultiDiGraph[str]:
        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
        for number, revision in enumerate((revision for revision in self.revisions if revision.shows_model), 1):
            _add_panel(graph, number, revision)
        return graph


def _add_panel(graph: nx.MultiDiGraph[str], number: int, revision: Revision) -> None:
    """Add a node for each object of the model, with its properties as details, and an edge for each relation."""
    model = revision.model
    panel = (f"{number}. {revision.title}", *map(str, revision.changes))
    for node in model.nodes:
        graph.add_node(f"{number} {node}", label=str(node), details=[], panel=panel)
    for link in (*model.links, *model.forbidden):
        status = _get_status(model, link)
        mark = {"must": "chosen", "must not": "rejected"}.get(status)
        ends = model.get_subjects(link)
        is_property = len(link.nodes) == 1 or (len(ends) == 1 and len(link.args) > 2)
        if is_property:
            details = graph.nodes[f"{number} {ends[0]}"]["details"]
            details.append(f"{status} {link}".strip())
        else:
            tail, head = (ends if len(ends) > 1 else link.nodes)[:2]
            label = link.predicate if len(link.args) == len(link.nodes) else link
            graph.add_edge(f"{number} {tail}", f"{number} {head}", label=f"{status} {label}".strip(), mark=mark)


def _get_status(model: StructuralModel, link: Link) -> str:
    if link in model.forbidden:
        return "must not"
    return "must" if link in model.required else ""


def build_trace(revisions: Iterable[Revision]) -> Trace:
    recorder = StepRecorder(_MAX_TRACED_STEPS, "step")
    for revision in revisions:
        recorder.record_step(_build_step, revision)
    return Trace(recorder.steps)


def _build_step(revision: Revision) -> Step:
    mapping = {str(node): str(image) for node, image in revision.match.mapping.items()}
    children = [Step("match", "match " + ", ".join(map(" = ".join, mapping.items())), {"mapping": mapping})]
    children += (
        Step(change.heuristic, f"{change.heuristic}: {change}", {"link": str(change.replacement or change.link)})
        for change in revision.changes
    )
    if revision.shows_model:
        children.append(Step("model", "model:", table=_build_model_table(revision)))
    data = {"example": str(revision.match.example.goal), "positive": revision.match.example.is_positive}
    return Step(revision.kind, revision.title, data, children=tuple(children))


def _build_model_table(revision: Revision) -> StepTable:
    model = revision.model
    links: Sequence[Link] = (*model.links, *model.forbidden)

    def make_row(link: Link) -> StepRow:
        return StepRow((str(link), _get_status(model, link)), "chosen" if link in revision.changed_links else None)

    return StepTable.from_items(["", ""], links, make_row)
