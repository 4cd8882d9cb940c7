"""Rules and rule sets: the output of every inductive learner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import count
from typing import Any, Self

import numpy as np

from kbl.model import literals
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.formulas import count_formula_terms
from kbl.model.literals import format_word
from kbl.model.predictions import Counts, Decision, NearMiss, Predictions
from kbl.model.results import Result
from kbl.model.rule_matching import find_first_matches
from kbl.model.selectors import Complex, Selector, format_complex
from kbl.model.tables import Table
from kbl.model.trees import Tree
from kbl.support.errors import import_optional
from kbl.support.text_layout import format_count

_MAX_NEAR_MISSES = 3  # in an explanation
_COUNT_DIGITS = 12
_COUNT_BLOCK_ROWS = 2**18  # bounds the time and memory of each sort in `recount`


class RuleStatement:
    """The part of a rule that does not depend on what it concludes. A subclass is a dataclass with these fields."""

    __slots__ = ()

    selectors: Complex
    name: str | None
    note: str | None

    def format_outcome(self) -> str:
        """Return the conclusion and its statistics."""
        raise NotImplementedError

    def format_statement(self, is_default: bool = False) -> str:
        """Return the rule as a line of its block, with `else` for its selectors if it `is_default`."""
        return format_rule(None if is_default else self.selectors, self.format_outcome(), self.name, self.note)

    def __str__(self) -> str:
        return self.format_statement()

    @property
    def annotations(self) -> dict[str, str]:
        """The `name` and the `note`, where the rule has them."""
        return {key: text for key, text in (("name", self.name), ("note", self.note)) if text}


@dataclass(frozen=True, slots=True)
class Rule(RuleStatement):
    selectors: Complex
    label: str
    counts: Counts = field(default_factory=dict, hash=False)
    name: str | None = None  # unique within its rule set
    note: str | None = None
    # The classes under `label` if that is a group of the target's hierarchy. Its rule set fills them in.
    group_leaves: tuple[str, ...] = field(default=(), compare=False, repr=False, kw_only=True)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes for which the rule is correct: its label, or the leaves of the group that it concludes."""
        return self.group_leaves or (self.label,)

    @property
    def correct_weight(self) -> float:
        """The weight of the training examples that it decides correctly."""
        return sum(self.counts.get(label, 0) for label in self.classes)

    @property
    def size(self) -> int:
        return sum(selector.size for selector in self.selectors)

    @property
    def confidence(self) -> float | None:
        """The fraction of the training examples that it decides that have its class."""
        total = sum(self.counts.values())
        return self.correct_weight / total if total else None

    def with_counts(self, counts: Counts) -> Rule:
        return Rule(self.selectors, self.label, counts, self.name, self.note, group_leaves=self.group_leaves)

    def format_outcome(self) -> str:
        return format_word(self.label) + format_counts(self.counts)

    def to_dict(self) -> dict[str, Any]:
        tests = [selector.to_dict() for selector in self.selectors]
        return {"if": tests, "then": self.label, "counts": dict(self.counts), **self.annotations}


class TargetResult(Result):
    """A result that computes `target` from `tested_attributes`, which a subclass has as fields or properties."""

    @cached_property
    def attributes(self: Any) -> tuple[Attribute, ...]:
        return (*self.input_attributes, self.target)

    @cached_property
    def input_attributes(self: Any) -> tuple[Attribute, ...]:
        return list_required_attributes([*self.background, *self.tested_attributes], self.target)


