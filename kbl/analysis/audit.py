"""`audit`: the defects of a rule set over all possible cases, each gap and conflict with a witness."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.analysis.audit_result import Audit, Finding
from kbl.analysis.auditor import Auditor, Detection
from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.constraints import (
    ConstraintUse,
    find_refuted_constraints,
    find_related_constraints,
    remove_constraints,
)
from kbl.analysis.cases.numeric_universe import NumericUniverse
from kbl.analysis.cases.observed_cases import get_coverage_mask
from kbl.analysis.cases.universe import Universe
from kbl.analysis.cases.witness_generation import generate_witnesses
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.properties import Property
from kbl.analysis.rule_cleaning import clean_rules
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import to_rule_set
from kbl.model.columns import Array, Mask
from kbl.model.protocols import SupportsNumericRules
from kbl.model.results import Result
from kbl.model.rules import RuleSet
from kbl.model.selectors import Complex
from kbl.support.diagnostics import format_parameter
lazy from kbl.analysis.numeric_properties import check_numeric_properties
lazy from kbl.analysis.property_audit import check_properties


def audit(
    kb: KnowledgeBase, result: Result, budget: float = DEFAULT_SEARCH_BUDGET, properties: Sequence[Property] = ()
) -> Audit:
    """Find the rules and selectors without effect, the rules whose order matters, and the cases without an answer.

    Each finding holds for the rule set as written, including on unknown and unseen values. If `properties` are
    given, prove or refute those instead.
    """
    numeric_rules = result.to_numeric_rules() if isinstance(result, SupportsNumericRules) else None
    rules = numeric_rules.to_decision_list() if numeric_rules else to_rule_set(kb, result)
    assert rules is not None

    refuted_constraints = find_refuted_constraints(kb)
    kb = remove_constraints(kb, refuted_constraints)
    universe = NumericUniverse(kb, [numeric_rules]) if numeric_rules else Universe(kb, [rules])
    clean_audited_rules = partial(clean_rules, universe, rules, numeric_rules, budget)
    make_audit = partial(
        Audit,
        rules=numeric_rules or rules,
        clean_rules=clean_audited_rules,
        constraint_use=ConstraintUse(find_related_constraints(kb, rules.iter_selectors()), refuted_constraints),
    )
    if properties:
        if numeric_rules:
            checks = check_numeric_properties(universe, numeric_rules, properties, budget)
        else:
            checks = check_properties(universe, result, rules, properties, budget)
        violations = tuple(Finding.from_violation(check) for check in checks if check.verdict == "violated")
        is_complete = all(check.verdict != "undecided" for check in checks)
        return make_audit(findings=violations, complete=is_complete, notes=(), properties=checks)
    auditor = Auditor(universe, rules, budget)
    findings = _attach_witnesses(universe, rules, [*auditor.find_gaps(), *auditor.find_rule_defects()])
    findings.sort(key=lambda finding: finding.rule or len(rules.rules) + 1)
    if numeric_rules:
        findings = [replace(finding, conclusion_noun="formula") for finding in findings]
        auditor.note_required_inputs([rule.formula for rule in numeric_rules.rules_with_default])
    notes = universe.notes + auditor.notes
    if not auditor.is_complete:
        notes.append(f"The budget ran out, so there may be more findings; {format_parameter('budget')} raises it.")
    return make_audit(
        findings=tuple(findings),
        complete=auditor.is_complete,
        notes=tuple(notes),
        clean_rules=partial(clean_audited_rules, auditor.minimal_rules),
    )


def _get_witness_condition(rules: RuleSet, finding: Finding) -> Complex:
    """Return the selectors that a witness must satisfy: those of a gap, or of the first two rules in a conflict."""
    if finding.rule is None:
        return finding.selectors
    first_index = next(iter_set_bits(finding.other_rules))
    return rules.rules[finding.rule - 1].selectors + rules.rules[first_index].selectors


def _attach_witnesses(universe: Universe, rules: RuleSet, detections: list[Detection]) -> list[Finding]:
    """Return the findings, each gap and conflict with a witness, which is an ordinary case where possible."""
    kb = universe.kb
    claims = [finding for finding, box in detections if box]
    conditions = [_get_witness_condition(rules, finding) for finding in claims]
    boxes = [
        box if universe.space.get_disjoint_axes(box, universe.ordinary_box) else box & universe.ordinary_box
        for _, box in detections
        if box
    ]

    def verify_claims(cases: KnowledgeBase, claim_indices: Array) -> Mask:
        table = cases.get_table_with(rules.tested_attributes)
        distinct_indices, starts = np.unique(claim_indices, return_index=True)  # `claim_indices` is sorted
        row_groups = np.split(np.arange(len(claim_indices)), starts[1:])
        masks = [table.take(rows).covered(conditions[index]) for index, rows in zip(distinct_indices, row_groups)]
        return np.concatenate(masks)

    def attach_witness(finding: Finding, condition: Complex, witness: Witness) -> Finding:
        if not witness.is_real:
            example_rows = np.flatnonzero(get_coverage_mask(kb, condition))
            if len(example_rows):
                witness = universe.make_example_witness(int(example_rows[0]))
        return replace(finding, witness=replace(witness, relevant_complexes=(condition,)))

    witnesses = generate_witnesses(universe, boxes, verify_claims)
    return [*(finding for finding, box in detections if not box), *map(attach_witness, claims, conditions, witnesses)]
