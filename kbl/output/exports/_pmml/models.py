"""The model of a PMML document, with its target and its output fields.

Rules for a class are a `TreeModel` with a leaf for each rule, of which the first that holds decides. A `RuleSetModel`
cannot leave a row without an answer: JPMML raises an error unless it has a default class. A leaf cannot hold a
formula, so numeric rules are a derived field, which a `RegressionModel` returns unchanged.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from kbl.model.rules import Rule
from kbl.output.exports._decisions import DecisionList, Outcome
from kbl.output.exports._pmml.elements import (
    apply_function,
    get_operational_type,
    make_element,
    map_values,
    refer_to_field,
)
from kbl.output.exports._pmml.fields import FieldBuilder
from kbl.output.exports._pmml.selectors import make_predicate

_DEFAULT_RULE_ID = "else"


def make_target_field(decisions: DecisionList) -> Element:
    target = decisions.rule_set.target
    if decisions.is_numeric:
        return make_element("DataField", name=target.name, optype="continuous", dataType="double")
    rules = [outcome.rule for outcome in decisions.outcomes if isinstance(outcome.rule, Rule)]
    labels = [*(() if target.open else target.values), *[*(rule.label, *rule.counts) for rule in rules]]
    values = (make_element("Value", value=label) for label in dict.fromkeys(labels))
    return make_element("DataField", *values, name=target.name, optype="categorical", dataType="string")


def make_model(decisions: DecisionList, fields: FieldBuilder) -> Element:
    """Return the model, and add the fields that it needs to `fields`."""
    rule_ids = [*map(str, range(1, len(decisions.outcomes))), _DEFAULT_RULE_ID]
    outcomes = {rule_id: outcome for rule_id, outcome in zip(rule_ids, decisions.outcomes) if outcome.rule}
    mining_fields = [make_element("MiningField", name=field.get("name")) for field in fields.data_fields]
    mining_fields.append(make_element("MiningField", name=decisions.rule_set.target.name, usageType="target"))
    make_typed_model = _make_regression_model if decisions.is_numeric else _make_tree_model
    return make_typed_model(outcomes, decisions, fields, make_element("MiningSchema", *mining_fields))


def _make_tree_model(
    outcomes: dict[str, Outcome], decisions: DecisionList, fields: FieldBuilder, schema: Element
) -> Element:
    leaves = [_make_leaf(rule_id, outcome, fields) for rule_id, outcome in outcomes.items()]
    answer_field = fields.add_answer_field(decisions)
    has_answer = make_element("SimplePredicate", field=answer_field, operator="equal", value=True)
    class_field = _make_output_field(fields, "predicted", "string", "predictedValue")
    id_field = _make_output_field(fields, "rule_id", "string", "entityId")
    lookup_fields = _iter_lookup_fields(outcomes, decisions, fields, id_field.attrib["name"], answer_field)
    return make_element(
        "TreeModel",
        schema,
        make_element("Output", class_field, id_field, *lookup_fields),
        make_element("Node", has_answer, *leaves, id="root"),
        modelName=decisions.rule_set.name,
        functionName="classification",
        missingValueStrategy="none",  # a predicate that is unknown counts as false
        noTrueChildStrategy="returnNullPrediction",
    )


def _make_leaf(rule_id: str, outcome: Outcome, fields: FieldBuilder) -> Element:
    rule = outcome.rule
    assert isinstance(rule, Rule)
    return make_element(
        "Node",
        _make_text_extension(rule_id, outcome),
        make_predicate(rule.selectors, fields.field_names),
        *(make_element("ScoreDistribution", value=label, recordCount=count) for label, count in rule.counts.items()),
        id=rule_id,
        score=rule.label,
        recordCount=outcome.example_weight or None,
    )


def _make_regression_model(
    outcomes: dict[str, Outcome], decisions: DecisionList, fields: FieldBuilder, schema: Element
) -> Element:
    answer_field = fields.add_answer_field(decisions)
    conditions = [outcome.rule.selectors for outcome in outcomes.values() if outcome.rule]
    formulas = [outcome.formula for outcome in outcomes.values() if outcome.formula]
    id_field = fields.add_choice_field("rule_id", list(zip(conditions, outcomes)), answer_field, "string")
    value_field = fields.add_choice_field("rule_value", list(zip(conditions, formulas)), answer_field, "double")
    value_output = _make_output_field(fields, "predicted", "double", "predictedValue")
    return make_element(
        "RegressionModel",
        *(_make_text_extension(rule_id, outcome) for rule_id, outcome in outcomes.items()),
        schema,
        make_element("Output", value_output, *_iter_lookup_fields(outcomes, decisions, fields, id_field, answer_field)),
        make_element("RegressionTable", make_element("NumericPredictor", name=value_field, coefficient=1), intercept=0),
        modelName=decisions.rule_set.name,
        functionName="regression",
    )


def _make_text_extension(rule_id: str, outcome: Outcome) -> Element:
    assert outcome.rule is not None
    text = outcome.rule.format_statement(is_default=rule_id == _DEFAULT_RULE_ID)
    return make_element("Extension", extender="kbl", name="text", value=text)


def _make_output_field(fields: FieldBuilder, name: str, data_type: str, feature: str, *expression: Element) -> Element:
    types = {"optype": get_operational_type(data_type), "dataType": data_type}
    return make_element("OutputField", *expression, name=fields.reserve_name(name), feature=feature, **types)


def _iter_lookup_fields(
    outcomes: dict[str, Outcome], decisions: DecisionList, fields: FieldBuilder, id_field: str, answer_field: str
) -> Iterator[Element]:
    """Yield the output fields that are looked up by the id of the deciding rule."""

    def make_lookup_field(name: str, data_type: str, values: list[str | float | None]) -> Element:
        mapping = {rule_id: value for rule_id, value in zip(outcomes, values) if value is not None}
        expression = make_element("Constant", dataType=data_type, missing=True)
        if mapping:  # without a class, an evaluator may leave the id undefined
            expression = apply_function("if", refer_to_field(answer_field), map_values(id_field, mapping, data_type))
        return _make_output_field(fields, name, data_type, "transformedValue", expression)

    yield make_lookup_field("rule", "integer", [outcome.number for outcome in outcomes.values()])
    if not decisions.is_numeric:
        yield make_lookup_field("confidence", "double", [outcome.confidence for outcome in outcomes.values()])
    if decisions.has_actions:
        yield make_lookup_field("action", "string", [outcome.action for outcome in outcomes.values()])
    if decisions.annotated_outcomes:
        rules = [outcome.rule for outcome in outcomes.values() if outcome.rule]
        yield make_lookup_field("rule_name", "string", [rule.name for rule in rules])
        yield make_lookup_field("rule_note", "string", [rule.note for rule in rules])
