"""The rules that were added, removed and changed between two rule sets, by their text. Counts are not compared."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from typing import Any

from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.rules import Rule, RuleSet, format_rule
from kbl.support.diagnostics import format_parameter

type AnyRuleSet = RuleSet | NumericRuleSet

_MIN_SIMILARITY = 0.5  # of two unnamed rules with one class, for one to count as an edit of the other
_MAX_SIMILARITY_PAIRS = 250_000  # bounds the quadratic search; beyond it such rules count as removed and added


@dataclass(frozen=True, eq=False)
class NumberedRule:
    number: int | None  # None for `else`
    rule: Rule | NumericRule
    conditions: frozenset[str]  # as text, since each side has its own copies of the attributes

    @property
    def title(self) -> str:
        return "else" if self.number is None else f"rule {self.number}"

    @property
    def statement(self) -> str:
        rule = self.rule
        return format_rule(None if self.number is None else rule.selectors, self.conclusion, rule.name, rule.note)

    @property
    def conclusion(self) -> str:
        """The class or the formula, as it is written."""
        return format_word(self.rule.label) if isinstance(self.rule, Rule) else str(self.rule.formula)

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.number, "name": self.rule.name, "statement": self.statement}


@dataclass(frozen=True)
class ChangedRule:
    left: NumberedRule
    right: NumberedRule
    aspects: tuple[str, ...]  # of conditions, class or formula, name, note and order

    def format_lines(self) -> list[str]:
        previous_title = "" if self.left.number == self.right.number else f", was {self.left.title}"
        heading = f"changed {self.right.title}{previous_title} ({', '.join(self.aspects)}):"
        if self.aspects == ("order",):
            return [f"{heading} {self.right.statement}"]
        return [heading, f"  - {self.left.statement}", f"  + {self.right.statement}"]

    def to_dict(self) -> dict[str, Any]:
        return {"left": self.left.to_dict(), "right": self.right.to_dict(), "aspects": list(self.aspects)}


@dataclass(frozen=True)
class RuleChanges:
    """What turns the left rule set into the right one."""

    added: tuple[NumberedRule, ...]
    removed: tuple[NumberedRule, ...]
    changed: tuple[ChangedRule, ...]
    unchanged_count: int
    has_common_rule: bool  # whether the sides share a rule's name, or a whole rule other than `else`

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    def format_lines(self, item_limit: int | None) -> list[str]:
        """Return a line of totals, and the first `item_limit` rules of each kind."""
        entries_by_kind = {
            "added": [[f"added {rule.title}: {rule.statement}"] for rule in self.added],
            "removed": [[f"removed {rule.title}: {rule.statement}"] for rule in self.removed],
            "changed": [change.format_lines() for change in self.changed],
        }
        totals = ", ".join(f"{len(entries):,} {kind}" for kind, entries in entries_by_kind.items())
        lines = [f"Rules: {totals}, {self.unchanged_count:,} unchanged."]
        for kind, entries in entries_by_kind.items():
            lines += (f"  {line}" for entry in entries[:item_limit] for line in entry)
            if omitted_count := len(entries) - len(entries[:item_limit]):
                lines.append(f"  and {omitted_count:,} more {kind} ({format_parameter('item_limit')} lists them)")
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {
            "added": [rule.to_dict() for rule in self.added],
            "removed": [rule.to_dict() for rule in self.removed],
            "changed": [change.to_dict() for change in self.changed],
            "unchanged": self.unchanged_count,
        }


def find_rule_changes(left: AnyRuleSet, right: AnyRuleSet) -> RuleChanges:
    """Pair the rules by name, then by conditions and class, then by conditions, and then by similar conditions."""
    matcher = _RuleMatcher(_number_rules(left), _number_rules(right))
    matcher.match_equal(lambda item: item.rule.name)
    matcher.match_equal(lambda item: (item.conditions, item.conclusion) if item.number else None)
    has_common_rule = bool(matcher.pairs)
    matcher.match_equal(lambda item: item.conditions if item.number else "else")
    matcher.match_similar()
    pairs = sorted(matcher.pairs, key=lambda pair: pair[1].number or len(right.rules) + 1)
    moved_numbers = _find_moved_numbers(pairs)
    changes = [ChangedRule(old, new, tuple(_iter_aspects(old, new, old.number in moved_numbers))) for old, new in pairs]
    changed = tuple(change for change in changes if change.aspects)
    return RuleChanges(tuple(matcher.right), tuple(matcher.left), changed, len(pairs) - len(changed), has_common_rule)


def _number_rules(rule_set: AnyRuleSet) -> list[NumberedRule]:
    rules: Sequence[Rule | NumericRule] = rule_set.rules_with_default
    format_selector = cache(str)  # the rules of a tree share most selectors
    return [
        NumberedRule(
            number if number <= len(rule_set.rules) else None, rule, frozenset(map(format_selector, rule.selectors))
        )
        for number, rule in enumerate(rules, 1)
    ]


class _RuleMatcher:
    """Moves rules from `left` and `right`, which hold the unmatched ones in order, to `pairs`."""

    def __init__(self, left: list[NumberedRule], right: list[NumberedRule]) -> None:
        self.left = left
        self.right = right
        self.pairs: list[tuple[NumberedRule, NumberedRule]] = []

    def match_equal(self, get_key: Callable[[NumberedRule], Hashable]) -> None:
        """Pair the rules with equal keys, in order. The key None matches nothing."""
        right_by_key: dict[Hashable, deque[NumberedRule]] = defaultdict(deque)
        for item in self.right:
            right_by_key[get_key(item)].append(item)
        right_by_key.pop(None, None)
        for item in self.left:
            if candidates := right_by_key.get(get_key(item)):
                self.pairs.append((item, candidates.popleft()))
        self._remove_paired()

    def match_similar(self) -> None:
        """Pair the rules of one class, the most similar first."""
        if len(self.left) * len(self.right) > _MAX_SIMILARITY_PAIRS:
            return
        scored_pairs = [(_compute_similarity(old, new), old, new) for old in self.left for new in self.right]
        paired: set[NumberedRule] = set()
        for similarity, old, new in sorted(scored_pairs, key=lambda entry: -entry[0]):
            if similarity >= _MIN_SIMILARITY and paired.isdisjoint((old, new)):
                paired |= {old, new}
                self.pairs.append((old, new))
        self._remove_paired()

    def _remove_paired(self) -> None:
        paired = {*pair for pair in self.pairs}
        self.left = [item for item in self.left if item not in paired]
        self.right = [item for item in self.right if item not in paired]


def _compute_similarity(old: NumberedRule, new: NumberedRule) -> float:
    """Return the mean of the Dice coefficients of the conditions and of the tested attributes.

    It is 0 for `else`, for different classes, and for two named rules, whose names show that they are distinct.
    """
    has_other_class = isinstance(new.rule, Rule) and old.conclusion != new.conclusion
    if has_other_class or not (old.conditions and new.conditions) or (old.rule.name and new.rule.name):
        return 0
    old_names, new_names = ({selector.attribute.name for selector in item.rule.selectors} for item in (old, new))
    condition_overlap = len(old.conditions & new.conditions) / (len(old.conditions) + len(new.conditions))
    return condition_overlap + len(old_names & new_names) / (len(old_names) + len(new_names))


def _find_moved_numbers(pairs: list[tuple[NumberedRule, NumberedRule]]) -> set[int]:
    """Return the left numbers of the rules whose order relative to the others changed. `pairs` is in right order."""
    numbers = [old.number for old, new in pairs if old.number and new.number]
    blocks = SequenceMatcher(None, numbers, sorted(numbers), autojunk=False).get_matching_blocks()
    return set(numbers) - {*numbers[block.a : block.a + block.size] for block in blocks}


def _iter_aspects(old: NumberedRule, new: NumberedRule, is_moved: bool) -> Iterator[str]:
    differences = {
        "conditions": old.conditions != new.conditions,
        "class" if isinstance(new.rule, Rule) else "formula": old.conclusion != new.conclusion,
        "name": old.rule.name != new.rule.name,
        "note": old.rule.note != new.rule.note,
        "order": is_moved,
    }
    return (aspect for aspect, differs in differences.items() if differs)
