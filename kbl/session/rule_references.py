"""Resolution of a rule's number or name to its position in a stored rule set."""

from typing import NamedTuple

from kbl.knowledge.base import KnowledgeBase
from kbl.model.protocols import SupportsAnnotations, SupportsDiff, SupportsNumericRules
from kbl.model.results import Result
from kbl.model.rules import RuleSet
from kbl.support.errors import KblError, NotApplicable, make_unknown_name_error
from kbl.support.text_layout import format_count
lazy from kbl.model.numeric_rules import NumericRuleSet

type AnyRuleSet = RuleSet | NumericRuleSet
type RuleReference = int | str  # a number from 1, a rule's name, or "else"


class RuleLocation(NamedTuple):
    rule_set: AnyRuleSet
    rule_index: int  # into `rules_with_default`

    @property
    def is_default(self) -> bool:
        return self.rule_index == len(self.rule_set.rules)

    def format_rule(self) -> str:
        return self.rule_set.rules_with_default[self.rule_index].format_statement(self.is_default)


def is_editable(result: Result) -> bool:
    """Return whether `result` is printed as a `rules` block, whose rules conclude classes or formulas."""
    return isinstance(result, SupportsAnnotations) and isinstance(result, SupportsDiff | SupportsNumericRules)


def list_rule_sets(kb: KnowledgeBase, result_name: str | None) -> list[AnyRuleSet]:
    """Return the rule set `result_name`, or else all stored rule sets, of which there must be one."""
    if result_name is None:
        results = list(filter(is_editable, kb.results.values()))
        if not results:
            raise KblError("there is no stored rule set", hint="load, type or learn one")
    else:
        results = [kb.get_result(result_name.removeprefix("@"))]
        if not is_editable(results[0]):
            message = f"{results[0].name} is not a rules block"
            raise NotApplicable(message, hint="type its whole block again to change it")
    return list(map(_to_rule_set, results))


def _to_rule_set(result: Result) -> AnyRuleSet:
    assert isinstance(result, SupportsDiff | SupportsNumericRules)
    return result.to_rule_set() if isinstance(result, SupportsDiff) else result.to_numeric_rules()


def select_rule_set(rule_sets: list[AnyRuleSet]) -> AnyRuleSet:
    """Return the only one of `rule_sets`."""
    if len(rule_sets) > 1:
        names = ", ".join(rule_set.name for rule_set in rule_sets)
        raise KblError(f"several rule sets could be meant: {names}", hint=f"name one, as in `of {rule_sets[0].name}`")
    return rule_sets[0]


def locate_rule(kb: KnowledgeBase, rule: RuleReference, result_name: str | None) -> RuleLocation:
    """Return the location of `rule`. Without `result_name`, only one stored rule set may have such a rule."""
    rule_sets = list_rule_sets(kb, result_name)
    if isinstance(rule, str) and rule != "else" and not rule.isdecimal():
        owners = [rule_set for rule_set in rule_sets if rule in _list_rule_names(rule_set)]
        if not owners:
            known_names = [*_list_rule_names(rule_set) for rule_set in rule_sets]
            raise make_unknown_name_error("rule", rule, list(filter(None, known_names)))
        rule_set = select_rule_set(owners)
        return RuleLocation(rule_set, _list_rule_names(rule_set).index(rule))
    rule_set = select_rule_set(rule_sets)
    if rule == "else":
        if rule_set.default is None:
            raise KblError(f"{rule_set.name} has no else")
        return RuleLocation(rule_set, len(rule_set.rules))
    if not 1 <= int(rule) <= len(rule_set.rules):
        raise KblError(f"there is no rule {rule}: {rule_set.name} has {format_count(len(rule_set.rules), 'rule')}")
    return RuleLocation(rule_set, int(rule) - 1)


def _list_rule_names(rule_set: AnyRuleSet) -> list[str | None]:
    return [rule.name for rule in rule_set.rules_with_default]
