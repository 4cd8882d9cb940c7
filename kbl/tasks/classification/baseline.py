"""The baseline of classification."""

from kbl.knowledge.base import KnowledgeBase
from kbl.model.rules import RuleSet


def make_majority_baseline(kb: KnowledgeBase) -> RuleSet:
    """Return the rule set that always predicts the most frequent class."""
    assert kb.target is not None
    counts = RuleSet(kb.target, (), "").recount(kb.table).default_counts
    majority_class = max(counts, key=counts.__getitem__)
    return RuleSet(kb.target, (), majority_class, counts, name=f"always {majority_class}")
