"""The derived attributes that stored laws define. Each exists exactly as long as its law is stored."""

from collections.abc import Mapping
from dataclasses import replace

from kbl.knowledge.view import KnowledgeView
from kbl.model.attributes import Attribute
from kbl.model.protocols import SupportsNumericRules, SupportsTarget
from kbl.model.results import Result
from kbl.support.errors import KblError


def find_law_attributes(results: Mapping[str, Result]) -> dict[str, Attribute]:
    """Return, by the name of each result that is only `else -> a` for an attribute a that it invented, that a."""
    attributes = {}
    for name, result in results.items():
        if isinstance(result, SupportsNumericRules) and result.provenance and result.provenance.invented_attributes:
            rule_set = result.to_numeric_rules()
            if rule_set.default and not rule_set.rules and not rule_set.default.formula.operator:
                (operand,) = rule_set.default.formula.operands
                if isinstance(operand, Attribute) and operand.name in result.provenance.invented_attributes:
                    attributes[name] = operand
    return attributes


def find_target_laws(kb: KnowledgeView) -> dict[str, Attribute]:
    """Return the part of `find_law_attributes` that was fitted to the present target, and so has seen its labels."""
    return {
        name: attribute
        for name, attribute in find_law_attributes(kb.results).items()
        if isinstance(result := kb.results[name], SupportsTarget) and result.target.name == kb.roles.target
    }


def update_law_attributes[K: KnowledgeView](kb: K, previous_results: Mapping[str, Result] = frozendict()) -> K:
    """Return `kb` with the attributes of its laws, and without those that only `previous_results` defined."""
    previous, current = (
        {attribute.name: attribute for attribute in find_law_attributes(results).values()}
        for results in (previous_results, kb.results)
    )
    if previous == current:
        return kb
    others = {name: attribute for name, attribute in kb.attributes.items() if name not in previous}
    # A definition from another source keeps its name.
    current = {name: law for name, law in current.items() if name not in others or others[name].formula == law.formula}
    return replace(kb, attributes=others | current, withheld_names=kb.withheld_names - current.keys())


def check_law_attributes(kb: KnowledgeView) -> None:
    """Raise KblError if a stored result reads an earlier formula of a law's attribute, since a name has one meaning."""
    for attribute in find_law_attributes(kb.results).values():
        for name, result in kb.results.items():
            if any(read.name == attribute.name and read != attribute for read in result.input_attributes):
                message = f"{name} reads another formula for the attribute {attribute.name!r}"
                raise KblError(message, hint="give the law's attribute a new name")
