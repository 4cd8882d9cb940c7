"""The task types, and the choice of the one that a knowledge base poses."""

from kbl.knowledge.base import KnowledgeBase
from kbl.tasks.base import TaskType
from kbl.tasks.classification.task_type import Classification
from kbl.tasks.clustering.task_type import Clustering
from kbl.tasks.regression.task_type import Regression
from kbl.tasks.relational import Relational
from kbl.tasks.unsupervised.task_type import Unsupervised

# The first that a knowledge base poses is chosen, so the most general comes last.
TASK_TYPES: tuple[TaskType, ...] = (Unsupervised(), Clustering(), Relational(), Regression(), Classification())


def get_task_type(kb: KnowledgeBase, name: str | None = None) -> TaskType:
    """Return the task type called `name` or, without one, that which `kb` poses."""
    if name is not None:
        return next(task_type for task_type in TASK_TYPES if task_type.name == name)
    return next(task_type for task_type in TASK_TYPES if task_type.is_posed_by(kb))
