"""Learning by analysing differences (Winston, 1970).

The first positive example is the initial model. Each later positive generalises it, and each near miss specialises
it. Winston's procedure ignores a negative example with several differences; here it is postponed to the end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from string import ascii_uppercase
from typing import Literal

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Learner, Task
from kbl.learners.options import option
from kbl.learners.winston.clauses import build_clause
from kbl.learners.winston.descriptions import describe_examples
from kbl.learners.winston.heuristics import (
    Change,
    ClassHierarchy,
    Difference,
    apply_changes,
    find_differences,
    find_generalisations,
)
from kbl.learners.winston.links import Description, Link, Node, StructuralModel
from kbl.learners.winston.matching import Match, find_best_match
from kbl.learners.winston.steps import Revision, StructuralClauses, build_trace
from kbl.model.terms import Clause, Struct, Var, format_signature
from kbl.support.diagnostics import report_progress, warn
from kbl.support.errors import NotApplicable
from kbl.support.text_layout import format_count
from kbl.tasks.relational_targets import MAX_LISTED_EXAMPLES, find_signatures, format_examples, list_target_predicates

_MAX_SCORED_NEGATIVES = 20  # on which the differences of a postponed example are compared
_PART_NAMES = ascii_uppercase[: ascii_uppercase.index("X")]


@dataclass(frozen=True, kw_only=True)
class Winston(Learner):
    """Learn a structure from examples in order: positives generalise the model, and near misses specialise it."""

    goal: str | None = option(None, "the predicate to learn; by default that of the first positive example")
    links: Literal["required", "all"] = option(
        "required", "test only the links that examples proved essential, or all that the positives share"
    )

    def learn(self, task: Task) -> StructuralClauses:
        examples = describe_examples(task.knowledge, _order_examples(task.knowledge, self.goal))
        if not examples[0].links:
            hint = "state facts such as part(scene1, top) and supports(post, top)"
            raise NotApplicable(f"no fact describes {examples[0].goal}", hint=hint)
        search = _ModelSearch(examples[0], ClassHierarchy(examples, task.knowledge.dependencies))
        for example in examples[1:]:
            report_progress(f"matching {example.goal}")
            if example.is_positive:
                search.generalise(example)
            else:
                search.specialise(example)
        search.reject_remaining([example for example in examples if not example.is_positive])

        model, notes = search.model, []
        has_negatives = not all(example.is_positive for example in examples)
        if not has_negatives:
            notes.append("with no negative example, the clause tests every link that the positives share")
        if self.links == "all" or not has_negatives:
            model = replace(model, required=frozenset(model.links))
        clause = build_clause(model, examples)
        notes += _describe_errors(task.knowledge, clause, examples)
        trace = build_trace(search.revisions) if task.trace else ()
        return StructuralClauses((clause,), tuple(search.revisions), notes=tuple(notes), trace=trace)


class _ModelSearch:
    """The evolving model, with its revisions so far and the match of each positive example so far."""

    def __init__(self, first: Description, hierarchy: ClassHierarchy) -> None:
        variables = _name_variables(first)
        head = Link(first.goal.name, tuple(variables[Node(arg)] for arg in first.goal.args))
        self.model = StructuralModel(head, tuple(link.rename_nodes(variables) for link in first.links))
        self._hierarchy = hierarchy
        self._positives = [Match(first, {variable: node for node, variable in variables.items()}, cost=0)]
        self.revisions = [Revision("initial", "the initial model", self._positives[0], self.model)]

    def generalise(self, positive: Description) -> None:
        match = find_best_match(self.model, positive)
        self._positives.append(match)
        changes = find_generalisations(self.model, match, self._hierarchy)
        self._revise("generalisation", "generalise" if changes else "fits the model", match, changes)

    def specialise(self, negative: Description) -> None:
        """Specialise the model while it accepts `negative` with one difference. A symmetric model may do so twice."""
        match = find_best_match(self.model, negative)
        if not match.is_accepted:
            self._revise("rejection", "already rejected", match)
        while match.is_accepted:
            differences = find_differences(self.model, match, self._positives)
            if len(differences) != 1:
                self._revise("postponement", f"{format_count(len(differences), 'difference')}, so postponed", match)
                return
            self._revise("specialisation", "a near miss", match, differences[0])
            match = find_best_match(self.model, negative)

    def reject_remaining(self, negatives: Sequence[Description]) -> None:
        """Reject each of `negatives` that the model still accepts, by its difference that rejects most of them."""
        rejected = {
            entry.match.example for entry in self.revisions if entry.kind == "rejection" and entry.model is self.model
        }
        accepted = [
            negative
            for negative in negatives
            if negative not in rejected and find_best_match(self.model, negative).is_accepted
        ]
        while accepted:
            report_progress(f"matching {accepted[0].goal}")
            match = find_best_match(self.model, accepted[0])
            differences = find_differences(self.model, match, self._positives) if match.is_accepted else []
            if differences:
                best = min(differences, key=lambda difference: self._count_accepted(difference, accepted))
                remark = f"the best of {len(differences)} differences" if len(differences) > 1 else "now a near miss"
                self._revise("specialisation", remark, match, best)
            else:
                accepted.pop(0)

    def _count_accepted(self, difference: Difference, negatives: Sequence[Description]) -> int:
        """Return how many `negatives` remain after `difference` of the first, and its mirror image, are applied."""
        model = apply_changes(self.model, difference)
        if (match := find_best_match(model, negatives[0])).is_accepted:
            changes = (*mirrored for mirrored in find_differences(model, match, self._positives))
            model = apply_changes(model, [change for change in changes if change.kind == difference[0].kind])
        return sum(find_best_match(model, negative).is_accepted for negative in negatives[:_MAX_SCORED_NEGATIVES])

    def _revise(self, kind: str, remark: str, match: Match, changes: Sequence[Change] = ()) -> None:
        if changes:
            self.model = apply_changes(self.model, changes)
        self.revisions.append(Revision(kind, remark, match, self.model, tuple(changes)))


def _order_examples(kb: KnowledgeBase, goal_name: str | None) -> list[tuple[Struct, bool]]:
    """Return the examples of one predicate with their signs, in the order of their source, but a positive first."""
    if not kb.positives:
        raise NotApplicable("there is no positive example", hint="state one, such as: positive arch(scene1).")
    signatures = list(dict.fromkeys(goal.signature for goal in kb.positives))
    signature, *_ = (
        find_signatures(goal_name, signatures, "predicate with examples") if goal_name else list_target_predicates(kb)
    )
    if goal_name is None and (other := next((entry for entry in signatures if entry != signature), None)):
        hint = f"for the other examples, use winston:goal={format_signature(other)}"
        warn(f"winston learns {format_signature(signature)}; {hint}")
    positives = [(goal, True) for goal in kb.positives if goal.signature == signature]
    negatives = [(goal, False) for goal in kb.negatives if goal.signature == signature]
    later = [*positives[1:], *negatives]
    for goal, _ in (positives[0], *later):
        if not goal.ground or not 0 < len(set(goal.args)) == len(goal.args):
            raise NotApplicable(f"the arguments of {goal} are not distinct objects", hint="use ilp")
    positions = {goal: goal.position for goal, _ in later if goal.position}
    if all(goal in positions for goal, _ in later) and len({position.source for position in positions.values()}) == 1:
        later.sort(key=lambda example: (positions[example[0]].line, positions[example[0]].column))
    return [positives[0], *later]


def _name_variables(example: Description) -> dict[Node, Node]:
    """Return a variable for each node of `example`: X, Y, Z for the arguments of its goal, and A, B, ... for others."""
    arity = len(example.goal.args)
    names = [*zip(example.nodes[:arity], _iter_names("XYZ")), *zip(example.nodes[arity:], _iter_names(_PART_NAMES))]
    return {node: Node(Var(name)) for node, name in names}


def _iter_names(letters: str) -> Iterator[str]:
    return (f"{letter}{suffix or ''}" for suffix in count() for letter in letters)


def _describe_errors(kb: KnowledgeBase, clause: Clause, examples: Sequence[Description]) -> Iterator[str]:
    """Yield a note on the examples of each sign for which the engine finds `clause` wrong."""
    errors = [
        example for example in examples if kb.engine.is_proved_by_clause(example.goal, clause) != example.is_positive
    ]
    for is_positive, verb, noun in ((True, "rejects", "positive example"), (False, "accepts", "negative example")):
        if goals := [str(example.goal) for example in errors if example.is_positive == is_positive]:
            listed = format_examples(goals[:MAX_LISTED_EXAMPLES], len(goals))
            yield f"the clause {verb} {format_count(len(goals), noun)}: {listed}; ilp can learn several clauses"
