"""Compilation of the goals of a resolvent: which runs next, and the stages or the plan step that solve it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from kbl.logic.builtins import (
    AGGREGATIONS,
    AND,
    ARITHMETIC_SIGNATURES,
    BRANCHING_SIGNATURES,
    BUILTIN_MODES,
    CONDITIONALS,
    DISTINCT_SOLUTIONS,
    EQUAL,
    EXAMPLE_SIGNATURE,
    FIRST_SOLUTION,
    IDENTICAL,
    IS,
    NOT,
    NOT_IDENTICAL,
    ONCE,
    UNEQUAL,
)
from kbl.logic.checks import check_goals
from kbl.logic.engine import backtracking_step, control_constructs, plan_steps
from kbl.logic.engine.resolvents import NO_GOAL_INDEX, CallPattern
from kbl.logic.engine.shapes import abstract_terms, pack_terms
from kbl.logic.engine.step_builder import StepBuilder
from kbl.logic.engine.tabling import Agenda, BatchTask
from kbl.logic.library.modes import BuiltinMode
from kbl.logic.program import is_bound_term
from kbl.logic.relations import Relation, Row
from kbl.logic.unification import substitute, unify
from kbl.model.terms import (
    Signature,
    Struct,
    Term,
    Var,
    get_variables,
    iter_called_goals,
    iter_variables,
    make_conjunction,
)
from kbl.support.errors import KblError


class StepCompiler(StepBuilder):
    """Compiles a resolvent's goals into stages of `layout`, up to the first goal that needs a plan step."""

    def compile_step(self) -> BatchTask:
        while self.resolvent.goals:
            if not self.resolvent.trace:  # a proof needs every column
                live_variables = iter_variables(*self.resolvent.outputs, *self.resolvent.goals.values())
                table = self.resolvent.table
                self.layout.drop_dead_columns(table.key_width, live_variables, table.keeps_duplicates)
            goal_index = self._select_goal()
            goal = self.resolvent.goals[goal_index]
            if goal.signature != EQUAL and (search := self._compile_search(goal_index)):
                return search
            relation = self.resolvent.relation
            is_negated_condition = self.resolvent.starts_with_condition and goal.signature == NOT
            self.resolvent = self.resolvent.remove_goal(goal_index)
            self.layout.add_step_counting(goal.position)
            if relation:
                return self._compile_join(goal_index, goal, relation)
            if is_negated_condition:
                return control_constructs.compile_negation(self, goal.args[0])
            if step := self._compile_goal(goal_index, self.program.expand_goal(goal)):
                return step
        return self.make_answer_step()

    def _compile_search(self, goal_index: int) -> BatchTask | None:
        """Return a backtracking step for `once`, or for a term that is still partial after a step."""
        resolvent = self.resolvent
        if not resolvent.allows_backtracking or resolvent.relation or resolvent.starts_with_condition:
            return None
        if resolvent.goals[goal_index].signature == ONCE and not self.program.is_defined(ONCE):
            return backtracking_step.compile_once(self, goal_index)
        is_partial = backtracking_step.has_partial_term(self)
        if is_partial and resolvent.had_partial_term:
            return backtracking_step.compile_pure_goals(self)
        self.resolvent = replace(resolvent, had_partial_term=is_partial)
        return None

    def _select_goal(self) -> int:
        """Return the index of the goal to solve next."""
        if self.resolvent.relation or self.resolvent.starts_with_condition:
            return 0
        goals = self.resolvent.goals
        output_variables = get_variables(*self.resolvent.outputs)
        offset = self.program.select_next_goal(list(goals.values()), self.layout.columns, output_variables)
        if offset is None:
            return self._select_blocked_goal()
        index = list(goals)[offset]
        if goals[index].signature in CONDITIONALS:  # a condition on an example is decided for each example
            return self._add_example_enumeration(goals[index].args[0]) or index
        return index

    def _select_blocked_goal(self) -> int:
        """Return a goal's index when all are blocked.

        If one is blocked on an example, a new goal enumerates the examples. Otherwise a call or a construct is
        tried, since it may succeed all the same, and as a last resort the first goal reports the error.
        """
        goals = self.resolvent.goals
        if enumeration_index := self._add_example_enumeration(make_conjunction(list(goals.values()))):
            return enumeration_index
        return next((index for index, goal in goals.items() if self.program.may_run_blocked(goal)), next(iter(goals)))

    def _add_example_enumeration(self, goal: Term) -> int | None:
        """If `goal` is about an unbound example, add a goal that enumerates the examples, and return its index."""
        goals = self.resolvent.goals
        other_goals = (other for other in goals.values() if other.args[:1] != (goal,))
        shared = {*get_variables(*self.resolvent.outputs), *self.program.get_bindable_variables(*other_goals)}
        unbound_shared = shared.difference(self.layout.columns)
        for subgoal, _ in iter_called_goals(goal):
            if subgoal.signature in self.planner.example_predicates and not unbound_shared.isdisjoint(subgoal.args[:1]):
                new_index = min(0, *goals) - 1  # negative, because the goal is not in the clause's body
                enumeration_goal = Struct(EXAMPLE_SIGNATURE[0], subgoal.args[:1])
                self.resolvent = replace(self.resolvent, goals={new_index: enumeration_goal, **goals})
                return new_index
        return None

    def _compile_goal(self, goal_index: int, goal: Struct) -> BatchTask | None:
        """Return the plan step that solves the goal, or None if stages of the layout solve it."""
        signature = goal.signature
        if self.program.is_defined(signature):
            return self._compile_call(goal_index, goal)
        if signature == EQUAL:
            return self._compile_unification(*goal.args)
        if signature in BRANCHING_SIGNATURES:
            return control_constructs.compile_branches(self, goal_index, goal)
        if signature == AND:  # a macro's expansion, which a proof does not show
            return control_constructs.compile_branches(self, NO_GOAL_INDEX, goal)
        if signature == DISTINCT_SOLUTIONS:
            return control_constructs.compile_distinct(self, goal_index, *goal.args)
        if signature == FIRST_SOLUTION:
            return control_constructs.compile_first_solution(self, goal_index, *goal.args)
        if signature in AGGREGATIONS:
            return control_constructs.compile_aggregation(self, goal)
        return self._compile_builtin(goal_index, goal)

    def _compile_call(self, goal_index: int, goal: Struct) -> BatchTask:
        is_deduplicated = self.resolvent.table.keeps_duplicates and self.program.has_distinct_solutions(goal.signature)
        if is_deduplicated or self.program.is_tabled(goal.signature):
            return self._compile_tabled_call(goal_index, goal)
        return self._compile_join(goal_index, goal, self.program.stored_relations[goal.signature][0])

    def _compile_builtin(self, goal_index: int, goal: Struct) -> BatchTask | None:
        signature = goal.signature
        shared_variables = self.get_shared_variables()
        missing_variables = self.program.find_missing_variables(goal, self.layout.columns, shared_variables)
        if missing_variables and (signature != NOT or missing_variables[0] in shared_variables):
            return partial(_raise_unbound_variable, goal, missing_variables[0])
        if signature == IS:
            target, expression = goal.args
            value_column = self.layout.add_evaluation(expression)
            value_variable = self.planner.make_fresh_variable()
            self.layout.columns[value_variable] = value_column
            return self._compile_unification(value_variable, target)
        if signature in ARITHMETIC_SIGNATURES:
            self.layout.add_comparison_filter(goal.name, *goal.args)
            return None
        if signature == UNEQUAL:
            if not is_bound_term(goal, self.layout.columns):
                return control_constructs.compile_negation(self, Struct("=", goal.args, goal.position))
            self.layout.add_inequality_filter(*goal.args)
            return None
        if signature == NOT_IDENTICAL and is_bound_term(goal, self.layout.columns):
            self.layout.add_inequality_filter(*goal.args)
            return None
        if signature == IDENTICAL and is_bound_term(goal, self.layout.columns):
            return self._compile_unification(*goal.args)
        if signature == NOT:
            return control_constructs.compile_negation(self, goal.args[0])
        if signature in BUILTIN_MODES and (mode := self.program.find_builtin_mode(goal, self.layout.columns)):
            return self._compile_mode_call(goal_index, goal, mode)
        return partial(_raise_undefined_predicate, goal, [*self.program.rules, *self.program.stored_relations])

    def _compile_unification(self, left: Term, right: Term) -> BatchTask | None:
        unifier = unify(left, right)
        if unifier is None:
            return plan_steps.discard_rows
        self.layout.apply_unifier(unifier)
        self.resolvent = self.resolvent.apply_unifier(unifier)
        return None

    def _compile_join(self, goal_index: int, goal: Struct, relation: Relation) -> BatchTask:
        key_columns = tuple(column for column, arg in enumerate(goal.args) if is_bound_term(arg, self.layout.columns))
        project_key = self.layout.project_terms(goal.args[column] for column in key_columns)
        targets = [None if column in key_columns else arg for column, arg in enumerate(goal.args)]
        continuation = self.make_ground_continuation(targets, goal_index, relation)
        return plan_steps.RelationJoin(project_key, relation, key_columns, len(goal.args), continuation)

    def _compile_tabled_call(self, goal_index: int, goal: Struct) -> BatchTask:
        shape, key_terms, free_variables = abstract_terms(goal.args, self.layout.columns)
        call = CallPattern(Struct(goal.name, shape.terms), inputs=shape.slots, outputs=tuple(free_variables.values()))
        if self.resolvent.table.keeps_duplicates:
            if self.program.has_distinct_solutions(goal.signature):
                call = replace(call, is_inline=True, allows_tail_call=True)
            else:
                call = replace(call, keeps_duplicates=True)
        if not self._is_tail_call(goal, free_variables, has_key=bool(key_terms)):
            return self.make_call_step(goal_index, call, key_terms, tuple(free_variables))

        answer_table = self.resolvent.table
        outputs = substitute(pack_terms(self.resolvent.outputs), free_variables).args
        table = self.planner.get_table(replace(call, outputs=outputs, allows_tail_call=True, answer_table=answer_table))
        project_key = self.layout.project_terms(key_terms, key_width=answer_table.key_width)
        return plan_steps.TailCall(project_key, table)

    def _is_tail_call(self, goal: Struct, free_variables: Mapping[Var, Var], has_key: bool) -> bool:
        """Return whether the goal can add its answers directly to the caller's table.

        That keeps the traversal of a chain linear. For a recursive call without a key it would only repeat work.
        """
        resolvent = self.resolvent
        if resolvent.goals or resolvent.trace or not resolvent.allows_tail_call or not resolvent.outputs:
            return False
        if not all(term in free_variables for term in resolvent.outputs):
            return False
        if has_key:
            return True
        body_calls = (*iter_called_goals(body_goal) for body_goal in self.program.get_body_goals(goal.signature))
        return all(subgoal.signature != goal.signature for subgoal, _ in body_calls)

    def _compile_mode_call(self, goal_index: int, goal: Struct, mode: BuiltinMode) -> BatchTask:
        inputs = [goal.args[index] for index in mode.input_indices]
        outputs = [arg for index, arg in enumerate(goal.args) if index not in mode.input_indices]
        if self.resolvent.trace:
            mode = mode.add_solution_index()
            outputs.append(index_variable := self.planner.make_fresh_variable())
            self.resolvent = self.resolvent.add_solution_index(goal_index, index_variable)
        shape, slot_terms, _ = abstract_terms(inputs, self.layout.columns)
        project_slots = self.layout.project_terms(slot_terms)
        if shape.is_ground and not mode.creates_variables:
            return plan_steps.GroundBuiltinCall(project_slots, mode, self.make_ground_continuation(outputs))
        get_continuation = self.make_continuation_factory([*inputs, *outputs])
        return plan_steps.NongroundBuiltinCall(project_slots, shape, mode, get_continuation)


def _raise_undefined_predicate(
    goal: Struct, defined_signatures: list[Signature], agenda: Agenda, rows: list[Row]
) -> None:
    raise KblError.from_problems(check_goals([goal], defined_signatures))


def _raise_unbound_variable(goal: Struct, variable: Var, agenda: Agenda, rows: list[Row]) -> None:
    hint = f"add a goal that binds {variable}, or give it a value"
    raise KblError(f"{variable} has no value in {goal}", goal.position, hint)
