"""The description of each example: the facts about it and about the objects that it is linked to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

lazy import networkx as nx

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.graphs import find_reachable
from kbl.learners.column_types import infer_column_types
from kbl.learners.winston.links import Argument, Description, Link, Node, ValueGroup
from kbl.logic.unification import make_general_goal
from kbl.model.terms import Signature, Struct, Term, format_term
from kbl.support.errors import KblError, NotApplicable

MAX_OBJECTS = 25  # in one description, since matching two descriptions takes exponential time
_MAX_DERIVED_FACTS = 100_000  # of one predicate, which may have infinitely many

type _FactIndex = Mapping[Term, list[Struct]]  # the facts that mention each constant


def describe_examples(kb: KnowledgeBase, examples: Sequence[tuple[Struct, bool]]) -> list[Description]:
    """Return the description of each of `examples`, which are goals of one predicate with their signs."""
    goals = [goal for goal, _ in examples]
    facts, derived_facts = _collect_facts(kb, goals[0].signature)
    fact_index, derived_index = _index_facts(facts), _index_facts(derived_facts)
    objects_by_goal = _find_objects(goals, facts, fact_index)
    all_objects = {*objects for objects in objects_by_goal}
    object_columns = {
        (fact.signature, index)
        for fact in (*facts, *derived_facts)
        for index, arg in enumerate(fact.args)
        if arg in all_objects
    }
    groups = _find_value_groups(fact for fact in facts if len(fact.args) <= 2 and all_objects.isdisjoint(fact.args))

    def iter_links(index: _FactIndex, objects: Sequence[Term]) -> Iterator[Link]:
        """Yield the facts in `index` that mention `objects` and no other object."""
        for fact in dict.fromkeys(*index.get(constant, ()) for constant in objects):
            args = [Node(arg) if (fact.signature, i) in object_columns else arg for i, arg in enumerate(fact.args)]
            if all(arg.name in objects for arg in args if isinstance(arg, Node)):
                yield Link(fact.name, tuple(args))

    descriptions = []
    for (goal, is_positive), objects in zip(examples, objects_by_goal, strict=True):
        links = tuple(iter_links(fact_index, objects))
        implied = [*iter_links(derived_index, objects), *(*_iter_group_links(link, groups) for link in links)]
        descriptions.append(Description(goal, is_positive, tuple(map(Node, objects)), links, tuple(implied)))
    return descriptions


def _collect_facts(kb: KnowledgeBase, target: Signature) -> tuple[list[Struct], list[Struct]]:
    """Return the stated facts, and those that clauses derive, of the predicates that do not depend on `target`."""
    dependents = find_reachable(kb.dependencies.reverse(copy=False), [("predicate", *target)])
    stated: dict[Struct, None] = {}
    derived: list[Struct] = []
    for signature, clauses in kb.definitions.items():
        if ("predicate", *signature) in dependents or signature[0] in kb.withheld_names:
            continue
        stated |= dict.fromkeys(clause.head for clause in clauses if not clause.body and clause.head.ground)
        if kb.engine.has_rules(signature):
            derived += _derive_facts(kb, signature)
    return list(stated), [fact for fact in derived if fact not in stated]


def _derive_facts(kb: KnowledgeBase, signature: Signature) -> list[Struct]:
    """Return the ground answers of a predicate, or none if it cannot be called with unbound arguments."""
    with suppress(KblError):
        answers = islice(kb.engine.iter_answers(make_general_goal(signature)), _MAX_DERIVED_FACTS)
        return [fact for answer in answers if (fact := Struct(signature[0], tuple(answer.values()))).ground]
    return []


def _index_facts(facts: Iterable[Struct]) -> _FactIndex:
    index = defaultdict(list)
    for fact in facts:
        for constant in dict.fromkeys(fact.args):
            index[constant].append(fact)
    return dict(index)


def _find_objects(goals: Sequence[Struct], facts: Sequence[Struct], fact_index: _FactIndex) -> list[list[Term]]:
    """Return the objects of each goal: its arguments, and the constants that facts lead to, other than values.

    The constants of a type are objects if facts describe them, and no two examples share one. Examples may also
    share the names of objects if the facts about those name the example, as `shape(scene1, top, brick)` does.
    """
    types = _infer_types(facts)
    example_constants = {*goal.args for goal in goals}
    described_types, scoped_types = set(), set()
    for fact in facts:
        subject_types = {types[fact.signature, index] for index in range(len(fact.args))[: max(1, len(fact.args) - 1)]}
        described_types |= subject_types
        if not example_constants.isdisjoint(fact.args):
            scoped_types |= subject_types

    objects_by_goal = [dict.fromkeys(goal.args) for goal in goals]
    frontiers = [list(objects) for objects in objects_by_goal]
    shared_types: set[int] = set()
    while any(frontiers):
        neighbours_by_goal = [
            {
                arg: types[fact.signature, index]
                for fact in (*fact_index.get(constant, ()) for constant in frontier)
                for index, arg in enumerate(fact.args)
                if arg not in objects and types[fact.signature, index] in described_types
            }
            for frontier, objects in zip(frontiers, objects_by_goal, strict=True)
        ]
        owners: dict[Term, Struct] = {}
        for goal, neighbours in zip(goals, neighbours_by_goal, strict=True):
            shared_types |= {
                type_ for constant, type_ in neighbours.items() if owners.setdefault(constant, goal) != goal
            }
        frontiers = []
        for goal, objects, neighbours in zip(goals, objects_by_goal, neighbours_by_goal, strict=True):
            frontiers.append([constant for constant, type_ in neighbours.items() if type_ not in shared_types])
            objects |= {
                constant: None for constant, type_ in neighbours.items() if type_ not in shared_types - scoped_types
            }
            if len(objects) > MAX_OBJECTS:
                message = f"{goal} is linked to more than {MAX_OBJECTS} objects, and winston compares small scenes"
                raise NotApplicable(message, hint="use ilp")
    return [list(objects) for objects in objects_by_goal]


def _infer_types(facts: Iterable[Struct]) -> dict[tuple[Signature, int], int]:
    """Return a type number for each argument of each predicate."""
    columns = defaultdict(set)
    for fact in facts:
        for index, arg in enumerate(fact.args):
            columns[fact.signature, index].add(arg)
    return infer_column_types(columns)


def _find_value_groups(facts: Iterable[Struct]) -> dict[Term, list[ValueGroup]]:
    """Return the groups above each value, given `facts` such as `isa(brick, prism)` or `prism(brick)`."""
    taxonomy: nx.DiGraph[Term] = nx.DiGraph()
    for fact in facts:
        if fact.args:
            taxonomy.add_edge(fact.args[1] if len(fact.args) == 2 else fact.name, fact.args[0], fact=fact)
    groups = defaultdict(list)
    for parent, children in taxonomy.adjacency():
        members = tuple(child for _, child in nx.bfs_edges(taxonomy, parent))
        edge_facts = [edge["fact"] for edge in children.values()]
        is_flat = len(members) == len(children) and len({fact.signature for fact in edge_facts}) == 1
        for member in members:
            groups[member].append(ValueGroup(format_term(parent), members, edge_facts[0] if is_flat else None))
    return dict(groups)


def _iter_group_links(link: Link, groups: Mapping[Term, list[ValueGroup]]) -> Iterator[Link]:
    """Yield `link` with one of its values replaced by a group above that value."""
    for index, arg in enumerate(link.args):
        if not isinstance(arg, Node | ValueGroup):
            for group in groups.get(arg, ()):
                args: tuple[Argument, ...] = (*link.args[:index], group, *link.args[index + 1 :])
                yield Link(link.predicate, args)
