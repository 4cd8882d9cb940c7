"""Which verbs work on which model types. A verb checks its result here before it does any work."""

from collections.abc import Callable
from typing import NamedTuple

from kbl.knowledge.base import KnowledgeBase
from kbl.model.protocols import (
    SupportsDecide,
    SupportsDiff,
    SupportsDraw,
    SupportsExplain,
    SupportsNumericRules,
    SupportsPredict,
    SupportsProve,
    SupportsRecords,
    SupportsRegression,
    SupportsTarget,
)
from kbl.model.results import Result
from kbl.probability.protocols import SupportsInfer, is_unsupervised
from kbl.support.errors import NotApplicable
lazy from kbl.knowledge.clause_classifier import to_rule_set
lazy from kbl.knowledge.predicates import can_predict
lazy from kbl.model.situations import Situation
lazy from kbl.session.rule_references import is_editable


class Requirement(NamedTuple):
    """What a verb needs of a result."""

    description: str
    is_met: Callable[[KnowledgeBase, Result], bool]


def _defines_target(kb: KnowledgeBase, result: Result) -> bool:
    """Return whether `result` is a set of clauses for the target. An empty set gives every case the default class."""
    return isinstance(result, SupportsProve) and (can_predict(kb, result) or bool(kb.target and not result.clauses))


def _has_target(kb: KnowledgeBase, result: Result) -> bool:
    return isinstance(result, SupportsPredict | SupportsRegression) or _defines_target(kb, result)


def _can_explain(kb: KnowledgeBase, result: Result) -> bool:
    return _has_target(kb, result) and isinstance(result, SupportsExplain | SupportsNumericRules | SupportsProve)


def _has_class_rules(kb: KnowledgeBase, result: Result) -> bool:
    return isinstance(result, SupportsDiff) or to_rule_set(kb, result) is not None


def _has_rules(kb: KnowledgeBase, result: Result) -> bool:
    return isinstance(result, SupportsNumericRules) or _has_class_rules(kb, result)


def _can_recount(kb: KnowledgeBase, result: Result) -> bool:
    """Return whether `result` is a rule set whose target the examples may record, as they do not record clusters."""
    target = kb.get_target_of(result)
    return is_editable(result) and (not is_unsupervised(result) or bool(target and target.name in kb.source))


REQUIREMENTS = frozendict(
    predict=Requirement("a model with a target", _has_target),
    explain=Requirement("a model that explains its predictions", _can_explain),
    consult=Requirement("rules that conclude classes", _has_class_rules),
    compare=Requirement(
        "a model of examples", lambda kb, result: isinstance(result, SupportsTarget | SupportsProve | SupportsInfer)
    ),
    validate=Requirement("a rule set", lambda kb, result: isinstance(result, SupportsDiff | SupportsNumericRules)),
    diff=Requirement(
        "a classifier, a rule set or clauses",
        lambda kb, result: isinstance(result, SupportsPredict | SupportsNumericRules | SupportsProve),
    ),
    audit=Requirement("rules that test attributes", _has_rules),
    recount=Requirement("a rule set whose target the examples record", _can_recount),
    infer=Requirement("a Bayesian network", lambda kb, result: isinstance(result, SupportsInfer)),
    decide=Requirement("a decision", lambda kb, result: isinstance(result, SupportsDecide)),
    map=Requirement("a case block", lambda kb, result: isinstance(result, Situation)),
    draw=Requirement(
        "a model that has a picture",
        lambda kb, result: isinstance(
            result, SupportsDraw | SupportsDiff | SupportsNumericRules | SupportsProve | SupportsInfer
        ),
    ),
)


def is_supported(kb: KnowledgeBase, result: Result, verb: str) -> bool:
    return REQUIREMENTS[verb].is_met(kb, result)


def require_support(kb: KnowledgeBase, result: Result, verb: str, subject: str | None = None) -> None:
    """Raise `NotApplicable` unless `verb` works on `result`. The error lists the verbs that do.

    `subject` replaces `verb` in the message, for an option or a predicate that needs what `verb` needs.
    """
    if is_supported(kb, result, verb):
        return
    requirement = REQUIREMENTS[verb].description
    message = f"{subject or verb} needs {requirement}, and {result.name} is {describe_model_type(kb, result)}"
    supported_verbs = ", ".join(other for other in REQUIREMENTS if is_supported(kb, result, other))
    raise NotApplicable(message, hint=f"it works in {supported_verbs} and export" if supported_verbs else "export it")


def describe_model_type(kb: KnowledgeBase, result: Result) -> str:
    """Return the type of `result` as a noun phrase, such as "a rule set"."""
    match result:
        case SupportsDiff():
            return "a clustering" if is_unsupervised(result) else "a rule set"
        case SupportsNumericRules():
            return "a numeric rule set"
        case SupportsProve():
            return "a set of clauses" if _has_class_rules(kb, result) else "a set of relational clauses"
        case SupportsInfer():
            return "a Bayes classifier" if isinstance(result, SupportsTarget) else "a Bayesian network"
        case SupportsRecords():
            return "a numeric case model" if isinstance(result, SupportsRegression) else "a case model"
        case SupportsDecide():
            return "a decision"
        case Situation():
            return "a case block"
    return f"a model of the type {getattr(result, 'kind', type(result).__name__)}"
