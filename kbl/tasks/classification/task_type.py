"""The classification task."""

from kbl.knowledge.base import KnowledgeBase
from kbl.tasks.base import EvaluationSettings, TaskType
lazy from kbl.tasks.classification.evaluator import ClassificationEvaluator


class Classification(TaskType):
    name = "classification"
    default_learner = "aq"
    default_candidates = ("rote", "aq", "ebg", "id3", "c45", "cart")

    def is_posed_by(self, kb: KnowledgeBase) -> bool:
        """Return True: a knowledge base that poses no other task gets this one's errors."""
        return True

    def make_evaluator(self, kb: KnowledgeBase, settings: EvaluationSettings) -> ClassificationEvaluator:
        return ClassificationEvaluator(kb, settings)
