"""Whether the rules of a block conclude classes or formulas. One word after the arrow may be either."""

import re
from collections.abc import Sequence

from kbl.language.statements import Expression, FormulaCall, FormulaConstant, SourceWord, WrittenRule
from kbl.model.attributes import NUMBER_KINDS, Attribute, Kind

_INTEGER = re.compile(r"[-+]?[0-9]+(\.0*)?")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def concludes_formulas(rules: Sequence[WrittenRule], target: Attribute) -> bool:
    """Return whether `rules` conclude formulas.

    Rules with class counts conclude classes, and so do rules that conclude only integers of an integer `target`.
    """
    if any(rule.formula for rule in rules):
        return True
    if target.kind not in NUMBER_KINDS:
        return False
    if count_labels := [label.text for rule in rules for label, _ in rule.counts]:
        return not all(map(_NUMBER.fullmatch, count_labels))
    return target.kind is Kind.NUMBER or not all(_INTEGER.fullmatch(rule.label.text) for rule in rules)


def has_statistics(counts: Sequence[tuple[SourceWord, float]], label: SourceWord) -> bool:
    """Return whether `counts` are the statistics of a formula. Class counts would name the class `label`."""
    names = [name.text for name, _ in counts]
    return names == ["examples", "rmse"] and label.text not in names


def convert_to_expression(word: SourceWord, is_quoted: bool = False) -> Expression:
    """Return the formula that was read as the one `word`: a number or a name, with any minus sign."""
    if is_quoted:
        return word
    magnitude = SourceWord(word.text.removeprefix("-"), word.position)
    operand = FormulaConstant(magnitude) if _NUMBER.fullmatch(word.text) else magnitude
    return FormulaCall(SourceWord("-", word.position), (operand,)) if word.text.startswith("-") else operand
