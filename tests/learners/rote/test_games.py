"""Samuel's rote learning, checked against a textbook game tree and Bouton's solution of Nim."""

import json
from functools import reduce
from itertools import product
from operator import xor

import pytest

import kbl
from kbl.learners.rote.games import SOLVED_DEPTH, Game, Player, Value, play_match
from kbl.learners.rote.match_results import LOSS, WIN
from kbl.learners.rote.memory import Memory
from kbl.model.terms import Struct
from kbl.support.errors import KblError

CHILDREN = {"top": "x", "x": "y", "y": "a", "a": "b c", "b": "d e", "c": "f g"}
LEAF_SCORES = {"d": (2, 4), "e": (8, 1), "f": (6, 3), "g": (9, 5)}
MOVE_FACTS = [f"move({node}, {child})." for node, children in CHILDREN.items() for child in children.split()]
# Each scored position has a further move, so that it is not terminal.
LEAF_FACTS = [
    f"move({node}, at({score})). move(at({score}), beyond). score(at({score}), {score})."
    for node, scores in LEAF_SCORES.items()
    for score in scores
]
TREE_SOURCE = "\n".join(MOVE_FACTS + LEAF_FACTS)


@pytest.fixture
def memory():
    with Memory() as memory:
        yield memory


def make_tree_game(extra_clauses=""):
    return Game(kbl.loads(TREE_SOURCE + extra_clauses).knowledge)


def test_search_backs_up_minimax_value_and_repeat_scores_no_leaf(memory):
    player = Player(make_tree_game(), 3, memory)
    assert (player.consider("a"), player.scored_count) == (Value(6, depth=3, move="c", distance=3), 8)
    assert (player.consider("a"), player.scored_count) == (Value(6, depth=3, move="c", distance=3), 8)


def test_entry_at_search_horizon_doubles_depth(memory):
    player = Player(make_tree_game(), 3, memory)
    player.consider("a")
    assert player.consider("top", first=False) == Value(6, depth=6, move="x", distance=6)


def test_shallow_value_neither_overwrites_nor_substitutes_for_deep_value(memory):
    assert Player(make_tree_game(), 2, memory).consider("a").value == 0
    assert Player(make_tree_game(), 3, memory).consider("a").value == 6
    memory.forget(entry for entry in memory.entries() if entry.question["position"] != "a")
    assert Player(make_tree_game(), 1, memory).consider("a") == Value(6, depth=3, move="c", distance=3)


def test_entries_are_invalidated_when_clauses_change(memory):
    Player(make_tree_game(), 3, memory).consider("a")
    assert Player(make_tree_game("move(f, new). score(new, 7)."), 3, memory).consider("a").value == 7


def test_solved_nim_values_match_nim_sum(memory):
    player = Player(Game(kbl.load("nim").knowledge), 12, memory)
    for heap_sizes in product(range(4), range(5), range(6)):
        nim_sum = reduce(xor, heap_sizes)
        actual = player.consider(Struct("nim", ("first", *heap_sizes)))
        assert (actual.value, actual.depth) == (1 if nim_sum else -1, SOLVED_DEPTH)


def test_player_with_memory_wins_at_equal_depth(cli):
    match = json.loads(cli("play", "nim", "--games", 60, "--memory", "nim.db", "--json").stdout)
    assert match["won"] >= 3 * match["lost"]


def test_nonterminating_game_is_decided_by_score():
    kb = kbl.loads("start(a). move(a, a). score(a, 1).").knowledge
    assert play_match(kb, depth=1, games=2).outcomes == (WIN, LOSS)


@pytest.mark.parametrize(
    ("theory", "expected_message"),
    [
        ("start(a). move(a, b).", "score/2"),
        ("move(a, b). score(b, 1).", "start/1"),
        ("start(a). move(a, b). score(b, good).", "one number"),
        ("start(a). move(a, f(_)). score(b, 1).", "unbound"),
    ],
)
def test_invalid_game_definition_is_rejected(theory, expected_message):
    with pytest.raises(KblError, match=expected_message):
        play_match(kbl.loads(theory).knowledge)
