"""The relational task: `positive` and `negative` examples of a predicate."""

from kbl.knowledge.base import KnowledgeBase
from kbl.tasks.base import EvaluationSettings, TaskType
lazy from kbl.knowledge.learned_clauses import is_defined_by_rules
lazy from kbl.tasks.relational_evaluator import RelationalEvaluator


class Relational(TaskType):
    name = "relational"
    default_learner = "ilp"
    default_candidates = ("ilp", "ebg")

    def is_posed_by(self, kb: KnowledgeBase) -> bool:
        if not kb.positives or kb.source.is_partitioned:
            return False
        return kb.labels is None or not kb.labels.known.any()

    def choose_default_learner(self, kb: KnowledgeBase) -> str:
        """Return `ebg` if there is a theory of the examples to explain, and otherwise `ilp`, which induces one."""
        has_theory = any(is_defined_by_rules(kb, signature) for signature in {goal.signature for goal in kb.positives})
        return "ebg" if has_theory else self.default_learner

    def make_evaluator(self, kb: KnowledgeBase, settings: EvaluationSettings) -> RelationalEvaluator:
        return RelationalEvaluator(kb, settings)
