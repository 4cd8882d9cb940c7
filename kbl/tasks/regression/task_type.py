"""The regression task."""

from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import NUMBER_KINDS
from kbl.tasks.base import EvaluationSettings, TaskType
from kbl.tasks.regression.target import convert_target_to_numbers, is_continuous
lazy from kbl.tasks.regression.evaluator import RegressionEvaluator


class Regression(TaskType):
    name = "regression"
    default_learner = "m5"
    default_candidates = ("m5", "cart", "law")

    def is_posed_by(self, kb: KnowledgeBase) -> bool:
        if kb.target is None or kb.target.kind not in NUMBER_KINDS or kb.source.is_partitioned:
            return False
        return kb.labels is not None and is_continuous(kb.labels)

    def reads_target_as_numbers(self, kb: KnowledgeBase) -> bool:
        return True

    def adapt_knowledge(self, kb: KnowledgeBase) -> KnowledgeBase:
        return convert_target_to_numbers(kb)

    def make_evaluator(self, kb: KnowledgeBase, settings: EvaluationSettings) -> RegressionEvaluator:
        return RegressionEvaluator(kb, settings)