@dataclass(frozen=True, repr=False)
class RuleSet(TargetResult):
    """The first rule that covers a case decides it, else `default`. Without a default the set is partial."""

    target: Attribute
    rules: tuple[Rule, ...]
    default: str | None = None
    default_counts: Counts = field(default_factory=dict, hash=False)
    default_name: str | None = field(default=None, kw_only=True)
    default_note: str | None = field(default=None, kw_only=True)
    tree: Tree | None = field(default=None, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target.nodes:
            object.__setattr__(self, "rules", tuple(map(self._attach_group_leaves, self.rules)))

    def _attach_group_leaves(self, rule: Rule) -> Rule:
        leaves = tuple(sorted(self.target.groups.get(rule.label, ()), key=self.target.codes.__getitem__))
        return rule if leaves == rule.group_leaves else replace(rule, group_leaves=leaves)

    @cached_property
    def size(self) -> int:
        """The size of the selectors, plus the number of terms in the formulas that the learner invented."""
        return sum(rule.size for rule in self.rules) + count_invented_terms(self)

    @property
    def default_rule(self) -> Rule | None:
        """`else`, as a rule that covers everything."""
        if self.default is None:
            return None
        rule = Rule((), self.default, self.default_counts, self.default_name, self.default_note)
        return self._attach_group_leaves(rule) if self.target.nodes else rule

    @property
    def rules_with_default(self) -> tuple[Rule, ...]:
        """The rules and then `else`, if there is one."""
        default_rule = self.default_rule
        return (*self.rules, default_rule) if default_rule else self.rules

    def with_target(self, target: Attribute) -> Self:
        return self if target is self.target else replace(self, target=target)

    def without_annotations(self) -> Self:
        rules = tuple(replace(rule, name=None, note=None) if rule.name or rule.note else rule for rule in self.rules)
        return replace(self, rules=rules, default_name=None, default_note=None)

    def with_default_rule(self, rule: Rule | None) -> Self:
        """Return the same rules with the class, counts, name and note of `rule` as `else`, or without `else`."""
        if rule is None:
            return replace(self, default=None, default_counts={}, default_name=None, default_note=None)
        return replace(
            self, default=rule.label, default_counts=rule.counts, default_name=rule.name, default_note=rule.note
        )

    @cached_property
    def tested_attributes(self) -> tuple[Attribute, ...]:
        """The attributes that the selectors name, in order of first mention."""
        return tuple(
            {selector.attribute.name: selector.attribute for rule in self.rules for selector in rule.selectors}.values()
        )

    @property
    def rule_count(self) -> int:
        return len(self.rules)

    @property
    def has_counts(self) -> bool:
        return bool(self.default_counts) or any(rule.counts for rule in self.rules)

    @property
    def is_total(self) -> bool:
        return self.default is not None

    def describe_size(self) -> str:
        return f"{format_count(self.rule_count, 'rule')}, size {self.size}"

    def to_rule_set(self) -> Self:
        return self

    def iter_selectors(self) -> Iterator[Selector]:
        return (*rule.selectors for rule in self.rules)

    def count_training_examples(self) -> tuple[float, float]:
        """Return the total weight of the counted examples, and the weight of those classified correctly."""
        rules = self.rules_with_default
        total_weight = sum(sum(rule.counts.values()) for rule in rules)
        return total_weight, sum(rule.correct_weight for rule in rules)

    def count_classes(self) -> Counts:
        """Return the weight of the counted examples of each class that has any."""
        totals: dict[str, float] = {}
        for counts in (*(rule.counts for rule in self.rules), self.default_counts):
            for label, weight in counts.items():
                if weight > 0:
                    totals[label] = totals.get(label, 0) + weight
        return totals

    def get_outcome_counts(self) -> list[Counts]:
        """Return the counts of each rule and of `else`.

        A rule without counts is taken as certain, and the leaves of a group that it concludes as equally likely. An
        `else` that decides no example has the counts of all examples.
        """
        rule_counts = [
            rule.counts if any(rule.counts.values()) else dict.fromkeys(rule.classes, 1) for rule in self.rules
        ]
        default_rule = self.default_rule
        if default_rule is None or any(self.default_counts.values()):
            return [*rule_counts, self.default_counts]
        return [*rule_counts, self.count_classes() or dict.fromkeys(default_rule.classes, 1)]

    def explain_row(self, table: Table, row: int) -> Decision:
        """Return the deciding rule, and the earlier rules of other classes that fail on the fewest selectors."""
        case = table.take(np.array([row]))
        index = int(self.find_deciding_rules(case)[0])
        is_default = index == len(self.rules)
        rule = self.default_rule if is_default else self.rules[index]
        label = rule.label if rule else None

        @cache
        def is_violated(selector: Selector) -> bool:
            return not selector.evaluate(case.get_column(selector.attribute))[0]

        near_misses = [
            NearMiss(number, earlier.label, tuple(filter(is_violated, earlier.selectors)))
            for number, earlier in enumerate(self.rules[:index], 1)
            if earlier.label != label
        ]
        nearest = tuple(sorted(near_misses, key=lambda miss: len(miss.failed))[:_MAX_NEAR_MISSES])
        consulted = tuple(selector.attribute for tried in self.rules[: index + 1] for selector in tried.selectors)
        if rule is None:
            return Decision(None, consulted, near_misses=nearest)
        return Decision(rule.format_statement(is_default), consulted, rule.selectors, rule.counts, nearest)

    def find_deciding_rules(self, table: Table) -> Array:
        """Return, for each row, the index of the deciding rule, or `len(rules)` for `else` or no answer."""
        table = table.with_columns(table.get_column(attribute) for attribute in self.tested_attributes)
        return find_first_matches([rule.selectors for rule in self.rules], table)

    def predict(self, table: Table) -> Predictions:
        """Classify the rows of `table`, which must have a column for any attribute that clauses derive."""
        outcomes = [*self.rules, self.default_rule]
        labels = tuple(rule.label if rule else None for rule in outcomes)
        confidences = tuple(rule.confidence if rule else None for rule in outcomes)
        return Predictions(self.find_deciding_rules(table), labels, confidences)

    def recount(self, table: Table) -> Self:
        """Return the same rules, with the class counts of the labelled rows of `table` that each decides."""
        codes, classes = table.get_column(self.target).factorize()
        rule_indices = self.find_deciding_rules(table)
        class_count = max(1, len(classes))
        totals: dict[int, float] = {}
        for start in range(0, len(table), _COUNT_BLOCK_ROWS):
            rows = slice(start, start + _COUNT_BLOCK_ROWS)
            labelled = codes[rows] >= 0
            flat_indices = rule_indices[rows] * np.int64(class_count) + codes[rows]  # in the matrix of rules by classes
            weights = None if table.weights is None else table.weights[rows][labelled]
            for cell, total in _sum_by_key(flat_indices[labelled], weights, (len(self.rules) + 1) * class_count):
                totals[cell] = totals.get(cell, 0) + total
        counts: list[dict[str, float]] = [{} for _ in range(len(self.rules) + 1)]
        for cell, total in sorted(totals.items()):
            if total > 0:
                rule_index, code = divmod(cell, class_count)
                counts[rule_index][classes[code]] = round_count(total)
        return self.with_counts(counts)

    def with_counts(self, counts: Sequence[Counts]) -> Self:
        """Return the same rules with `counts`, which has an element for each rule and then for any `else`."""
        rules = tuple(rule.with_counts(rule_counts) for rule, rule_counts in zip(self.rules, counts))
        return replace(self, rules=rules, default_counts={} if self.default is None else counts[-1])

    def format_block(self) -> str:
        return format_rules_block(self.name, self.target, self.rules, self.default_rule)

    def _get_model_entries(self) -> dict[str, Any]:
        default_annotations = self.default_rule.annotations if self.default_rule else {}
        return {
            "target": self.target.name,
            "default": self.default,
            "default_counts": dict(self.default_counts),
            **{f"default_{key}": text for key, text in default_annotations.items()},
            "attributes": [attribute.to_dict() for attribute in self.attributes],
            "rules": [rule.to_dict() for rule in self.rules],
            **({"clauses": list(map(str, self.clauses))} if self.clauses else {}),
        }

    def to_frame(self) -> Any:
        """Return the rules as a pandas frame, `else` last."""
        return make_rules_frame(
            self.rules,
            self.default_rule,
            ["then", "examples", "confidence", "size"],
            lambda rule: (rule.label, sum(rule.counts.values()), rule.confidence, rule.size),
        )


def make_rules_frame[R: RuleStatement](
    rules: Sequence[R], default: R | None, column_names: Sequence[str], get_cells: Callable[[R], Sequence[Any]]
) -> Any:
    """Return a pandas frame with the number, condition, `column_names` and annotations of each rule and of `else`."""
    entries: list[tuple[int | None, str, R]] = [
        (number, format_complex(rule.selectors), rule) for number, rule in enumerate(rules, 1)
    ]
    if default:
        entries.append((None, "else", default))
    rows = [(number, condition, *get_cells(rule), rule.name, rule.note) for number, condition, rule in entries]
    columns = ["rule", "if", *column_names, "name", "note"]
    return import_optional("pandas", "sklearn").DataFrame(rows, columns=columns).astype({"rule": "Int64"})


def _sum_by_key(keys: Array, weights: Array | None, key_count: int) -> Iterable[tuple[int, float]]:
    """Return each of `keys`, which are below `key_count`, with its total weight."""
    if key_count <= len(keys):
        sums = np.bincount(keys, weights)
        distinct_keys = sums.nonzero()[0]
        return zip(distinct_keys.tolist(), sums[distinct_keys].tolist())
    distinct_keys, inverse = np.unique(keys, return_inverse=True)
    return zip(distinct_keys.tolist(), np.bincount(inverse, weights).tolist())


def format_rules_block(
    name: str, target: Attribute, rules: Iterable[RuleStatement | str], default: RuleStatement | None = None
) -> str:
    heading = f"rules {format_word(name)} for {format_word(target.name)} {{"
    lines = [*rules, default.format_statement(is_default=True)] if default else rules
    return "\n".join([heading, *(f"  {line}" for line in lines), "}"])


def format_rule(selectors: Complex | None, outcome: str, name: str | None, note: str | None) -> str:
    """Return a line of a `rules` block. Its condition is `else` if `selectors` is None."""
    prefix = f"{format_word(name)}: " if name else ""
    suffix = f" note {literals.quote(note)}" if note else ""
    condition = "else" if selectors is None else format_complex(selectors)
    return f"{prefix}{condition} -> {outcome}{suffix}"


def count_invented_terms(result: Result) -> int:
    """Return the number of terms in the formulas of the attributes that the learner of `result` invented."""
    invented_names = result.provenance.invented_attributes if result.provenance else ()
    return count_formula_terms([entry for entry in result.input_attributes if entry.name in invented_names])


def format_counts(counts: Counts) -> str:
    """Return the text that follows a rule's class, such as ` (yes: 3, no: 1)`. It is empty without counts."""
    text = ", ".join(f"{format_word(label)}: {literals.format_number(weight)}" for label, weight in counts.items())
    return f" ({text})" if text else ""


def make_names_unique(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Return `rules` with a suffix such as `.2` on each name that an earlier rule has, as after splitting a rule."""
    rules = tuple(rules)
    taken_names = {rule.name for rule in rules}
    seen_names = set()
    renamed = []
    for rule in rules:
        name = rule.name
        if name and name in seen_names:
            candidates = (f"{rule.name}.{number}" for number in count(2))
            name = next(candidate for candidate in candidates if candidate not in taken_names)
            taken_names.add(name)
        seen_names.add(name)
        renamed.append(replace(rule, name=name))
    return tuple(renamed)


def round_count(total: float) -> float:
    """Round a sum of weights to `_COUNT_DIGITS` significant digits, which removes floating-point error."""
    if type(total) is int and total < 10**_COUNT_DIGITS:
        return total
    return literals.normalize_number(float(f"{total:.{_COUNT_DIGITS}g}"))


def include_operands(attributes: Iterable[Attribute]) -> list[Attribute]:
    """Return `attributes` and the transitive operands of their formulas, each after its operands."""
    attributes_by_name: dict[str, Attribute] = {}

    def visit(attribute: Attribute) -> None:
        if attribute.name not in attributes_by_name:
            for operand in attribute.formula.iter_attributes() if attribute.formula else ():
                visit(operand)
            attributes_by_name[attribute.name] = attribute

    for attribute in attributes:
        visit(attribute)
    return list(attributes_by_name.values())


def list_required_attributes(attributes: Iterable[Attribute], target: Attribute) -> tuple[Attribute, ...]:
    """Return `attributes` with the operands of their formulas, and without `target`."""
    return tuple(attribute for attribute in include_operands(attributes) if attribute.name != target.name)
