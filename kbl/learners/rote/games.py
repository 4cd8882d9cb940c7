"""Samuel's rote learning (1959): minimax search that stores each backed-up value with its depth.

A game is three predicates: `start(P)`, `move(P, Next)` and `score(P, V)`, the static value of a position for the
first player. The search is plain minimax, since alpha-beta pruning yields bounds instead of exact values.
Samuel discounted a value at each ply to prefer nearer wins; here the distance is stored with it and breaks ties.
"""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Protocol

from kbl.knowledge.base import KnowledgeBase
from kbl.language.parser import parse_goal
from kbl.learners.rote.fingerprint import compute_fingerprint
from kbl.learners.rote.match_results import DRAW, LOSS, WIN, MatchResult
from kbl.learners.rote.memory import Entry, Memory, MemorySource, open_memory
from kbl.learners.rote.scopes import SourceFile, open_scope
from kbl.model.literals import format_number
from kbl.model.terms import Signature, Struct, Term, Var, format_signature, format_term, get_variables
from kbl.support.diagnostics import report_progress
from kbl.support.errors import KblError
from kbl.support.text_layout import format_count

SOLVED_DEPTH = 1_000_000  # the depth of a value whose search reached a terminal position on every path
MAX_SEARCH_DEPTH = 100  # the maximum search depth, in plies

MAX_GAME_PLIES = 500  # a longer game is decided by the score of its last position
_QUERY_CACHE_SIZE = 100_000
_MEMORY_TOPIC = "move/2"
_REQUIRED_PREDICATES: tuple[Signature, ...] = (("move", 2), ("score", 2))
_ANSWER_VARIABLE = Var("Answer")


class Game:
    """The game that a knowledge base defines. A position without a move is terminal; the default score is 0."""

    def __init__(self, kb: KnowledgeBase) -> None:
        undefined = [
            format_signature(signature) for signature in _REQUIRED_PREDICATES if signature not in kb.definitions
        ]
        if undefined:
            hint = "a game has start(P), move(P, Next) and score(P, Value), as in the lesson nim"
            raise KblError(f"the theory does not define {' or '.join(undefined)}", hint=hint)
        self.kb = kb
        self.fingerprint = compute_fingerprint(kb, _REQUIRED_PREDICATES)
        self._query_cached = lru_cache(maxsize=_QUERY_CACHE_SIZE)(self._query)

    @property
    def start(self) -> Term:
        """The initial position."""
        positions = self._query_cached("start") if ("start", 1) in self.kb.definitions else []
        if len(positions) != 1:
            hint = "a game starts from exactly one"
            raise KblError(f"start/1 gives {format_count(len(positions), 'position')}", hint=hint)
        return positions[0]

    def get_successors(self, position: Term) -> list[Term]:
        """Return the positions that are one move from `position`."""
        return self._query_cached("move", position)

    def get_score(self, position: Term) -> float:
        """Return the static value of `position` for the first player."""
        score, *other_scores = self._query_cached("score", position) or [0]
        if other_scores or not isinstance(score, int | float):
            scores = ", ".join(map(format_term, [score, *other_scores]))
            raise KblError(f"the score of {format_term(position)} is {scores}", hint="score/2 must give one number")
        return score

    def _query(self, predicate_name: str, *arguments: Term) -> list[Term]:
        """Return each binding of `Answer` in the goal `predicate_name(*arguments, Answer)`."""
        goal = Struct(predicate_name, (*arguments, _ANSWER_VARIABLE))
        terms = [bindings.get(_ANSWER_VARIABLE, _ANSWER_VARIABLE) for bindings in self.kb.engine.iter_answers(goal)]
        if get_variables(*terms):
            raise KblError(f"{goal} leaves a variable unbound", hint="a position is ground")
        return terms


@dataclass(frozen=True)
class Value:
    """The minimax value of a position. The field names are keys in memory files."""

    value: float
    depth: int  # every path was searched for at least this many plies
    move: str | None = None  # the best successor position
    distance: int = 0  # plies along the principal variation to the position that was scored

    def __str__(self) -> str:
        depth_text = "to the end of the game" if self.depth >= SOLVED_DEPTH else f"at depth {self.depth}"
        move_text = f", by moving to {self.move}" if self.move else ""
        return f"value {format_number(self.value)} {depth_text}{move_text}"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"depth": None if self.depth >= SOLVED_DEPTH else self.depth}


class MoveChooser(Protocol):
    def choose_move(self, position: Term, is_first_player: bool) -> Term:
        """Return a successor of `position`, which is not terminal."""


