"""The clause that accepts the same examples as a structural model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, count

from kbl.learners.winston.links import ANY_NODE, Description, Link, Node, StructuralModel, ValueGroup
from kbl.model.terms import ANONYMOUS_PREFIX, Clause, Struct, Term, Var, make_list


def build_clause(model: StructuralModel, examples: Sequence[Description]) -> Clause:
    """Return the clause with the tested links of `model`, its forbidden links negated, and its objects distinct."""
    links = model.tested_links
    distinct_pairs = list(_iter_distinct_pairs(model, examples))
    occurrences = Counter(
        [*(*link.args for link in (model.head, *links, *model.forbidden)), *(*pair for pair in distinct_pairs)]
    )
    variable_numbers = count(1)

    def make_goals(link: Link) -> list[Struct]:
        """Return the goal of `link`, followed by the tests of its value groups."""
        args: list[Term] = []
        group_tests = []
        for arg in link.args:
            if isinstance(arg, ValueGroup):
                args.append(Var(f"Kind{next(variable_numbers)}"))
                group_tests.append(_make_group_test(args[-1], arg))
            elif not isinstance(arg, Node):
                args.append(arg)
            elif arg == ANY_NODE or occurrences[arg] == 1:
                args.append(Var(f"{ANONYMOUS_PREFIX}{next(variable_numbers)}"))
            else:
                args.append(arg.name)
        return [Struct(link.predicate, tuple(args)), *group_tests]

    body = [*make_goals(link) for link in links]
    body += (Struct("\\=", (left.name, right.name)) for left, right in distinct_pairs)
    body += (Struct("not", tuple(make_goals(link))) for link in model.forbidden)
    return Clause(make_goals(model.head)[0], tuple(body))


def _make_group_test(value: Term, group: ValueGroup) -> Struct:
    if group.fact is None:
        return Struct("member", (value, make_list(group.members)))
    return Struct(group.fact.name, (value, *group.fact.args[1:]))


def _iter_distinct_pairs(model: StructuralModel, examples: Sequence[Description]) -> Iterator[tuple[Node, Node]]:
    """Yield the pairs of nodes that the tested links do not keep from being one object.

    A link between two nodes keeps them apart unless its predicate relates some object to itself in `examples`.
    """
    reflexive_predicates = {
        link.predicate
        for example in examples
        for link in (*example.links, *example.implied_links)
        if len(link.nodes) < sum(isinstance(arg, Node) for arg in link.args)
    }
    links = model.tested_links
    separated = {*combinations(link.nodes, 2) for link in links if link.predicate not in reflexive_predicates}
    nodes = [node for node in model.nodes if node not in model.head.nodes and any(node in link.nodes for link in links)]
    for left, right in combinations(nodes, 2):
        if separated.isdisjoint([(left, right), (right, left)]):
            yield left, right
