"""The result of a diff, and its text and JSON forms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from kbl.analysis.cases.constraints import ConstraintUse
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.line_wrapping import wrap_text
from kbl.analysis.rule_changes import AnyRuleSet, RuleChanges, find_rule_changes
from kbl.model.attributes import Attribute
from kbl.model.literals import format_word
from kbl.model.selectors import Complex, format_complex
from kbl.model.text_format import (
    DEFAULT_ITEM_LIMIT,
    format_case_count,
    format_large_count,
    format_outcome,
    format_percent,
    format_rule_numbers,
    join_paragraphs,
)
from kbl.support.diagnostics import format_parameter
from kbl.support.display import HtmlDisplay
from kbl.support.text_layout import align_columns, format_count


def _format_examples(row_count: int, weight: float, is_weighted: bool) -> str:
    text = format_count(row_count, "example")
    return f"{text} of weight {weight:,.12g}" if is_weighted and row_count else text


@dataclass(frozen=True)
class Region:
    """The cases on which a pair of rules disagrees: those that match `selectors` and no `unless` rule."""

    left_rule: int | None  # None for `else`, and for no answer
    right_rule: int | None
    left: str | None  # the class; None is no answer
    right: str | None
    selectors: Complex
    witness: Witness
    left_unless: tuple[int, ...] = ()  # the earlier rules that cover a part of `selectors`
    right_unless: tuple[int, ...] = ()
    cases: int | None = None
    examples: int = 0
    weight: float = 0  # of its examples
    counts: Mapping[str, float] = field(default_factory=dict)  # the weight of its labelled examples, by class
    target: Attribute = field(kw_only=True, repr=False, compare=False)
    has_rules: tuple[bool, bool] = (True, True)  # of each side's model

    def get_correct_weight(self, label: str | None) -> float:
        """Return the weight of the region's examples whose class is `label`, or lies under it."""
        return sum(weight for leaf, weight in self.counts.items() if self.target.is_within(leaf, label))

    def format_lines(self, left_name: str, right_name: str, has_examples: bool, is_weighted: bool) -> list[str]:
        """Return a heading with the conditions, a line for each side's outcome, and the witness."""
        condition = "reaches these rules" if any(self.has_rules) else "gets these answers"
        heading = format_complex(self.selectors) if self.selectors else f"any case that {condition}"
        sizes = [_format_examples(self.examples, self.weight, is_weighted)] if has_examples else []
        if self.cases:
            sizes.append(format_case_count(self.cases))
        if sizes:
            heading += f"  ({', '.join(sizes)})"
        return [heading, *self._format_details(left_name, right_name)]

    def _format_details(self, left_name: str, right_name: str) -> list[str]:
        rows = [
            self._format_side(left_name, self.left_rule, self.left, self.left_unless, self.has_rules[0]),
            self._format_side(right_name, self.right_rule, self.right, self.right_unless, self.has_rules[1]),
        ]
        nonempty_columns = [column for column in zip(*rows) if any(column)]
        return [*align_columns(zip(*nonempty_columns)), self.format_witness()]

    def format_witness(self) -> str:
        return str(self.witness)

    def _format_side(
        self, name: str, rule_number: int | None, label: str | None, unless: tuple[int, ...], has_rules: bool
    ) -> list[str]:
        outcome = format_outcome(label, rule_number) if has_rules or label is None else format_word(label)
        score = f"right on {self.get_correct_weight(label):,.12g}" if self.counts else ""
        exceptions = f"(except the cases of {format_rule_numbers(unless)})" if unless else ""
        return [f"{format_word(name)}:", outcome, score, exceptions]

    def to_dict(self, is_weighted: bool = False) -> dict[str, Any]:
        return {
            "left_rule": self.left_rule,
            "right_rule": self.right_rule,
            "left": self.left,
            "right": self.right,
            "if": [selector.to_dict() for selector in self.selectors],
            "unless": {"left": list(self.left_unless), "right": list(self.right_unless)},
            "cases": self.cases,
            "examples": self.examples,
            **({"weight": self.weight} if is_weighted else {}),
            **self._get_score_entries(),
            **self.witness.to_dict(),
        }

    def _get_score_entries(self) -> dict[str, Any]:
        return {
            "left_correct": self.get_correct_weight(self.left),
            "right_correct": self.get_correct_weight(self.right),
        }


