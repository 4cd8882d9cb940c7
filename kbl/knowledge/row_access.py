"""Static analysis of which rows a goal about one example may read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kbl.knowledge.predicates import get_row_argument_indices
from kbl.knowledge.view import KnowledgeView
from kbl.logic.builtins import EQUAL, NOT_IDENTICAL, UNEQUAL
from kbl.model.fact_files import FactFile, get_entries
from kbl.model.terms import Signature, Struct, Term, Var, iter_called_goals, iter_subterms, iter_variables

_INEQUALITIES = (UNEQUAL, NOT_IDENTICAL)


class _Call(NamedTuple):
    signature: Signature
    own_indices: frozenset[int]  # of the arguments that are the example
    ranging_indices: frozenset[int]  # of the arguments that are unbound, or bound by an enumeration of the examples


@dataclass
class RowAccess:
    """How goals about one example may reach others. If neither flag is set, they read its row alone."""

    enumerates_examples: bool = False  # by a variable that only ranges over them, as in `score(_, S)`
    reads_by_name: bool = False  # by a constant, or by a name from a fact, a cell or arithmetic
    compares_names: bool = False  # the example is an operand of `\=`
    predicates: set[Signature] = field(default_factory=set)  # all that may be called

    @property
    def reads_other_rows(self) -> bool:
        return self.enumerates_examples or self.reads_by_name


def analyze_row_access(kb: KnowledgeView, goals: Sequence[Struct], example: Var) -> RowAccess:
    """Return the ways in which `goals` may read other rows than that of `example`. It errs towards more."""
    analyzer = _Analyzer(kb)
    pending_calls = list(analyzer.analyze_body(goals, own_terms={example}, bound_terms=()))
    visited_calls: set[_Call] = set()
    while pending_calls:
        if (call := pending_calls.pop()) in visited_calls:
            continue
        visited_calls.add(call)
        for rule in kb.engine.program.rules.get(call.signature, ()):
            own_terms = {rule.head.args[index] for index in call.own_indices}
            bound_terms = [arg for index, arg in enumerate(rule.head.args) if index not in call.ranging_indices]
            pending_calls += analyzer.analyze_body(rule.body, own_terms, bound_terms)
    analyzer.access.predicates = {call.signature for call in visited_calls}
    return analyzer.access


class _Analyzer:
    """A variable is ranging if nothing binds it but an enumeration of the examples."""

    def __init__(self, kb: KnowledgeView) -> None:
        self.access = RowAccess()
        self._program = kb.engine.program
        self._row_indices = get_row_argument_indices(kb)
        # The arguments that a call can bind only to an example: at first all, less those that a rule refutes.
        self._ranging_arguments = {
            (signature, index)
            for signature in self._program.rules.keys() - self._program.stored_relations.keys()
            for index in range(signature[1])
        }
        self._ranging_arguments |= {
            (signature, index)
            for signature, index in self._row_indices.items()
            if signature not in self._program.definitions
        }
        while refuted := {argument for argument in self._ranging_arguments if not self._is_ranging(*argument)}:
            self._ranging_arguments -= refuted

    def _is_ranging(self, signature: Signature, index: int) -> bool:
        for rule in self._program.rules.get(signature, ()):
            other_args = rule.head.args[:index] + rule.head.args[index + 1 :]
            if rule.head.args[index] not in self._find_ranging_variables(rule.body, other_args):
                return False
        return True

    def _find_ranging_variables(self, body: Sequence[Struct], bound_terms: Sequence[Term]) -> set[Term]:
        """Return the ranging variables of `body`. Its caller may bind those in `bound_terms` to anything."""
        other_use_counts: Counter[Term] = Counter(iter_variables(*bound_terms, *body))
        for goal, _ in (*iter_called_goals(part) for part in body):
            if self._program.expand_goal(goal).signature in _INEQUALITIES:
                other_use_counts.subtract(iter_variables(goal))
            elif self._program.is_aggregation(goal):
                other_use_counts.subtract(iter_variables(goal.args[0]))
            for index, arg in enumerate(goal.args):
                if (goal.signature, index) in self._ranging_arguments:
                    other_use_counts[arg] -= 1
        return {term for term, count in other_use_counts.items() if isinstance(term, Var) and not count}

    def analyze_body(
        self, body: Sequence[Struct], own_terms: set[Term], bound_terms: Sequence[Term]
    ) -> Iterator[_Call]:
        """Record in `access` how `body` reads rows, and yield its calls. `own_terms` stand for the example."""
        for goal in body:
            if goal.signature == EQUAL and not own_terms.isdisjoint(goal.args):
                own_terms = own_terms.union(goal.args)
        ranging_variables = self._find_ranging_variables(body, bound_terms) - own_terms
        for goal, _ in (*iter_called_goals(part) for part in body):
            own_indices = frozenset(index for index, arg in enumerate(goal.args) if arg in own_terms)
            ranging_indices = frozenset(index for index, arg in enumerate(goal.args) if arg in ranging_variables)
            row_index = self._row_indices.get(goal.signature)
            if self._program.expand_goal(goal).signature in _INEQUALITIES and own_indices:
                self.access.compares_names = True
            elif row_index in ranging_indices:
                self.access.enumerates_examples = True
            elif row_index is not None and row_index not in own_indices:
                self.access.reads_by_name = True
            yield _Call(goal.signature, own_indices, ranging_indices)


def find_constants(kb: KnowledgeView, goals: Sequence[Struct], access: RowAccess) -> set[Term]:
    """Return the constants in `goals` and in the clauses that they may call."""
    entries = [*get_entries(kb.definitions.get(signature, ())) for signature in access.predicates]
    subterms = iter_subterms(*goals, *(*(entry.head, *entry.body) for entry in entries))
    columns = (*entry.table.columns for entry in entries if isinstance(entry, FactFile))
    return {
        *(term for term in subterms if not isinstance(term, Var | Struct)),
        *(*column.factorize()[1] for column in columns),
    }
