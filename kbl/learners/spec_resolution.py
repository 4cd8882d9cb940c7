"""Resolution of a user's choice to a learner to run or to a stored result."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Learner
from kbl.learners.registry import LearnerSpec, get_installed_learners, is_baseline_name, make_baseline_error
from kbl.model.fact_files import iter_clauses
from kbl.model.literals import QUOTED_TEXT, unquote
from kbl.model.protocols import SupportsRegression
from kbl.model.provenance import STALE_MESSAGE
from kbl.model.results import Result
from kbl.model.terms import format_signature
from kbl.probability.protocols import is_unsupervised, is_unsupervised_network
from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError, make_unknown_name_error
from kbl.support.text_layout import format_count
lazy from kbl.learners.baselines.learners import BASELINES
lazy from kbl.model.opaque_models import OpaqueModel
lazy from kbl.tasks.registry import get_task_type

Choice = str | Learner | LearnerSpec | Result


def resolve_choices(kb: KnowledgeBase, choices: Iterable[Choice], stored_first: bool) -> list[LearnerSpec | Result]:
    """Return a learner spec or a result for each of `choices`. Duplicate names get a suffix: `aq`, `aq_2`."""
    return _number_duplicates([_resolve_choice(kb, choice, stored_first) for choice in choices])


def _number_duplicates(resolved: list[LearnerSpec | Result]) -> list[LearnerSpec | Result]:
    first_result_by_name = {entry.name: entry for entry in reversed(resolved) if isinstance(entry, Result)}
    used_names = set(first_result_by_name)
    for index, entry in enumerate(resolved):
        if entry is not first_result_by_name.get(entry.name):
            names = (entry.name if number == 1 else f"{entry.name}_{number}" for number in count(1))
            resolved[index] = replace(entry, name=next(name for name in names if name not in used_names))
            used_names.add(resolved[index].name)
    return resolved


def get_default_candidates(kb: KnowledgeBase) -> tuple[str, ...]:
    """Return the learners that a comparison tries if none is named. Without a declared target, networks pose a task."""
    stored_task = find_requested_task(kb, list(kb.results.values()))
    if stored_task == "unsupervised" and not kb.roles.has_default_target:
        stored_task = None
    return get_task_type(kb, stored_task).default_candidates


def resolve_candidates(kb: KnowledgeBase, choices: Iterable[Choice]) -> list[LearnerSpec | Result]:
    """Return the candidates of a comparison. A stored result with the name of a chosen learner becomes `@name`."""
    requested = list(choices) or [*get_default_candidates(kb), *(f"@{name}" for name in kb.results)]
    resolved = [_resolve_choice(kb, choice, stored_first=False, allow_baseline=True) for choice in requested]
    learner_names = {entry.name for entry in resolved if isinstance(entry, LearnerSpec)}
    disambiguated = [
        replace(entry, name=f"@{entry.name}") if isinstance(entry, Result) and entry.name in learner_names else entry
        for entry in resolved
    ]
    return _number_duplicates(disambiguated)


def find_requested_task(kb: KnowledgeBase, entries: Sequence[LearnerSpec | Result]) -> str | None:
    """Return the name of the task type that one of `entries` poses, if there is one."""
    for entry in entries:
        if isinstance(entry, LearnerSpec) and entry.learner.task_type:
            return entry.learner.task_type
        if isinstance(entry, SupportsRegression) and entry.target.name == kb.roles.target:
            return "regression"
    if entries and all(map(is_unsupervised_network, entries)):
        return "unsupervised"
    if entries and all(isinstance(entry, Result) and is_unsupervised(entry) for entry in entries):
        return "clustering"
    return None


def _resolve_choice(
    kb: KnowledgeBase, choice: Choice, stored_first: bool, allow_baseline: bool = False
) -> LearnerSpec | Result:
    """Return what `choice` denotes. If it names both a result and a learner, `stored_first` selects the result."""
    if not isinstance(choice, Choice):
        raise TypeError(f"expected a learner, a result or the name of one, not {choice!r}")
    if isinstance(choice, Result):
        if isinstance(choice, OpaqueModel) and not allow_baseline:
            raise make_baseline_error(choice.name)
        _check_same_definitions(kb, choice)
    if not isinstance(choice, str):
        return LearnerSpec.from_learner(choice) if isinstance(choice, Learner) else choice
    if re.fullmatch(QUOTED_TEXT, quoted_name := choice.removeprefix("@")):  # a result's name as kbl prints it
        choice = f"@{unquote(quoted_name)}"
    names_result = choice in kb.results or bool(kb.find_qualified_names(choice))
    if choice.startswith("@") or (names_result and (stored_first or choice not in get_installed_learners())):
        name = choice.removeprefix("@")
        if name in kb.stale:
            warn(f"{name} is {STALE_MESSAGE} since")
        # With its theory attached, a result shows another workbench which definitions it needs.
        return kb.attach_dependencies(kb.get_result(name)) if kb.theory else kb.get_result(name)
    is_bare_name = ":" not in choice and "=" not in choice
    if is_bare_name and choice not in get_installed_learners() and not is_baseline_name(choice):
        known_names = [*kb.results, *get_installed_learners(), *(BASELINES if allow_baseline else ())]
        raise make_unknown_name_error("learner or result", choice, known_names)
    return LearnerSpec.parse(choice, allow_baseline)


def _check_same_definitions(kb: KnowledgeBase, result: Result) -> None:
    """Raise `KblError` if `result` comes from another knowledge base, whose clauses differ from those of `kb`."""
    stored = kb.results.get(result.name)
    if stored == result and stored.position is result.position and stored.provenance == result.provenance:
        return
    own_clauses = set(iter_clauses(result.theory))
    signatures = {clause.head.signature for clause in own_clauses}
    loaded_clauses = {*kb.definitions.get(signature, ()) for signature in signatures}
    if own_clauses == loaded_clauses:
        return
    # Anonymous variables are named by their position, so equal clauses of two files are equal only as text.
    signatures_by_text = {str(clause): clause.head.signature for clause in own_clauses | loaded_clauses}
    if differing_texts := set(map(str, own_clauses)) ^ set(map(str, loaded_clauses)):
        predicate = format_signature(signatures_by_text[min(differing_texts)])
        message = f"{result.name} has its own definition of {predicate}, which is not the one that is loaded here"
        raise KblError(message, result.position, "save it and load its file, so that it keeps its definitions")


def select_choices(kb: KnowledgeBase, choices: Sequence[Choice], count: int | None = None) -> Sequence[Choice]:
    """Return `choices`, or all stored results if there are none. If `count` is given, there must be that many."""
    selected = choices or [f"@{name}" for name in kb.results]
    if count is not None and len(selected) != count:
        if not selected:
            hint = f"name a learner with {format_parameter('result')}, such as aq, or load a saved model"
            raise KblError("no result is stored", hint=hint)
        stored_names = ", ".join(kb.results) or "none"
        hint = f"name {'it' if count == 1 else 'each'} with {format_parameter('result')} (stored: {stored_names})"
        raise KblError(f"this needs {format_count(count, 'result')}, not {len(selected)}", hint=hint)
    return selected
