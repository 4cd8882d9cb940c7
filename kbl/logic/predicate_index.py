"""The clauses and relations of a program by predicate, and what its call graph says about each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from kbl.logic.builtins import AGGREGATIONS, CONDITIONALS, GROUPED_AGGREGATE, MACRO_SIGNATURES, OPERATOR_SIGNATURES
from kbl.logic.fact_relations import FactRelation
from kbl.logic.relations import Relation, Row
from kbl.logic.unknown_guards import UnknownGuards
from kbl.model.fact_files import get_entries, group_clauses
from kbl.model.terms import CONNECTIVES, DECLARATION_GOALS, Clause, Signature, Struct, iter_called_goals, iter_goal_tree
lazy from kbl.logic.macros import expand_macro

_PURE_CONNECTIVES = CONNECTIVES.keys() - CONDITIONALS
_COUNTING_SIGNATURES = AGGREGATIONS | {GROUPED_AGGREGATE, ("bagof", 3)}


class PredicateIndex:
    """Clauses and externally supplied relations. A predicate that has both is their union."""

    def __init__(self, clauses: Iterable[Clause], relations: Mapping[Signature, Relation]) -> None:
        entries = [clause for clause in clauses if clause.head.signature not in OPERATOR_SIGNATURES]
        declarations = [entry for entry in entries if entry.is_declaration]
        self._declared_tables = {
            entry.head.signature for entry in declarations if DECLARATION_GOALS["table"] in entry.body
        }
        if declarations:
            entries = [entry for entry in entries if not entry.is_declaration]
        self.rules: dict[Signature, list[Clause]] = {}  # every clause that is not a ground fact
        facts: dict[Signature, list[Clause]] = {}  # a fact file is one entry
        for entry in entries:
            group = self.rules if entry.body or not entry.head.ground else facts
            group.setdefault(entry.head.signature, []).append(entry)
        self.facts = {signature: FactRelation(group) for signature, group in facts.items()}
        self.unknown_guards = UnknownGuards(self.facts, [*rules for rules in self.rules.values()])
        if self.unknown_guards:
            entries = list(map(self.unknown_guards.guard_clause, entries))
            for signature in self.rules:
                self.rules[signature] = list(map(self.unknown_guards.guard_clause, self.rules[signature]))
        self.definitions = group_clauses(entries)
        self.stored_relations = {signature: [relation] for signature, relation in relations.items()}
        for signature, relation in self.facts.items():
            self.stored_relations.setdefault(signature, []).append(relation)
        for declaration in declarations:
            if not self.is_defined(declaration.head.signature):
                self.stored_relations[declaration.head.signature] = [Relation(list)]
        self._defined_signatures = {*self.rules, *self.stored_relations}
        self._rule_counts: dict[Signature, dict[Row, int]] = {}
        self._reachable_cache: dict[Signature, set[Signature]] = {}

    def is_defined(self, signature: Signature) -> bool:
        """Return whether the predicate has a clause or a stored relation."""
        return signature in self.rules or signature in self.stored_relations

    def is_tabled(self, signature: Signature) -> bool:
        """Return whether a goal needs a table, rather than a lookup in a single relation."""
        return signature in self.rules or len(self.stored_relations.get(signature, ())) > 1

    def is_aggregation(self, goal: Struct) -> bool:
        """Return whether the goal calls the built-in findall/3 or aggregate_all/3, which a definition may shadow."""
        return goal.signature in AGGREGATIONS and not self.is_defined(goal.signature)

    def expand_goal(self, goal: Struct) -> Struct:
        """Return the expansion of a call of a built-in macro, and any other goal as it is."""
        return (
            expand_macro(goal) if goal.signature in MACRO_SIGNATURES and not self.is_defined(goal.signature) else goal
        )

    def is_recursive(self, signature: Signature) -> bool:
        """Return whether the predicate may call itself, directly or transitively."""
        return signature in self.get_callees(signature)

    def get_callees(self, signature: Signature) -> set[Signature]:
        """Return the predicates that the predicate's rules may call, directly or transitively."""
        if signature not in self._reachable_cache:
            self._reachable_cache[signature] = self.find_reachable_predicates(*self.get_body_goals(signature))
        return self._reachable_cache[signature]

    def find_callers(self, signatures: Iterable[Signature]) -> set[Signature]:
        """Return `signatures` with the predicates that may call one of them, directly or transitively."""
        direct_callers = defaultdict(list)
        for signature in self.rules:
            for goal in self.get_body_goals(signature):
                for subgoal, _ in iter_goal_tree(goal, self._defined_signatures):
                    direct_callers[subgoal.signature].append(signature)
        callers = set()
        stack = list(signatures)
        while stack:
            callers.add(signature := stack.pop())
            stack += direct_callers.pop(signature, ())
        return callers

    def has_distinct_solutions(self, signature: Signature) -> bool:
        """Return whether an aggregation counts each answer of the predicate once, rather than once per derivation."""
        return signature in self._declared_tables or self.is_recursive(signature)

    def find_counted_predicates(self) -> set[Signature]:
        """Return the predicates whose derivations an aggregation in a rule may count."""
        calls = (*iter_called_goals(goal) for signature in self.rules for goal in self.get_body_goals(signature))
        reachable = self.find_reachable_predicates(
            *(goal for goal, _ in calls if goal.signature in _COUNTING_SIGNATURES)
        )
        return {signature for signature in reachable if not self.has_distinct_solutions(signature)}

    def count_preceding_rules(self, signature: Signature, fact: Row) -> int:
        """Return the number of the predicate's rules that are written before one of its facts."""
        if signature not in self.rules:
            return 0
        if signature not in self._rule_counts:
            counts = self._rule_counts[signature] = {}
            rule_count = 0
            for entry in get_entries(self.definitions[signature]):
                counts.setdefault(entry.head.args, rule_count)
                rule_count += bool(entry.body) or not entry.head.ground
        return self._rule_counts[signature].get(fact, 0)

    def get_body_goals(self, signature: Signature) -> list[Struct]:
        """Return the goals in the bodies of all the predicate's rules."""
        return [*rule.body for rule in self.rules.get(signature, ())]

    def find_reachable_predicates(self, *goals: Struct) -> set[Signature]:
        """Return the predicates that solving the goals may call, directly or transitively. `->` counts as one."""
        reachable = set()
        stack = list(goals)
        while stack:
            for subgoal, _ in iter_goal_tree(stack.pop(), self._defined_signatures):
                if subgoal.signature not in reachable:
                    reachable.add(subgoal.signature)
                    stack += self.get_body_goals(subgoal.signature)
        return reachable - _PURE_CONNECTIVES
