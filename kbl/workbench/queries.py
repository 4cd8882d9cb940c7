"""Answering goals, with their proofs."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.named_columns import resolve_goals
from kbl.language.parser import parse_goal
from kbl.model.proofs import Proof
from kbl.model.terms import Struct, format_signature, iter_called_goals
from kbl.workbench.base import WorkbenchBase
from kbl.workbench.capabilities import require_support
from kbl.workbench.resolution import Choices, resolve_given_results, to_sequence
lazy from kbl.knowledge.learned_clauses import add_learned_clauses
lazy from kbl.knowledge.queries import iter_answers
lazy from kbl.knowledge.query_result import QueryResult, run_query
lazy from kbl.language.queries import expand_query

# The verb whose requirement applies to the result that the first argument of each predicate names.
_VERB_BY_PREDICATE = frozendict({("predicted", 3): "predict", ("decided_by", 3): "predict", ("posterior", 5): "infer"})


class QueryMethods(WorkbenchBase):
    def query(
        self,
        goal: str,
        macros: Choices = (),
        *,
        results: Choices = (),
        limit: int | None = None,
        max_steps: int | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Yield the answers to `goal` lazily, each a value for every variable. A plain yes is one empty answer.

        Learned clauses define a predicate that the theory has no rule for, and `results` selects among several.
        The goal may ask about `results`, and a ground goal tries the clauses of `macros` first.
        """
        kb, goals, macro_names = self._prepare_query(goal, results, macros)
        return islice(iter_answers(kb, goals, macro_names, max_steps), limit)

    def solve(
        self,
        goal: str,
        macros: Choices = (),
        *,
        results: Choices = (),
        why: bool = False,
        limit: int | None = None,
        max_steps: int | None = None,
    ) -> QueryResult:
        """Run `query` to its end. Return the answers, the number of steps and, if `why`, the proofs."""
        kb, goals, macro_names = self._prepare_query(goal, results, macros)
        return run_query(kb, goals, macro_names, why=why, limit=limit, max_steps=max_steps)

    def why(self, goal: str, **options: Any) -> list[Proof]:
        """Return a proof for each answer or, if there is none, the nearest proof. `options` are those of `solve`."""
        return self.solve(goal, why=True, **options).proofs or []

    def _prepare_query(
        self, goal: str, results: Choices, macros: Choices
    ) -> tuple[KnowledgeBase, Sequence[Struct], list[str]]:
        """Return a knowledge base with all that `goal` needs, the conjuncts of `goal`, and the names of `macros`."""
        goals = resolve_goals(parse_goal(goal), self.knowledge.fact_files)
        kb = self.session.load_all_partitions()
        kb, selected_results = resolve_given_results(kb, to_sequence(results))
        kb, macro_results = resolve_given_results(kb, to_sequence(macros))
        kb, goals = expand_query(kb, goals)
        _check_result_arguments(kb, goals)
        kb = add_learned_clauses(kb, goals, [result.name for result in selected_results])
        return kb, goals, [result.name for result in macro_results]


def _check_result_arguments(kb: KnowledgeBase, goals: Sequence[Struct]) -> None:
    """Raise `NotApplicable` for a goal that asks a result what it cannot answer, which would otherwise just fail."""
    for goal, _ in (*iter_called_goals(conjunct) for conjunct in goals):
        verb = _VERB_BY_PREDICATE.get(goal.signature)
        if verb and goal.signature not in kb.definitions and isinstance(name := goal.args[0], str):
            require_support(kb, kb.get_result(name), verb, subject=format_signature(goal.signature))
