"""Winston's heuristics. Climb-tree and drop-link generalise the model; require-link and forbid-link specialise it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kbl.knowledge.graphs import find_reachable
from kbl.knowledge.view import Graph
from kbl.learners.winston.links import Description, Link, Node, StructuralModel
from kbl.learners.winston.matching import Match


@dataclass(frozen=True)
class Change:
    """One application of a heuristic to `link`. Climb-tree puts `replacement` in its place."""

    heuristic: Literal["require-link", "forbid-link", "climb-tree", "drop-link"]
    link: Link
    replacement: Link | None = None

    @property
    def kind(self) -> tuple[str, str]:
        return self.heuristic, self.link.predicate

    def __str__(self) -> str:
        match self.heuristic:
            case "require-link":
                return f"must {self.link}"
            case "forbid-link":
                return f"must not {self.link}"
            case "climb-tree":
                return f"climb from {self.link} to {self.replacement}"
        return f"drop {self.link}"


type Difference = tuple[Change, ...]  # changes of one kind


def apply_changes(model: StructuralModel, changes: Iterable[Change]) -> StructuralModel:
    dropped = []
    for change in changes:
        if change.heuristic == "require-link":
            model = replace(model, required=model.required | {change.link})
        elif change.heuristic == "forbid-link":
            model = replace(model, forbidden=(*model.forbidden, change.link))
        elif change.replacement is None:
            dropped.append(change.link)
        else:
            links = dict.fromkeys(change.replacement if link == change.link else link for link in model.links)
            model = replace(model, links=tuple(links), required=model.required - {change.link} | {change.replacement})
    return model.drop_links(dropped)


class ClassHierarchy:
    """The implied properties of objects as classes.

    A class is above a property if it is derived from the property's predicate, and has all of its instances.
    """

    def __init__(self, examples: Iterable[Description], dependencies: Graph) -> None:
        self._dependencies = dependencies
        self._instances: dict[Link, set[tuple[Description, tuple[Node, ...]]]] = defaultdict(set)
        for example in examples:
            for link in (*example.links, *example.implied_links):
                self._instances[link.rename_nodes({})].add((example, link.nodes))

    def find_common_class(self, link: Link, match: Match) -> Link | None:
        """Return the lowest class above the model's `link` that holds of the same objects in `match`, if any does."""
        inverse = _invert_mapping(match.mapping)
        classes = [
            candidate
            for implied in match.example.implied_links
            if (candidate := implied.rename_nodes(inverse)).nodes == link.nodes
            and not candidate.has_wildcard
            and self._is_derived_from(candidate, link)
            and self._get_instances(link) <= self._get_instances(candidate)
        ]
        return min(classes, key=lambda candidate: len(self._get_instances(candidate)), default=None)

    def _is_derived_from(self, link: Link, other: Link) -> bool:
        sources = find_reachable(self._dependencies, [("predicate", link.predicate, len(link.args))])
        return ("predicate", other.predicate, len(other.args)) in sources

    def _get_instances(self, link: Link) -> set[tuple[Description, tuple[Node, ...]]]:
        return self._instances[link.rename_nodes({})]


def find_generalisations(model: StructuralModel, match: Match, hierarchy: ClassHierarchy) -> list[Change]:
    """Return the changes that make the positive example of `match` fit `model`."""
    changes = [Change("drop-link", link) for link in model.forbidden if match.has_link(link)]
    for link in model.links:
        if not match.has_link(link):
            common_class = hierarchy.find_common_class(link, match)
            changes.append(Change("climb-tree" if common_class else "drop-link", link, common_class))
    return changes


def find_differences(model: StructuralModel, match: Match, positives: Sequence[Match]) -> list[Difference]:
    """Return the differences of a negative example from `model`, relations before properties.

    A link that one of `positives` has cannot be forbidden. A property in place of another is one difference.
    """
    missing = [link for link in model.links if not match.has_link(link)]
    missing_relations = [link for link in missing if len(link.nodes) > 1]
    changed_subjects = {model.get_subjects(link) for link in missing}
    inverse = _invert_mapping(match.mapping)
    extra = [
        link
        for link in dict.fromkeys(link.rename_nodes(inverse) for link in match.example.links)
        if link.nodes
        and link not in model.forbidden
        and not (len(subjects := model.get_subjects(link)) == 1 and subjects in changed_subjects)
        and not any(positive.has_link(link) for positive in positives)
    ]
    if len(match.mapping) < len(model.nodes):  # the properties of an absent object are not further differences
        missing = missing_relations
    changes = [*(Change("require-link", link) for link in missing), *(Change("forbid-link", link) for link in extra)]
    differences = defaultdict(list)
    for change in sorted(changes, key=lambda change: len(model.get_subjects(change.link)) == 1):
        differences[change.kind].append(change)
    return list(map(tuple, differences.values()))


def _invert_mapping(mapping: Mapping[Node, Node]) -> dict[Node, Node]:
    return {image: node for node, image in mapping.items()}
