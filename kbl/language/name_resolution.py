"""Name resolution for selectors, formulas, rule sets and models."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import chain

from kbl.language.domains import make_conflict_error, parse_magnitude
from kbl.language.limits import MAX_HINTED_PROBLEMS
from kbl.language.statements import (
    Expression,
    FormulaCall,
    FormulaConstant,
    SourceWord,
    WrittenBlock,
    WrittenModel,
    WrittenResult,
    WrittenRule,
    WrittenRules,
    WrittenSelector,
)
from kbl.model.attributes import NUMBER_KINDS, Attribute, Kind
from kbl.model.formulas import (
    BINARY_FUNCTIONS,
    FUNCTION_NAMES,
    UNARY_FUNCTIONS,
    Formula,
    Operand,
    TemporalConstant,
    infer_kind,
    make_sum,
)
from kbl.model.literals import EPOCH, format_word, normalize_number
from kbl.model.operators import NAMED_CONSTANTS
from kbl.model.results import Result
from kbl.model.rules import Rule, RuleSet
from kbl.model.selectors import Among, Between, Complex, Selector
from kbl.support.errors import (
    KblError,
    Problem,
    collect_problems,
    format_choices,
    make_unknown_name_error,
    suggest_name,
)
lazy from kbl.language.rule_conclusions import concludes_formulas, convert_to_expression
lazy from kbl.model.custom_models import BlockModel, TargetModel, load_model_class
lazy from kbl.model.numeric_rules import STATISTIC_NAMES, NumericRule, NumericRuleSet
lazy from kbl.readers.type_inference.value_matching import build_alias_map, resolve_alias

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class NameResolver:
    """Resolves names against `attributes`. Warnings and recoverable errors are appended to `problems`."""

    attributes: Mapping[str, Attribute]
    suppressed_names: Collection[str] | None = ()  # names whose declarations have an error; None means every name
    observed_columns: Collection[str] = ()  # columns of the examples; an unseen value gets a warning
    problems: list[Problem] = field(default_factory=list)
    _valid_selectors: dict[WrittenSelector, Selector] = field(default_factory=dict, init=False)  # rules repeat them

    def _resolve_attribute(self, name: SourceWord) -> Attribute:
        if name.text in self.attributes:
            return self.attributes[name.text]
        if self.suppressed_names is None or name.text in self.suppressed_names:
            raise KblError.from_problems([])
        if name.text in self.observed_columns:
            raise KblError(f"the column {name.text!r} is ignored, so it is no attribute", name.position)
        if not self.attributes:
            hint = f"declare it first, like: attribute {format_word(name.text)}: {{a, b}}"
            raise KblError(f"unknown attribute {name.text!r}", name.position, hint)
        raise make_unknown_name_error("attribute", name.text, self._limit_hints(self.attributes), name.position)

    def _limit_hints(self, known_names: Iterable[str]) -> Iterable[str]:
        return known_names if len(self.problems) < MAX_HINTED_PROBLEMS else ()

    def _resolve_value(self, attribute: Attribute, word: SourceWord) -> frozenset[str]:
        """Return the leaf values that `word` denotes: one value, or the members of a group."""
        text = word.text
        if attribute.numeric:
            return frozenset([attribute.format_value(parse_magnitude(word, attribute.kind))])
        if text in attribute.groups:
            return attribute.groups[text]
        accepts_aliases = attribute.kind is Kind.BOOLEAN or (attribute.open and attribute.name in self.observed_columns)
        if accepts_aliases and text not in attribute.codes:
            text = (
                resolve_alias(text, build_alias_map(attribute), attribute.cell_format.digits, attribute.codes) or text
            )
        if text not in attribute.codes:
            if not attribute.open:
                hint = format_choices(text, self._limit_hints(chain(attribute.values, attribute.groups)))
                raise KblError(f"{text!r} is not a value of {attribute.name}", word.position, hint)
            if attribute.name in self.observed_columns:
                message = f"no example has {attribute.name} = {text!r}"
                hint = suggest_name(text, self._limit_hints(attribute.values))
                self.problems.append(Problem(message, word.position, hint, "warning"))
        return frozenset([text])

    def resolve_selector(self, written: WrittenSelector) -> Selector:
        attribute = self._resolve_attribute(written.attribute)
        relation, words = written.relations[0]
        if relation in _COMPARISONS:
            return self._resolve_interval(attribute, written)
        values = frozenset({*self._resolve_value(attribute, word) for word in words})
        if attribute.numeric and relation == "in" and len(values) == 1:
            point = parse_magnitude(words[0], attribute.kind)
            return Between(attribute, point, point, low_closed=True, high_closed=True, unknown=written.unknown)
        if relation == "not in" and values and attribute.kind in (Kind.ORDERED, Kind.HIERARCHY):
            return Among(attribute, frozenset(attribute.values) - values, unknown=written.unknown)
        return Among(attribute, values, relation == "not in", written.unknown)

    def _resolve_interval(self, attribute: Attribute, written: WrittenSelector) -> Selector:
        if attribute.numeric:
            interval = Between(attribute, unknown=written.unknown)
            for relation, (word,) in written.relations:
                bound = parse_magnitude(word, attribute.kind)
                if relation[0] == ">":
                    interval = replace(interval, low=bound, low_closed=relation == ">=")
                else:
                    interval = replace(interval, high=bound, high_closed=relation == "<=")
            return interval
        if attribute.kind is not Kind.ORDERED:
            hint = "use = or in, or declare it like {low < high} or as a number"
            raise KblError(
                f"{attribute.name} is {attribute.kind}, so it has no order", written.attribute.position, hint
            )
        values = attribute.values
        codes = attribute.codes
        for relation, (word,) in written.relations:
            (bound_value,) = self._resolve_value(attribute, word)
            values = tuple(value for value in values if _COMPARISONS[relation](codes[value], codes[bound_value]))
        return Among(attribute, frozenset(values), unknown=written.unknown)

    def resolve_complex(self, written_selectors: tuple[WrittenSelector, ...]) -> tuple[Selector, ...]:
        """Return the selectors that can be resolved, and add the errors of the others to `problems`."""
        selectors = []
        for written in written_selectors:
            if (selector := self._valid_selectors.get(written)) is not None:
                selectors.append(selector)
                continue
            problem_count = len(self.problems)
            with collect_problems(self.problems):
                selectors.append(self.resolve_selector(written))
                if len(self.problems) == problem_count:
                    self._valid_selectors[written] = selectors[-1]
        return tuple(selectors)

    def resolve_attribute_names(self, words: Iterable[SourceWord]) -> tuple[str, ...]:
        """Return the distinct `words` that name an attribute or a column, and add the others' errors to `problems`."""
        names = []
        for word in words:
            with collect_problems(self.problems):
                names.append(word.text if word.text in self.observed_columns else self._resolve_attribute(word).name)
        return tuple(dict.fromkeys(names))

    def resolve_result(self, written: WrittenResult) -> Result:
        result: Result
        if isinstance(written, WrittenModel):
            result = self._resolve_model(written)
        elif isinstance(written, WrittenBlock):
            result = self._resolve_block(written)
        else:
            assert isinstance(written, WrittenRules)
            target = self.attributes.get(written.target.text)
            is_numeric = target is not None and concludes_formulas(written.rules, target)
            result = self.resolve_numeric_rules(written) if is_numeric else self.resolve_rule_set(written)
        return replace(
            result,
            name=written.name.text,
            position=written.name.position,
            provenance=written.provenance,
            notes=written.notes,
            trace=written.trace,
        )

    def _resolve_model(self, written: WrittenModel) -> TargetModel:
        model_class = load_model_class(written.kind.text, TargetModel, written.kind.position)
        target = self._resolve_attribute(written.target)
        tested_attributes = tuple(map(self._resolve_attribute, written.tested_attributes))
        try:
            return model_class.parse_body(written.body, target, tested_attributes)
        except KblError as error:
            raise KblError.from_problems(_locate_problem(problem, written) for problem in error.problems) from error
        except (ValueError, LookupError) as error:
            raise KblError(f"invalid {written.kind.text} model: {error}", written.name.position) from error

    def _resolve_block(self, written: WrittenBlock) -> BlockModel:
        model_class = load_model_class(written.keyword, BlockModel, written.name.position)
        lines = [line for line in written.lines if line.tokens]
        tokens = model_class.list_attribute_tokens(lines)
        attributes = {token.text: self._resolve_attribute(SourceWord(token.text, token.position)) for token in tokens}
        return model_class.parse_body(lines, attributes, written.name.position)

    def resolve_rule_set(self, written: WrittenRules) -> RuleSet:
        def make_rule(rule: WrittenRule, selectors: Complex, target: Attribute) -> Rule:
            if rule.formula:
                raise _make_formula_error(rule, target)
            label = self._resolve_label(target, rule.label)
            name = rule.name.text if rule.name else None
            return Rule(selectors, label, self.resolve_counts(target, rule), name, rule.note or None)

        target, rules, default_rule = self._resolve_rules(written, make_rule)
        return RuleSet(target, rules).with_default_rule(default_rule)

    def resolve_numeric_rules(self, written: WrittenRules) -> NumericRuleSet:
        def make_rule(rule: WrittenRule, selectors: Complex, target: Attribute) -> NumericRule:
            formula = self._resolve_conclusion(rule, target)
            statistics = dict.fromkeys(STATISTIC_NAMES) | dict(map(_resolve_statistic, rule.counts))
            name = rule.name.text if rule.name else None
            return NumericRule(selectors, formula, statistics["examples"], statistics["rmse"], name, rule.note or None)

        return NumericRuleSet(*self._resolve_rules(written, make_rule))

    def _resolve_conclusion(self, rule: WrittenRule, target: Attribute) -> Formula:
        if target.kind not in NUMBER_KINDS:
            raise _make_formula_error(rule, target)
        is_attribute = rule.label.text in self.attributes and not rule.label.text[0].isdigit()
        formula = self.resolve_formula(rule.formula or convert_to_expression(rule.label, is_quoted=is_attribute))
        if (kind := infer_kind(formula)) not in NUMBER_KINDS:
            raise KblError(f"{target.name} is a number, but this formula gives a {kind}", rule.label.position)
        if any(attribute.name == target.name for attribute in formula.iter_attributes()):
            raise KblError(f"a formula for {target.name} cannot read it", rule.label.position)
        return formula

    def _resolve_rules[R](
        self, written: WrittenRules, make_rule: Callable[[WrittenRule, Complex, Attribute], R]
    ) -> tuple[Attribute, tuple[R, ...], R | None]:
        """Return the target, the valid rules and any `else`, and add the errors of the others to `problems`."""
        conditions = [self.resolve_complex(rule.selectors or ()) for rule in written.rules]
        target = self._resolve_attribute(written.target)
        rules = []
        for rule, selectors, next_rule in zip(written.rules, conditions, [*written.rules[1:], None]):
            with collect_problems(self.problems, rule.label.position):
                rules.append(make_rule(rule, selectors, target))
                if rule.selectors is None and next_rule:
                    raise KblError("no rule can follow else", next_rule.label.position, "move else to the end")
            if any(selector.attribute.name == target.name for selector in selectors):
                self.problems.append(Problem(f"a rule for {target.name} cannot test it", rule.label.position))
        self._check_rule_names([rule.name for rule in written.rules if rule.name])
        default_rule = rules.pop() if rules and written.rules[-1].selectors is None else None
        return target, tuple(rules), default_rule

    def _check_rule_names(self, names: list[SourceWord]) -> None:
        """Add an error for each name that is repeated, or that could be mistaken for a rule's number or for `else`."""
        first_by_text: dict[str, SourceWord] = {}
        for name in names:
            if name.text.isdecimal() or name.text in ("", "else"):
                hint = "a number and else identify a rule by its position, so write a name like r12"
                self.problems.append(Problem(f"{name.text!r} cannot be the name of a rule", name.position, hint))
            elif (first := first_by_text.setdefault(name.text, name)) is not name:
                message = f"there is already a rule named {name.text!r}"
                self.problems.extend(make_conflict_error(message, first.position, name.position).problems)

    def _resolve_label(self, target: Attribute, word: SourceWord) -> str:
        """Return the class or the group of classes that a rule concludes."""
        return word.text if word.text in target.groups else self._resolve_class(target, word)

    def _resolve_class(self, target: Attribute, word: SourceWord) -> str:
        if word.text in target.groups:
            raise KblError(f"{word.text!r} is a group, not a class", word.position, "counts are given by class")
        (label,) = self._resolve_value(target, word)
        return label

    def resolve_counts(self, target: Attribute, rule: WrittenRule) -> dict[str, float]:
        for label, count in rule.counts:
            if count < 0:
                raise KblError(f"the count of {label.text!r} must not be negative, got {count:g}", label.position)
        return {self._resolve_class(target, label): normalize_number(count) for label, count in rule.counts}

    def resolve_formula(self, expression: Expression) -> Formula:
        operand = self._resolve_operand(expression)
        return operand if isinstance(operand, Formula) else Formula("", (operand,))

    def _resolve_operand(self, expression: Expression) -> Operand:
        match expression:
            case WrittenSelector():
                return self.resolve_selector(expression)
            case FormulaConstant(word):
                return _parse_formula_constant(word)
            case SourceWord(text=name) if name in NAMED_CONSTANTS and not self._is_name_taken(name):
                return NAMED_CONSTANTS[name]
            case SourceWord():
                attribute = self._resolve_attribute(expression)
                if not attribute.numeric and attribute.kind is not Kind.BOOLEAN:
                    hint = f"count one of its values with a selector like [{attribute.name} = ...]"
                    raise KblError(f"{attribute.name} is {attribute.kind}, not a number", expression.position, hint)
                return attribute
        return self._resolve_call(expression)

    def _is_name_taken(self, name: str) -> bool:
        return name in self.attributes or name in self.observed_columns

    def _resolve_sum(self, first: Expression, *terms: Expression) -> Formula:
        """Return a sum in which a negated term is subtracted, which also applies to a date."""
        first_operand = self._resolve_operand(first)
        steps = []
        for term in terms:
            match term:
                case FormulaCall(SourceWord(text="-"), [subtrahend]):
                    steps.append(("-", self._resolve_operand(subtrahend)))
                case _:
                    steps.append(("+", self._resolve_operand(term)))
        formula = make_sum(first_operand, steps)
        infer_kind(formula)  # raises if the operands' kinds are incompatible
        return formula

    def _resolve_call(self, call: FormulaCall) -> Operand:
        name = call.operator.text
        if name == "+" and len(call.operands) > 2:
            return self._resolve_sum(*call.operands)
        operands = tuple(map(self._resolve_operand, call.operands))
        if name in NAMED_CONSTANTS:
            if operands:
                raise KblError(f"{name} takes no argument, got {len(operands)}", call.operator.position)
            return NAMED_CONSTANTS[name]
        if name == "-" and len(operands) == 1:
            name = "negate"
        elif name not in FUNCTION_NAMES and (name not in BINARY_FUNCTIONS or len(operands) < 2):
            raise make_unknown_name_error("function", name, FUNCTION_NAMES, call.operator.position)
        if name in UNARY_FUNCTIONS and len(operands) != 1:
            raise KblError(f"{name} takes one argument, got {len(operands)}", call.operator.position)
        if not operands:
            raise KblError(f"{name} takes at least one argument, got 0", call.operator.position)
        formula = Formula(name, operands)
        infer_kind(formula)  # raises if the operands' kinds are incompatible
        return formula


