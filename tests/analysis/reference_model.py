"""Small random knowledge bases, each with an independent Python model that enumerates every case.

A case is a dict from attribute name to value, with None for unknown.
"""

import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import kbl

CLASSES = ["p", "q", "r"]
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
DATES = ["2020-02-28", "2020-02-29", "2020-03-01"]
FOOD_GROUPS = {"fruit": {"fig", "plum", "sloe"}, "stone": {"plum", "sloe"}}


class Domain(NamedTuple):
    declaration: str | None = None
    values: list | None = None  # the ordinary values; of an infinite domain, one from each interval between bounds
    bounds: list | None = None  # the constants that comparisons use
    unseen_values: tuple = ()


OBSERVED_DOMAINS = {
    "colour": Domain("{red, green, blue}", ["red", "green", "blue"]),
    "city": Domain("{ely, york, ...}", ["ely", "york"], unseen_values=("bath",)),
    "size": Domain("{s < m < l}", ["s", "m", "l"]),
    "food": Domain("{fruit: {fig, stone: {plum, sloe}}, nut}", ["fig", "plum", "sloe", "nut"]),
    "flag": Domain("boolean", ["false", "true"]),
    "count": Domain("integer 0..4", [0, 1, 2, 3, 4], bounds=[0, 1, 2, 2.5, 3, 4]),
    "day": Domain(f"date {DATES[0]}..{DATES[-1]}", DATES, bounds=DATES),
    "real": Domain("number", [0.5, 1, 1.5, 2, 2.5], bounds=[1, 2]),
    "score": Domain("integer ...", [0, 1, 2, 3], bounds=[1, 2], unseen_values=(1.5,)),
}


@dataclass
class Condition:
    text: str
    evaluate: Callable  # from a case to a bool


class ReferenceRule(NamedTuple):
    conditions: list
    label: str


class ReferenceRuleSet(NamedTuple):
    rules: list
    default: str | None


class Decision(NamedTuple):
    rule_number: int | None  # None for the default
    label: str | None


