"""The Python API. Each verb of the command line is a method of `Workbench`.

Imports are lazy, so that a short job loads little.
"""

from typing import Any

from kbl.workbench.analogy import AnalogyMethods
from kbl.workbench.audit import AuditMethods
from kbl.workbench.comparison import ComparisonMethods
from kbl.workbench.decisions import DecisionMethods
from kbl.workbench.inference import InferenceMethods
from kbl.workbench.learning import LearningMethods
from kbl.workbench.maintenance import MaintenanceMethods
from kbl.workbench.output import OutputMethods
from kbl.workbench.prediction import PredictionMethods
from kbl.workbench.queries import QueryMethods
from kbl.workbench.rote import RoteMethods
from kbl.workbench.validation import ValidationMethods


class Workbench(
    LearningMethods,
    PredictionMethods,
    ComparisonMethods,
    ValidationMethods,
    AuditMethods,
    MaintenanceMethods,
    QueryMethods,
    InferenceMethods,
    DecisionMethods,
    AnalogyMethods,
    RoteMethods,
    OutputMethods,
):
    """A knowledge base to learn from and to question. Only loading, learning and editing change it.

    A parameter that takes a result also takes a stored result's name, or a learner with its options. What such a
    learner learns is used for that call, and is not stored. Where `result` is None, the only stored result is meant.
    In a method that has `on`, the parameters `on_sheet`, `encoding` and `header` say how that table is read.
    """


def load(*sources: Any, **options: Any) -> Workbench:
    """Return a workbench on `.kbl` files, table files, bundled names and data frames. See `Workbench.load`."""
    workbench = Workbench()
    workbench.load(*sources, **options)
    return workbench


def loads(text: str) -> Workbench:
    """Return a workbench on text in the language."""
    workbench = Workbench()
    workbench.tell(text)
    return workbench
