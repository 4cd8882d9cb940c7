"""Preorder traversal of a fitted tree, with the conditions on the path to each node."""

from collections.abc import Iterator

from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.gaps import Gap, choose_gap_threshold
from kbl.learners.trees.kernels.arrays import LEAF, NUMERIC_THRESHOLD
from kbl.learners.trees.rules.branches import build_numeric_branches, build_symbolic_branches, conjoin_selectors
from kbl.model.selectors import Complex, Selector

type Path = dict[str, int]  # by attribute name: the index of the conjunction of its selectors on the way to a node
type Test = tuple[int, tuple[int, ...], tuple[int, ...], Gap]  # feature, segment bounds, segment branches, gap
type Visit = tuple[int, int, int | None, Path]  # node, depth, index of the selector on the incoming branch, path


class TreeTraversal:
    """Iterates over the nodes that an example can reach, skipping those whose path is contradictory.

    A selector is identified by its index in `selectors`. Large trees repeat their tests, and indices are cheaper
    keys than selectors for memoising branches and conjunctions.
    """

    def __init__(self, tree: FittedTree) -> None:
        self.selectors: list[Selector] = []
        self._tree = tree

    def __iter__(self) -> Iterator[Visit]:
        tree, nodes = self._tree, self._tree.nodes
        # Lists are faster than arrays to index one element at a time.
        node_features, first_children = nodes.feature.tolist(), nodes.first_child.tolist()
        first_segments, segment_counts = nodes.first_segment.tolist(), nodes.segment_count.tolist()
        bounds, segment_branches = tuple(nodes.segment_bounds.tolist()), tuple(nodes.segment_branches.tolist())
        gaps = tuple(tree.gaps.tolist())

        branch_cache: dict[Test, list[tuple[int, int]]] = {}
        conjunction_cache: dict[tuple[int, int], int | None] = {}
        stack: list[Visit] = [(0, 0, None, {})]
        while stack:
            visit = stack.pop()
            yield visit
            node, depth, _, path = visit
            feature = node_features[node]
            if feature == LEAF:
                continue
            segments = slice(first_segments[node], first_segments[node] + segment_counts[node])
            test = (feature, bounds[segments], segment_branches[segments], gaps[segments])
            branches = branch_cache.get(test)
            if branches is None:
                branches = branch_cache[test] = self._add_branches(test)

            name = tree.features[feature].attribute.name
            inherited = path.get(name)
            for child, selector in reversed(branches):
                conjunction: int | None = selector
                if inherited is not None:
                    pair = (inherited, selector)
                    if pair not in conjunction_cache:
                        conjunction_cache[pair] = self._add_conjunction(inherited, selector)
                    conjunction = conjunction_cache[pair]
                if conjunction is not None:
                    stack.append((first_children[node] + child, depth + 1, selector, {**path, name: conjunction}))

    def get_conditions(self, path: Path) -> Complex:
        """Return the selectors of `path`, one per attribute."""
        selectors = self.selectors
        return tuple([selectors[index] for index in path.values()])

    def _add_branches(self, test: Test) -> list[tuple[int, int]]:
        """Return the child and the selector index of each branch of `test`."""
        feature_index, bounds, children, gap = test
        feature = self._tree.features[feature_index]
        if feature.split_kind == NUMERIC_THRESHOLD:
            threshold = choose_gap_threshold(feature.attribute, gap, self._tree.splits_at_midpoint)
            branches = build_numeric_branches(feature, bounds, children, threshold)
        else:
            branches = build_symbolic_branches(feature, bounds, children)
        indexed_branches = []
        for child, selector in branches:
            indexed_branches.append((child, len(self.selectors)))
            self.selectors.append(selector)
        return indexed_branches

    def _add_conjunction(self, left: int, right: int) -> int | None:
        conjunction = conjoin_selectors(self.selectors[left], self.selectors[right])
        if conjunction is None:
            return None
        self.selectors.append(conjunction)
        return len(self.selectors) - 1