class RandomProblem:
    """Three observed attributes, up to two derived ones, `never` constraints and examples.

    `with_independent` adds a derived attribute whose definition the analysis cannot encode.
    """

    def __init__(self, rng, example_count=6, with_independent=False):
        self.rng = rng
        self.observed_names = rng.sample(sorted(OBSERVED_DOMAINS), 3)
        if with_independent and "real" not in self.observed_names:
            self.observed_names[0] = "real"
        self.domains = {name: OBSERVED_DOMAINS[name] for name in self.observed_names}
        self.source_lines = [f"attribute {name}: {domain.declaration}" for name, domain in self.domains.items()]
        self.source_lines += ["attribute class: {p, q, r}", "target class"]

        self.derivations = {}
        definers = [self._define_votes, self._define_scaled, self._define_risky, self._define_grade, self._define_ratio]
        for define_attribute in rng.sample(definers, 2):
            if rng.random() < 0.6:
                define_attribute()
        if with_independent:
            self._define_square()
        self.constraints = [self.make_conditions(2) for _ in range(rng.choice([0, 0, 1, 2]))]
        self.source_lines += [f"never {format_conditions(conditions)}" for conditions in self.constraints]

        self.cases = [case for case in self._enumerate_cases() if self.is_feasible(case)]
        self.ordinary_cases = [case for case in self.cases if self.is_ordinary(case)]
        self.examples = []
        if seen_cases := [case for case in self.cases if not has_unseen_value(case)]:
            self.examples = [(rng.choice(seen_cases), rng.choice(CLASSES)) for _ in range(example_count)]
            self.source_lines += self._format_examples()

    def derive_case(self, values):
        """Return the case with the observed attributes of `values` and the computed derived ones."""
        case = {name: values[name] for name in self.observed_names}
        for name, compute_value in self.derivations.items():
            case[name] = compute_value(case)
        return case

    def is_feasible(self, case):
        return not any(covers(conditions, case) for conditions in self.constraints)

    def is_ordinary(self, case):
        return all(case[name] is not None for name in self.observed_names) and not has_unseen_value(case)

    def make_conditions(self, count):
        return [self._make_selector(self.rng.choice(sorted(self.domains))) for _ in range(count)]

    def make_rule_set(self, max_rules=5):
        rng = self.rng
        rules = [
            ReferenceRule(self.make_conditions(rng.randint(1, 3)), rng.choice(CLASSES))
            for _ in range(rng.randint(0, max_rules))
        ]
        return ReferenceRuleSet(rules, default=rng.choice([*CLASSES, None, None]))

    def load_workbench(self, **rule_sets):
        lines = list(self.source_lines)
        for name, (rules, default) in rule_sets.items():
            lines.append(f"rules {name} for class {{")
            lines += [f"{format_conditions(rule.conditions)} -> {rule.label}" for rule in rules]
            if default:
                lines.append(f"else -> {default}")
            lines.append("}")
        return kbl.loads("\n".join(lines) + "\n")

    def _enumerate_cases(self):
        domains = [self.domains[name] for name in self.observed_names]
        for row in itertools.product(*([*domain.values, None, *domain.unseen_values] for domain in domains)):
            yield self.derive_case(dict(zip(self.observed_names, row)))

    def _format_examples(self):
        rows = [[*self.observed_names, "class"]]
        for case, label in self.examples:
            rows.append([*("?" if case[name] is None else str(case[name]) for name in self.observed_names), label])
        return ["examples {", *map(", ".join, rows), "}"]

    def _make_selector(self, name):
        rng = self.rng
        if rng.random() < 0.08:
            state = rng.choice(["known", "unknown"])
            return Condition(f"[{name} is {state}]", lambda case: (case[name] is None) == (state == "unknown"))
        if self.domains[name].bounds or (name == "size" and rng.random() < 0.5):
            text, accepts_value = self._make_comparison(name)
        else:
            text, accepts_value = self._make_membership_test(name)
        accepts_unknown = rng.random() < 0.2
        return Condition(
            f"[{text} or unknown]" if accepts_unknown else f"[{text}]",
            lambda case: accepts_unknown if case[name] is None else accepts_value(case[name]),
        )

    def _make_comparison(self, name):
        domain = self.domains[name]
        symbol = self.rng.choice(sorted(COMPARISONS))
        bound = self.rng.choice(domain.bounds or domain.values)
        get_rank = domain.values.index if name == "size" else lambda value: value
        return f"{name} {symbol} {bound}", lambda value: COMPARISONS[symbol](get_rank(value), get_rank(bound))

    def _make_membership_test(self, name):
        listed_values = self.rng.sample(self._get_testable_values(name), self.rng.choice([1, 1, 2]))
        leaves = {*get_leaves(value) for value in listed_values}
        is_negated = self.rng.random() < 0.3
        text = f"{name} {'not in' if is_negated else 'in'} {{{', '.join(listed_values)}}}"
        return text, lambda value: (value in leaves) != is_negated

    def _make_goal(self, variable_index):
        name = self.rng.choice([name for name in self.observed_names if name != "day"])
        if bounds := self.domains[name].bounds:
            bound = self.rng.choice(bounds)
            text = f"{name}(E, V{variable_index}), V{variable_index} > {bound}"
            return Condition(text, lambda case: case[name] is not None and case[name] > bound)
        value = self.rng.choice(self._get_testable_values(name))
        is_negated = self.rng.random() < 0.3
        text = f"not {name}(E, {value})" if is_negated else f"{name}(E, {value})"
        return Condition(text, lambda case: (case[name] in get_leaves(value)) != is_negated)

    def _get_testable_values(self, name):
        values = self.domains[name].values
        return [*values, *FOOD_GROUPS] if name == "food" else values

    def _add_derived(self, name, source_lines, domain, compute_value):
        self.source_lines += source_lines
        self.domains[name] = domain
        self.derivations[name] = compute_value

    def _define_votes(self):
        first, second, third = self.make_conditions(3)

        def compute_votes(case):
            return first.evaluate(case) + second.evaluate(case) + 2 * third.evaluate(case)

        line = f"attribute votes = {first.text} + {second.text} + 2 * {third.text}"
        self._add_derived("votes", [line], Domain(bounds=[0, 1, 2, 3]), compute_votes)

    def _define_scaled(self):
        name = self.observed_names[0]

        def compute_scaled(case):
            return None if case[name] is None else 3 - case[name] * 2

        if name in ("real", "count"):
            self._add_derived("scaled", [f"attribute scaled = 3 - {name} * 2"], Domain(bounds=[1, -1]), compute_scaled)

    def _define_ratio(self):
        def compute_ratio(case):
            return None if case["count"] in (None, 2) else case["count"] / (case["count"] - 2)

        if "count" in self.observed_names:
            line = "attribute ratio = count / (count - 2)"
            self._add_derived("ratio", [line], Domain(bounds=[-1, 0, 2]), compute_ratio)

    def _define_square(self):
        def compute_square(case):
            return None if case["real"] is None else case["real"] * case["real"]

        self._add_derived("square", ["attribute square = real * real"], Domain(bounds=[-1, 1, 4]), compute_square)

    def _define_risky(self):
        bodies = [[self._make_goal(index) for index in range(self.rng.randint(1, 2))] for _ in range(2)]

        def compute_risky(case):
            return "true" if any(covers(body, case) for body in bodies) else "false"

        clauses = [f"risky(E) :- example(E), {', '.join(goal.text for goal in body)}." for body in bodies]
        lines = ["attribute risky: boolean", *clauses]
        self._add_derived("risky", lines, Domain(values=["false", "true"]), compute_risky)

    def _define_grade(self):
        if "colour" not in self.observed_names:
            return
        goal = self._make_goal(0)

        def compute_grade(case):
            if case["colour"] == "red":
                return "hot"
            return "cold" if case["colour"] == "green" and goal.evaluate(case) else None

        lines = [
            "attribute grade: {hot, cold, mild}",
            "grade(E, hot) :- colour(E, red).",
            f"grade(E, cold) :- colour(E, green), {goal.text}.",
        ]
        self._add_derived("grade", lines, Domain(values=["hot", "cold", "mild"]), compute_grade)


def get_leaves(value):
    return FOOD_GROUPS.get(value, {value})


def format_conditions(conditions):
    return "".join(condition.text for condition in conditions)


def has_unseen_value(values):
    """Return whether `values` has an undeclared city or a fractional score."""
    score = values.get("score")
    return values.get("city") not in (None, "ely", "york") or (score is not None and score % 1 > 0)


def covers(conditions, case):
    return all(condition.evaluate(case) for condition in conditions)


def classify_case(rule_set, case):
    """Return the decision of the first rule that covers `case`, or of the default."""
    for number, rule in enumerate(rule_set.rules, 1):
        if covers(rule.conditions, case):
            return Decision(number, rule.label)
    return Decision(None, rule_set.default)


def satisfies_json_selectors(selectors, case):
    def satisfies_selector(selector):
        value = case[selector["attribute"]]
        if value is None:
            return selector.get("unknown", False)
        if "in" in selector or "not_in" in selector:
            listed_values = selector.get("in", selector.get("not_in"))
            is_listed = value in (listed_values if isinstance(value, str) else map(float, listed_values))
            return is_listed == ("in" in selector)
        return all(compare(value, selector[symbol]) for symbol, compare in COMPARISONS.items() if symbol in selector)

    return all(map(satisfies_selector, selectors))
