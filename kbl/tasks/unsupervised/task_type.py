"""The unsupervised task."""

from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.tasks.base import EvaluationSettings, Evaluator, TaskType
from kbl.tasks.regression.target import convert_target_to_numbers
from kbl.tasks.unsupervised.examples import drop_default_target
lazy from kbl.tasks.unsupervised.likelihood_evaluator import LikelihoodEvaluator


class Unsupervised(TaskType):
    name = "unsupervised"
    default_learner = "bayesnet"
    default_candidates = ("bayesnet",)

    def is_posed_by(self, kb: KnowledgeBase) -> bool:
        return False  # only the choice of a learner or a result poses it

    def reads_target_as_numbers(self, kb: KnowledgeBase) -> bool:
        return kb.roles.has_default_target  # it is then a column like any other

    def adapt_knowledge(self, kb: KnowledgeBase) -> KnowledgeBase:
        return drop_default_target(convert_target_to_numbers(kb)) if kb.roles.has_default_target else kb

    def make_evaluator(self, kb: KnowledgeBase, settings: EvaluationSettings) -> Evaluator[Any, Any, Any]:
        return LikelihoodEvaluator(kb, settings)
