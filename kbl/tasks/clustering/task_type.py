"""The clustering task."""

from kbl.knowledge.base import KnowledgeBase
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.unsupervised.task_type import Unsupervised
lazy from kbl.tasks.clustering.evaluator import ClusteringEvaluator


class Clustering(Unsupervised):
    name = "clustering"
    default_learner = "clustering"
    default_candidates = ("clustering",)

    def make_evaluator(self, kb: KnowledgeBase, settings: EvaluationSettings) -> ClusteringEvaluator:
        return ClusteringEvaluator(kb, settings)