def _make_formula_error(rule: WrittenRule, target: Attribute) -> KblError:
    message = f"this rule concludes a formula, but the values of {target.name} are classes"
    hint = "a class with spaces or signs needs double quotes"
    if target.values and all(value.removeprefix("-").isdecimal() for value in target.values):
        hint = f"to read them as numbers, declare: attribute {format_word(target.name)}: number"
    return KblError(message, rule.label.position, hint)


def _resolve_statistic(entry: tuple[SourceWord, float]) -> tuple[str, float]:
    name, value = entry
    if name.text not in STATISTIC_NAMES:
        raise make_unknown_name_error("statistic", name.text, STATISTIC_NAMES, name.position)
    if value < 0:
        raise KblError(f"{name.text} must not be negative, got {value:g}", name.position)
    return name.text, normalize_number(value)


def _parse_formula_constant(word: SourceWord) -> Operand:
    """Return the constant of a NUMBER, DATE, TIME or DURATION token."""
    has_date = word.text[4:5] == "-" == word.text[7:8]  # YYYY-MM-DD
    if ":" in word.text:
        kind = Kind.TIMESTAMP if has_date else Kind.TIME
    elif word.text[-1].isalpha():
        kind = Kind.DURATION
    elif has_date:
        return EPOCH + timedelta(days=parse_magnitude(word, Kind.DATE))
    else:
        return parse_magnitude(word, Kind.NUMBER)
    return TemporalConstant(kind, parse_magnitude(word, kind))


def _locate_problem(problem: Problem, written: WrittenModel) -> Problem:
    """Return `problem`, whose position is relative to the body of `written`, with its position in the source."""
    relative, start = problem.position, written.body_position
    if relative is None or start is None or not 1 <= relative.line <= len(written.body):
        return replace(
            problem, message=f"invalid {written.kind.text} model: {problem.message}", position=written.name.position
        )
    line = start.line + relative.line - 1
    removed_indent = len(start.text.split("\n", line)[line - 1]) - len(written.body[relative.line - 1])
    return replace(
        problem, position=replace(start, line=line, column=relative.column + removed_indent, width=relative.width)
    )
