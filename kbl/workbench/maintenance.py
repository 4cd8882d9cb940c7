"""Comparing and editing stored rules."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.knowledge.base import KnowledgeBase
from kbl.learners.spec_resolution import Choice
from kbl.model.protocols import SupportsCounts
from kbl.model.rules import Rule
from kbl.session.state import get_new_problems
from kbl.support.diagnostics import log_info, report_problems
from kbl.support.errors import KblError
from kbl.support.text_layout import format_count
from kbl.workbench.base import PathLike, WorkbenchBase
from kbl.workbench.capabilities import is_supported, require_support
from kbl.workbench.resolution import resolve_results
lazy from kbl.analysis.cases.observed_cases import get_column_or_unknown, get_true_labels
lazy from kbl.analysis.cases.witnesses import JsonValue, get_json_value
lazy from kbl.analysis.diff import diff
lazy from kbl.analysis.diff_result import Diff
lazy from kbl.analysis.file_diff import diff_versions
lazy from kbl.model.numeric_rules import NumericRule
lazy from kbl.session.block_rewriting import is_from_user_file, rewrite_blocks
lazy from kbl.session.rule_edits import RuleSetEditor
lazy from kbl.session.rule_references import AnyRuleSet, RuleReference, list_rule_sets, locate_rule, select_rule_set


class MaintenanceMethods(WorkbenchBase):
    """A `rule` is a number from 1, a name or "else". `result` may be omitted if only one rule set has that rule."""

    def diff(self, left: Choice, right: Choice, obeys: bool = False, budget: float = DEFAULT_SEARCH_BUDGET) -> Diff:
        """Find where two results disagree, over all possible cases. With `obeys`, only where `right` answers."""
        kb, (left_result, right_result) = resolve_results(self.session.load_all_partitions(), [left, right])
        for result in left_result, right_result:
            require_support(kb, result, "diff")
        return diff(kb, left_result, right_result, obeys, budget)

    @staticmethod
    def diff_versions(
        path: PathLike,
        old_content: bytes | None,
        new_content: bytes | None,
        width: int | None = None,
        old_path: PathLike | None = None,
    ) -> str:
        """Return the text of `kbl gitdiff` for two contents of the file at `path`. None is no file."""
        return diff_versions(Path(path), old_content, new_content, width, Path(old_path or path))

    def get_example(self, example: str | int) -> dict[str, JsonValue]:
        """Return the recorded and derived values of an example, given by name or as a row from 1. None is unknown."""
        kb = self.session.load_all_partitions()
        row = kb.table.find_row(example)
        derived_columns = {
            name: get_column_or_unknown(kb, attribute)
            for name, attribute in kb.attributes.items()
            if kb.is_derived(attribute)
        }
        return {name: get_json_value(column, row) for name, column in {**kb.table.columns, **derived_columns}.items()}

    def get_rule(self, rule: RuleReference, result: str | None = None) -> Rule | NumericRule:
        """Return one rule of a stored rule set."""
        location = locate_rule(self.knowledge, rule, result)
        return location.rule_set.rules_with_default[location.rule_index]

    def add_rule(self, text: str, result: str | None = None) -> AnyRuleSet:
        """Add the rule `text` after the other rules and before `else`. Return the changed rule set."""
        rule_set = select_rule_set(list_rule_sets(self.knowledge, result))
        with self._open_editor(rule_set) as editor:
            editor.insert_rule(text)
        return self._get_rule_set(rule_set.name)

    def edit_rule(
        self, rule: RuleReference, text: str, result: str | None = None, *, keep_annotations: bool = True
    ) -> AnyRuleSet:
        """Replace a rule by `text`. With `keep_annotations`, it keeps a name or a note that `text` does not give."""
        location = locate_rule(self.knowledge, rule, result)
        with self._open_editor(location.rule_set) as editor:
            editor.replace_rule(location, text, keep_annotations)
        return self._get_rule_set(location.rule_set.name)

    def move_rule(self, rule: RuleReference, to: RuleReference, result: str | None = None) -> AnyRuleSet:
        """Give a rule the number that the rule `to` has now. Return the changed rule set."""
        location = locate_rule(self.knowledge, rule, result)
        with self._open_editor(location.rule_set) as editor:
            editor.move_rule(location, locate_rule(self.knowledge, to, location.rule_set.name))
        return self._get_rule_set(location.rule_set.name)

    def retract_rule(self, rule: RuleReference, result: str | None = None) -> AnyRuleSet:
        """Remove a rule. Return the changed rule set."""
        location = locate_rule(self.knowledge, rule, result)
        with self._open_editor(location.rule_set) as editor:
            editor.remove_rule(location)
        return self._get_rule_set(location.rule_set.name)

    def recount(
        self, *results: str, in_place: bool = False, save: PathLike | None = None, force: bool = False
    ) -> list[AnyRuleSet]:
        """Give the stored rule sets `results`, or else all, the counts of the labelled examples, and return them.

        With `in_place`, the counts are also rewritten in the files that hold the rules.
        """
        kb = self.session.load_all_partitions()
        for name in results:
            require_support(kb, kb.get_result(name.removeprefix("@")), "recount")
        rule_sets = {rules.name: rules for rules in _select_rule_sets(kb, results or _list_countable_names(kb))}
        with self.session.transaction():
            for name, rule_set in rule_sets.items():
                counted = _count_examples(kb, rule_set)
                with self._open_editor(self._get_rule_set(name)) as editor:
                    editor.set_counts(counted)
                log_info(_describe_recount(rule_set, counted))
            recounted = list(map(self._get_rule_set, rule_sets))
            if save is not None:
                self.save(save, recounted, force)
            if in_place:
                _log_written_files(rewrite_blocks(self.session, recounted, is_edit_allowed=False))
        return recounted

    def save_in_place(self, *results: str) -> None:
        """Write the rule sets `results`, or else all that come from files, into their blocks in those files."""
        rule_sets = _select_rule_sets(self.knowledge, results)
        if not results:
            rule_sets = [rules for rules in rule_sets if is_from_user_file(self.session, rules.name)] or rule_sets
        _log_written_files(rewrite_blocks(self.session, rule_sets, is_edit_allowed=True))

    def undo(self) -> None:
        """Take back the last change to the knowledge base."""
        self.session.undo()

    @contextmanager
    def _open_editor(self, rule_set: AnyRuleSet) -> Iterator[RuleSetEditor]:
        """Yield an editor for one change, and then report the problems that the change has caused."""
        previous = self.knowledge
        yield RuleSetEditor(self.session, rule_set)
        report_problems(get_new_problems(previous, self.knowledge))

    def _get_rule_set(self, name: str) -> AnyRuleSet:
        return list_rule_sets(self.knowledge, name)[0]


def _select_rule_sets(kb: KnowledgeBase, names: tuple[str, ...]) -> list[AnyRuleSet]:
    """Return the stored rule sets `names`, or all of them if there is no name."""
    return [*list_rule_sets(kb, name) for name in names] or list_rule_sets(kb, None)


def _list_countable_names(kb: KnowledgeBase) -> tuple[str, ...]:
    return tuple(name for name, result in kb.results.items() if is_supported(kb, result, "recount"))


def _count_examples(kb: KnowledgeBase, rule_set: AnyRuleSet) -> AnyRuleSet:
    """Return `rule_set` with the counts of the labelled examples of `kb`, of which there must be some."""
    if not get_true_labels(kb, rule_set.target).known.any():
        message = f"no example has a value of {rule_set.target.name}, so {rule_set.name} cannot be counted"
        raise KblError(message, hint="give the table of examples as a source too")
    return rule_set.recount(kb.get_table_with(rule_set.tested_attributes))


def _log_written_files(paths: list[Path]) -> None:
    log_info(f"wrote {', '.join(map(str, paths))}" if paths else "no file needed a change")


def _describe_recount(previous: AnyRuleSet, counted: AnyRuleSet) -> str:
    changed_count = sum(old != new for old, new in zip(previous.rules_with_default, counted.rules_with_default))
    changed_rules = format_count(changed_count, "rule")
    if not isinstance(counted, SupportsCounts):
        return f"the statistics of {changed_rules} of {counted.name} changed"
    total_weight, correct_weight = counted.count_training_examples()
    return (
        f"{counted.name} is right on {correct_weight:,.12g} of the {format_count(total_weight, 'example')} that it "
        f"decides; the counts of {changed_rules} changed"
    )
