"""The notes on classes that get no rule."""

from collections import Counter

from kbl.model.literals import format_word
from kbl.model.rules import RuleSet

NO_SIGNIFICANT_RULE_NOTE = "only else was learned: no rule saves enough errors to tell it from chance"
MISSED_CLASS_PREFIX = "no rule concludes"

_MAX_RARE_SHARE = 0.5  # of an equal share of the examples
_MIN_EXAMPLES = 10  # with fewer, no option would find a rule that differs from chance
_MAX_NAMED_CLASSES = 3


def describe_missed_classes(learned: RuleSet, learner_name: str) -> str | None:
    """Return a note that names the rare classes which `learned` never predicts, and how to find rules for them."""
    class_weights = Counter(learned.count_classes())
    total_weight = sum(class_weights.values())
    concluded = {*rule.classes for rule in learned.rules_with_default}
    missed = [
        label
        for label, weight in class_weights.most_common()
        if label not in concluded and _MIN_EXAMPLES <= weight < _MAX_RARE_SHARE * total_weight / len(class_weights)
    ]
    if not missed:
        return None
    shares = [f"{format_word(label)} ({class_weights[label] / total_weight:.1%})" for label in missed]
    if len(shares) > _MAX_NAMED_CLASSES:
        shares[_MAX_NAMED_CLASSES:] = [f"{len(shares) - _MAX_NAMED_CLASSES} more"]
    subject = "the rare class" if len(missed) == 1 else "the rare classes"
    return (
        f"{MISSED_CLASS_PREFIX} {subject} {', '.join(shares)}; "
        f"to look for some, use --with {learner_name}:balanced=true"
    )
