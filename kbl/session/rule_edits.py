"""Changes to single rules of a stored rule set. Each is one undo step, and leaves counts and provenance truthful.

A rule set is edited as its written statement, so that it keeps its file's definitions and its comments.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fingerprints import add_fingerprints, fingerprint_examples
from kbl.knowledge.training_counts import fingerprint_counts, try_recount
from kbl.language.name_resolution import NameResolver
from kbl.language.parser import parse_rule, parse_statements
from kbl.language.statements import SourceWord, WrittenRule, WrittenRules
from kbl.model.predictions import Counts
from kbl.model.protocols import SupportsNumericRules
from kbl.model.provenance import Integrity, Provenance
from kbl.model.rules import Rule
from kbl.session.rule_references import AnyRuleSet, RuleLocation, list_rule_sets
from kbl.session.state import Session
from kbl.support.diagnostics import warn
from kbl.support.errors import KblError
from kbl.support.text_layout import format_count


class RuleSetEditor:
    """Makes one change to the stored `rule_set` of `session`."""

    def __init__(self, session: Session, rule_set: AnyRuleSet) -> None:
        self._session = session
        self._kb = session.state.knowledge
        self._rule_set = rule_set
        self._statement = session.get_result_statement(rule_set.name)
        if isinstance(self._statement, WrittenRules):
            written = self._statement
        else:  # it was learned in this session
            (parsed,) = parse_statements(rule_set.format_block(), rule_set.name)
            assert isinstance(parsed, WrittenRules)
            written = parsed
        self._written = written
        self._rules = _copy_counts(written.rules, rule_set)  # loading may have recounted or dropped the written ones

    def replace_rule(self, location: RuleLocation, text: str, keep_annotations: bool) -> None:
        """Replace a rule by `text`. With `keep_annotations`, it keeps a name or a note that `text` does not give."""
        old, new = self._rules[location.rule_index], parse_rule(text)
        if keep_annotations:
            new = replace(new, name=new.name or old.name, note=old.note if new.note is None else new.note)
        rules = list(self._rules)
        rules[location.rule_index] = replace(new, counts=new.counts or old.counts, comments=old.comments)
        self._apply_rules(rules)

    def insert_rule(self, text: str) -> None:
        """Add the rule `text` after the other rules, and before `else`."""
        rules = list(self._rules)
        rules.insert(len(self._rule_set.rules), parse_rule(text))
        self._apply_rules(rules)

    def move_rule(self, location: RuleLocation, destination: RuleLocation) -> None:
        """Give a rule the number of `destination`. If that is `else`, the rule becomes the last before it."""
        if location.is_default:
            raise KblError("else cannot be moved: it is always last")
        rules = list(self._rules)
        rules.insert(min(destination.rule_index, len(self._rule_set.rules) - 1), rules.pop(location.rule_index))
        self._apply_rules(rules)

    def remove_rule(self, location: RuleLocation) -> None:
        rules = list(self._rules)
        del rules[location.rule_index]
        self._apply_rules(rules)

    def set_counts(self, counted: AnyRuleSet) -> None:
        """Store the counts of `counted`, which has the same rules."""
        if counted != self._rule_set or self._rules != list(self._written.rules):
            self._store(self._kb, self._rules, counted)

    def _apply_rules(self, rules: list[WrittenRule]) -> None:
        kb = self._session.preview_result(self._statement, self._make_statement(rules, self._rule_set.provenance))
        edited = self._resolve(rules, kb)
        old_counts = {rule.counts for rule in self._rules}
        typed_indices = {index for index, rule in enumerate(rules) if rule.counts and rule.counts not in old_counts}
        self._store(kb, rules, self._update_counts(kb, edited, typed_indices))

    def _resolve(self, rules: list[WrittenRule], kb: KnowledgeBase) -> AnyRuleSet:
        """Return the rule set of `kb`, with the counts of `rules`, which the loader may have changed."""
        (rule_set,) = list_rule_sets(kb, self._rule_set.name)
        is_numeric = isinstance(rule_set, SupportsNumericRules)
        if is_numeric != isinstance(self._rule_set, SupportsNumericRules):
            message = f"this would change whether {rule_set.name} concludes classes or formulas"
            raise KblError(message, hint="type its whole block again to change that")
        if is_numeric:
            return _with_counts(rule_set, [{name.text: value for name, value in rule.counts} for rule in rules])
        return _with_counts(rule_set, [NameResolver({}).resolve_counts(rule_set.target, rule) for rule in rules])

    def _update_counts(self, kb: KnowledgeBase, edited: AnyRuleSet, typed_indices: set[int]) -> AnyRuleSet:
        """Recount `edited` if its counts were those of the examples. Otherwise drop those that may have changed."""
        old = self._rule_set
        if not old.has_counts:
            return edited
        affected_indices = set(_iter_affected_indices(old, edited)) - typed_indices
        recounted = None
        if affected_indices:
            recounted = try_recount(kb, edited) if try_recount(self._kb, old) == old else None
            if recounted is None:
                rule_count = format_count(len(affected_indices), "rule")
                warn(f"dropped the counts of {rule_count} of {old.name}: the loaded examples are not the counted ones")
        counts: list[Counts] = []
        old_counts = _list_counts(old)
        for index, (written, counted) in enumerate(zip(_list_counts(edited), _list_counts(recounted or edited))):
            if index in typed_indices:
                counts.append(written)
            elif index in affected_indices:
                counts.append(counted if recounted else {})
            else:
                counts.append(old_counts[index])
        return _with_counts(edited, counts)

    def _store(self, kb: KnowledgeBase, rules: list[WrittenRule], edited: AnyRuleSet) -> None:
        """Replace the statement by `rules` with the counts of `edited`, which is their resolved form in `kb`."""
        old = self._rule_set
        is_model_changed = edited.without_annotations() != old.without_annotations()
        provenance = self._update_provenance(kb, edited) if is_model_changed else old.provenance
        statement = self._make_statement(_copy_counts(rules, edited), provenance)
        if is_model_changed:  # they describe the rules as they were learned
            statement = replace(statement, notes=(), trace=())
        if is_model_changed and not isinstance(statement, WrittenRules):
            statement = replace(statement, tree=None, clauses=(), proofs=())
        has_same_answers = _list_logic(edited) == _list_logic(old)
        dependent_names = [
            name
            for name, result in self._kb.results.items()
            if name != old.name and result.provenance and old.name in result.provenance.used_results
        ]
        self._session.replace_result(self._statement, statement, () if has_same_answers else dependent_names)

    def _update_provenance(self, kb: KnowledgeBase, edited: AnyRuleSet) -> Provenance | None:
        """Return provenance that says `edited`. Its fingerprints cover what the rules read now."""
        old = self._rule_set
        if old.provenance is None:
            return None
        provenance = old.provenance
        if old.name not in self._kb.stale and provenance.integrity is not Integrity.UNVERIFIED:
            has_training_examples = provenance.examples_fingerprint == fingerprint_examples(self._kb, old)
            provenance = add_fingerprints(kb, replace(edited, provenance=provenance)).provenance or provenance
            if not has_training_examples:
                provenance = replace(provenance, examples_fingerprint=old.provenance.examples_fingerprint)
        return replace(provenance, integrity=Integrity.EDITED, counts_fingerprint=fingerprint_counts(kb, edited))

    def _make_statement(self, rules: Sequence[WrittenRule], provenance: Provenance | None) -> WrittenRules | AnyRuleSet:
        """Return a statement of the same type as the original, with `rules`."""
        old = self._rule_set
        written = replace(self._written, rules=tuple(rules))
        if isinstance(self._statement, WrittenRules):
            if provenance and self._statement.provenance:  # the loader may have qualified these names
                provenance = replace(provenance, invented_attributes=self._statement.provenance.invented_attributes)
            return replace(written, provenance=provenance, notes=old.notes, trace=old.trace)
        attributes = {attribute.name: attribute for attribute in old.attributes} | dict(self._kb.attributes)
        resolver = NameResolver(attributes, observed_columns=self._kb.source.head.columns)
        edited: AnyRuleSet
        if isinstance(old, SupportsNumericRules):
            numeric = resolver.resolve_numeric_rules(written)
            edited = replace(old, target=numeric.target, rules=numeric.rules, default=numeric.default)
        else:
            resolved = resolver.resolve_rule_set(written)
            edited = replace(old, target=resolved.target, rules=resolved.rules).with_default_rule(resolved.default_rule)
        if errors := [problem for problem in resolver.problems if problem.severity == "error"]:
            raise KblError.from_problems(errors)
        for problem in resolver.problems:
            warn(problem)
        return self._kb.attach_dependencies(replace(edited, provenance=provenance))


def _list_counts(rule_set: AnyRuleSet) -> list[Counts]:
    """Return what each rule has in parentheses after its conclusion: class counts, or the statistics of a formula."""
    if isinstance(rule_set, SupportsNumericRules):
        return [rule.statistics for rule in rule_set.rules_with_default]
    return [rule.counts for rule in rule_set.rules_with_default]


def _with_counts(rule_set: AnyRuleSet, counts: Sequence[Counts]) -> AnyRuleSet:
    if not isinstance(rule_set, SupportsNumericRules):
        return rule_set.with_counts(counts)
    return rule_set.with_rules(
        replace(rule, example_count=statistics.get("examples"), rmse=statistics.get("rmse"))
        for rule, statistics in zip(rule_set.rules_with_default, counts)
    )


def _copy_counts(rules: Sequence[WrittenRule], source: AnyRuleSet) -> list[WrittenRule]:
    """Return `rules`, each with the counts of the rule at its index in `source`."""
    return [
        replace(rule, counts=tuple((SourceWord(key, rule.label.position), value) for key, value in counts.items()))
        for rule, counts in zip(rules, _list_counts(source), strict=True)
    ]


def _list_logic(rule_set: AnyRuleSet) -> list[tuple[object, object]]:
    return [
        (rule.selectors, rule.label if isinstance(rule, Rule) else rule.formula) for rule in rule_set.rules_with_default
    ]


def _iter_affected_indices(old: AnyRuleSet, new: AnyRuleSet) -> Iterator[int]:
    """Yield the index of each rule of `new` whose counts may differ from those of the rule at that index in `old`.

    A rule decides the same cases if it has the same selectors, and the same rules precede it in any order. The
    statistics of a formula also depend on the formula.
    """
    old_logic, new_logic = _list_logic(old), _list_logic(new)
    old_complexes = [frozenset(rule.selectors) for rule in old.rules_with_default]
    unmatched_complexes: set[object] = set()  # those that precede the index in only one of the rule sets
    for index, rule in enumerate(new.rules_with_default):
        new_complex = frozenset(rule.selectors)
        old_complex = old_complexes[index] if index < len(old_complexes) else None
        has_new_formula = not isinstance(rule, Rule) and old_logic[index : index + 1] != [new_logic[index]]
        if unmatched_complexes or new_complex != old_complex or has_new_formula:
            yield index
        unmatched_complexes ^= {new_complex} ^ {old_complex}
