"""The built-in predicates that are defined by an expansion into others."""

from kbl.logic.builtins import DISTINCT_SOLUTIONS, FIRST_MATCH, FIRST_SOLUTION
from kbl.model.terms import Struct, Term, Var, get_variables, make_conjunction, make_list, to_goals


def expand_macro(goal: Struct) -> Struct:
    """Return the goal that a call of one of `MACRO_SIGNATURES` stands for.

    >>> print(expand_macro(Struct("forall", ("a", "b"))))
    not (a, not b)
    """

    def make_goal(name: str, *arguments: Term) -> Struct:
        return Struct(name, arguments, goal.position)

    match goal.name, goal.args:
        case "forall", (condition, action):
            return make_goal("not", make_goal(",", condition, make_goal("not", action)))
        case "dif", (left, right):
            return make_goal("\\=", left, right)
        case "memberchk", (item, items):
            return make_goal(FIRST_MATCH[0], item, items, item)
        case "once", (body,):
            return make_goal(FIRST_SOLUTION[0], body)
        case "distinct", (witness, body):
            return make_goal(DISTINCT_SOLUTIONS[0], witness, body)
        case "distinct", (body,):
            return make_goal(DISTINCT_SOLUTIONS[0], make_list(get_variables(body)), body)
        case "aggregate" | "bagof" | "setof", (template, quantified, result):
            body, quantified_variables = _split_quantifiers(quantified)
            excluded = {*quantified_variables, *get_variables(template)}
            free_variables = make_list(variable for variable in get_variables(body) if variable not in excluded)
            aggregate = template if goal.name == "aggregate" else make_goal(goal.name.removesuffix("of"), template)
            return make_goal(
                ",",
                make_goal(DISTINCT_SOLUTIONS[0], free_variables, body),
                make_goal("aggregate_all", aggregate, body, result),
            )
    return make_conjunction(to_goals(_split_quantifiers(goal)[0]))


def _split_quantifiers(term: Term) -> tuple[Term, list[Var]]:
    """Return the goal of `X^Y^Goal`, and the variables before it."""
    variables = []
    while isinstance(term, Struct) and term.signature == ("^", 2):
        quantified, term = term.args
        variables += get_variables(quantified)
    return term, variables
