"""HTML display of results, trees, comparisons, validations, diffs and traces in Jupyter."""

from typing import Any

from kbl.analysis.diff_result import Diff
from kbl.evaluation.validation.result import BaseValidation
from kbl.model.protocols import SupportsPredict
from kbl.model.results import Result
from kbl.model.traces import Trace
from kbl.model.trees import Tree
from kbl.output.pages import get_environment
from kbl.output.traces.html import render_html_fragment
from kbl.tasks.classification.comparison import Comparison
from kbl.tasks.comparison import BaseComparison
from kbl.tasks.metric_comparison import MetricComparison


def render_html(value: Result | Tree | BaseComparison[Any] | BaseValidation[Any, Any, Any] | Diff | Trace) -> str:
    """Return a fragment with its own styles, and no script."""
    if isinstance(value, Trace):
        return render_html_fragment(value)
    classes: list[str] = []
    match value:
        case Result():
            kind = "result"
            if isinstance(value, SupportsPredict):
                classes = list(value.target.values)
        case Tree():
            kind = "tree"
            classes = list(value.graph.nodes[0]["counts"])
        case Comparison():
            kind = "comparison"
        case MetricComparison():
            kind = "metric_comparison"
        case BaseValidation():
            kind = "validation"
            classes = list(value.result.target.values)
        case Diff():
            kind = "diff"
            labels = {label for region in (*value.regions, *value.apart) for label in (region.left, region.right)}
            classes = sorted(filter(None, labels))
    return get_environment().get_template("notebook.jinja").render(kind=kind, value=value, classes=classes)