class Player:
    """Searches `depth` plies. A value stored in `memory` replaces the search below its position.

    Ties between moves are broken at random if there is a `seed`, and otherwise go to the earlier move.
    """

    def __init__(self, game: Game, depth: int, memory: Memory | None = None, seed: int | None = None) -> None:
        if not 1 <= depth <= MAX_SEARCH_DEPTH:
            raise KblError(f"depth must be from 1 to {MAX_SEARCH_DEPTH}, got {depth}")
        self.game = game
        self.depth = depth
        self.memory = memory
        self.scored_count = 0  # static evaluations so far
        self._rng = None if seed is None else random.Random(seed)

    def consider(self, position: Term, first: bool = True) -> Value:
        """Return the value and the best move of `position`. `first` says whether the first player is to move.

        The root is searched even if it has an entry, because its successors' entries may have become deeper.
        """
        return self._search(position, first, self.depth)

    def choose_move(self, position: Term, is_first_player: bool) -> Term:
        move = self.consider(position, is_first_player).move
        return next(successor for successor in self.game.get_successors(position) if format_term(successor) == move)

    def _search(self, position: Term, is_first_player: bool, depth: int) -> Value:
        successors = self.game.get_successors(position)
        if not successors or depth == 0:
            self.scored_count += 1
            return Value(self.game.get_score(position), depth=0 if successors else SOLVED_DEPTH)
        if self._rng:
            successors = self._rng.sample(successors, len(successors))
        values = {successor: self._evaluate(successor, not is_first_player, depth - 1) for successor in successors}
        best_successor = max(values, key=lambda successor: _rank_move(values[successor], is_first_player))
        best_value = values[best_successor]
        backed_up_value = Value(
            best_value.value,
            depth=min(SOLVED_DEPTH, 1 + min(value.depth for value in values.values())),
            move=format_term(best_successor),
            distance=best_value.distance + 1,
        )
        return self._store_value(position, is_first_player, backed_up_value)

    def _evaluate(self, position: Term, is_first_player: bool, depth: int) -> Value:
        """Return the stored value of `position` if it is at least `depth` deep, and otherwise search for it."""
        if self.memory is not None:
            entry = self.memory.look_up(
                _MEMORY_TOPIC, make_position_key(position, is_first_player), self.game.fingerprint
            )
            if entry and entry.answer["depth"] >= depth:
                return Value(**entry.answer)
        return self._search(position, is_first_player, depth)

    def _store_value(self, position: Term, is_first_player: bool, value: Value) -> Value:
        """Store and return `value`, unless the memory has a deeper value, which is returned instead."""
        if self.memory is None:
            return value
        key = make_position_key(position, is_first_player)
        with self.memory.transaction(durable=False):
            entry = self.memory.peek(_MEMORY_TOPIC, key)
            if entry and entry.basis == self.game.fingerprint and entry.answer["depth"] > value.depth:
                return Value(**entry.answer)
            self.memory.store(Entry(_MEMORY_TOPIC, key, asdict(value), self.game.fingerprint))
        return value


def play_match(
    kb: KnowledgeBase,
    memory: MemorySource = None,
    depth: int = 2,
    games: int = 100,
    seed: int = 0,
    source_files: Sequence[SourceFile] = (),
) -> MatchResult:
    """Return the result of a match between a player with `memory` and one without. They start alternately."""
    if games < 1:
        raise KblError(f"games must be at least 1, got {games}")
    game = Game(kb)
    with open_memory(memory) as opened_memory:
        learner = Player(game, depth, open_game_scope(opened_memory, game, source_files), seed=2 * seed)
        opponent = Player(game, depth, seed=2 * seed + 1)
        outcomes = []
        for game_index in range(games):
            report_progress("playing games", game_index, games)
            positions, outcome = play_game(game, learner, opponent, learner_starts=game_index % 2 == 0)
            outcomes.append(outcome)
            for ply in reversed(range(len(positions))):  # backs the outcome up through the memory
                learner.consider(positions[ply], first=ply % 2 == 0)
    return MatchResult(depth, tuple(outcomes))


def evaluate_position(
    kb: KnowledgeBase,
    position: str,
    second: bool,
    memory: MemorySource,
    depth: int,
    source_files: Sequence[SourceFile] = (),
) -> Value:
    """Return the value and the best move of `position`, in which the `second` player or else the first is to move."""
    game = Game(kb)
    term = parse_position(position)
    with open_memory(memory) as opened_memory:
        scope = open_game_scope(opened_memory, game, source_files)
        return Player(game, depth, scope).consider(term, first=not second)


def open_game_scope(memory: Memory, game: Game, source_files: Sequence[SourceFile]) -> Memory:
    """Return the scope of `memory` for `game`, so that playing another game does not invalidate its positions."""
    scope = open_scope(memory, source_files, prefix_digests=[game.fingerprint])
    scope.adopt_entries(_MEMORY_TOPIC, lambda entry: entry.basis == game.fingerprint)
    return scope


def parse_position(text: str) -> Term:
    """Parse `text` as one ground term."""
    goal, *other_goals = parse_goal(f"position({text})")
    if other_goals or len(goal.args) != 1 or not goal.ground:
        raise KblError(f"{text!r} is not a position", hint="give one term, with no variables")
    return goal.args[0]


def play_game(game: Game, learner: MoveChooser, opponent: MoveChooser, learner_starts: bool) -> tuple[list[Term], int]:
    """Play one game. Return its positions, and its outcome for `learner`."""
    players = (learner, opponent) if learner_starts else (opponent, learner)
    positions = [game.start]
    for ply in range(MAX_GAME_PLIES):
        if not game.get_successors(positions[-1]):
            break
        positions.append(players[ply % 2].choose_move(positions[-1], is_first_player=ply % 2 == 0))
    final_score = game.get_score(positions[-1])
    learner_score = final_score if learner_starts else -final_score
    if learner_score > 0:
        return positions, WIN
    return positions, LOSS if learner_score < 0 else DRAW


def _rank_move(successor_value: Value, is_first_player: bool) -> tuple[float, int]:
    """Return a key that the moving player maximises: the value, then the nearest gain or the farthest loss."""
    value = successor_value.value if is_first_player else -successor_value.value
    if value > 0:
        return value, -successor_value.distance
    if value < 0:
        return value, successor_value.distance
    return value, 0


def make_position_key(position: Term, is_first_player: bool) -> dict[str, str]:
    return {"position": format_term(position), "to move": "first" if is_first_player else "second"}