@dataclass(frozen=True, repr=False)
class Diff(HtmlDisplay):
    """The disagreements between two results. A verdict is True or False if proved, and otherwise None."""

    left: str
    right: str
    equivalent: bool | None  # on the cases with no unknown or unseen value; for a policy, the same as `obeys`
    regions: tuple[Region, ...] = ()  # those with most examples first
    apart: tuple[Region, ...] = ()  # the regions that need an unknown or unseen value; none for a policy
    identical: bool | None = None  # on every case, with unknown and unseen values too
    same_actions: bool | None = None  # wherever the class is the same; None unless there are payoffs and `equivalent`
    action_regions: tuple[Region, ...] = ()  # the class is the same, and `left` and `right` are the payoff actions
    cases: int | None = None
    disagree: int | None = None
    complete: bool = True  # whether every region is listed
    policy: bool = False  # whether only the cases that `right` answers were compared
    examples: int = 0
    examples_disagree: int = 0
    weighted: bool = False  # whether the examples have weights
    weight: float = 0  # of all examples
    weight_disagree: float = 0
    independent: tuple[str, ...] = ()  # derived attributes that were allowed any value
    constraint_use: ConstraintUse = ConstraintUse()
    notes: tuple[str, ...] = ()
    rule_sets: tuple[AnyRuleSet, AnyRuleSet] | None = field(default=None, compare=False)  # None for relational clauses

    @cached_property
    def rule_changes(self) -> RuleChanges | None:
        """The rules that `right` adds to `left`, removes and changes."""
        return find_rule_changes(*self.rule_sets) if self.rule_sets else None

    def _is_revision(self) -> bool:
        """Return whether the sides are two versions of one rule set, whose changed rules are then worth listing.

        Between equivalent versions they are listed only if rules have names or notes, which equivalence does not cover.
        """
        if self.policy or self.rule_sets is None or not self.rule_changes:
            return False
        if self.identical and not self.action_regions:
            return any(rule.annotations for rules in self.rule_sets for rule in rules.rules_with_default)
        return self.rule_changes.has_common_rule or self.left.rpartition(".")[2] == self.right.rpartition(".")[2]

    @property
    def obeys(self) -> bool | None:
        """Whether `left` agrees with the policy wherever the policy answers. None if `policy` is False."""
        return self.identical if self.policy else None

    @property
    def verdict(self) -> str:
        left, right = format_word(self.left), format_word(self.right)
        if self.policy:
            return {
                True: f"{left} obeys {right}: wherever {right} answers, {left} gives the same answer.",
                False: f"{left} does not obey {right}.",
                None: f"Undecided: {left} was shown neither to obey {right} nor to go against it.",
            }[self.obeys]
        scope = "every case" if self.identical else "every case with no unknown or unseen value"
        if self.same_actions is False:
            return f"{left} and {right} give the same class in {scope}, but differ in their payoff actions."
        return {
            True: f"{left} and {right} are equivalent: they agree on {scope}.",
            False: f"{left} and {right} differ.",
            None: f"Undecided: {left} and {right} were shown neither to be equivalent nor to differ.",
        }[self.equivalent]

    def format_summary(self) -> list[str]:
        """Return the verdict, the extent of the disagreement and the notes."""
        lines = [self.verdict]
        if self.cases and self.disagree:
            percentage = format_percent(Fraction(self.disagree, self.cases))
            counts = f"{format_large_count(self.disagree)} of {format_case_count(self.cases)}"
            lines.append(f"They disagree on {counts} ({percentage}).")
        if self.examples and not self.identical:
            lines.append(self._format_example_disagreement())
        return [*lines, *self.constraint_use.format_notes(), *self.notes]

    def _format_example_count(self) -> str:
        text = f"They disagree on {self.examples_disagree:,} of {format_count(self.examples, 'example')}"
        if self.weighted:
            text += f", which is {self.weight_disagree:,.12g} of a total weight of {self.weight:,.12g}"
        return text

    def _format_example_disagreement(self) -> str:
        """Return how many examples the sides disagree on and, if the regions hold them all, each side's score."""
        text = self._format_example_count()
        regions = [*self.regions, *self.apart]
        covers_all_examples = sum(region.examples for region in regions) == self.examples_disagree
        left_correct = sum(region.get_correct_weight(region.left) for region in regions)
        right_correct = sum(region.get_correct_weight(region.right) for region in regions)
        if covers_all_examples and (left_correct or right_correct):
            text += (
                f": {'by weight, ' if self.weighted else ''}{format_word(self.left)} is right on {left_correct:,.12g}"
            )
            text += f" and {format_word(self.right)} on {right_correct:,.12g}"
        return f"{text}."

    def format_text(
        self, item_limit: int | None = DEFAULT_ITEM_LIMIT, *, rules: bool | None = None, width: int | None = None
    ) -> str:
        """Return the changed rules, the summary and the regions: `item_limit` of each kind, or all if it is None.

        `rules` says whether to list the changed rules; by default, for two versions of one rule set. Lines are wrapped
        to `width`.
        """
        paragraphs = [self.format_summary()]
        if (self._is_revision() if rules is None else rules) and self.rule_changes is not None:
            paragraphs.insert(0, self.rule_changes.format_lines(item_limit))
        region_number = 0
        regions_by_kind = {
            "of disagreement": self.regions,
            "with the same class and different actions": self.action_regions,
            "only with an unknown or unseen value": self.apart,
        }
        for kind, regions in regions_by_kind.items():
            if regions:
                qualifier = "" if self.complete else ", and perhaps more"
                paragraphs.append([f"{format_count(len(regions), 'region')} {kind}{qualifier}:"])
            for region in regions[:item_limit]:
                region_number += 1
                heading, *details = region.format_lines(
                    self.left, self.right, has_examples=bool(self.examples), is_weighted=self.weighted
                )
                paragraphs.append([f"{region_number:>3}. {heading}", *(f"     {line}" for line in details)])
            if item_limit is not None and len(regions) > item_limit:
                omitted_count = len(regions) - item_limit
                paragraphs.append([f"     and {omitted_count:,} more ({format_parameter('item_limit')} lists them)"])
        return wrap_text(join_paragraphs(paragraphs), width)

    def __repr__(self) -> str:
        return self.format_text()

    def _get_action_entries(self) -> dict[str, Any]:
        regions = [region.to_dict(self.weighted) for region in self.action_regions]
        return {"same_actions": self.same_actions, "action_regions": regions}

    def to_dict(self) -> dict[str, Any]:
        return {
            "left": self.left,
            "right": self.right,
            **({"obeys": self.obeys} if self.policy else {}),
            "rules": None if self.rule_changes is None else self.rule_changes.to_dict(),
            "equivalent": self.equivalent,
            "identical": self.identical,
            "cases": self.cases,
            "disagree": self.disagree,
            "complete": self.complete,
            "examples": self.examples,
            "examples_disagree": self.examples_disagree,
            **({"weight": self.weight, "weight_disagree": self.weight_disagree} if self.weighted else {}),
            "regions": [region.to_dict(self.weighted) for region in self.regions],
            "apart": [region.to_dict(self.weighted) for region in self.apart],
            **(self._get_action_entries() if self.same_actions is not None or self.action_regions else {}),
            "independent": list(self.independent),
            **self.constraint_use.to_dict(),
            "notes": list(self.notes),
        }
