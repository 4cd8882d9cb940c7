"""Q-learning, against the theory of nim."""

import itertools
import re

import pytest

import kbl


def test_policy_on_nim_converges_to_the_moves_of_boutons_theorem(tmp_path):
    workbench = kbl.load("nim")
    curve = workbench.play(tmp_path / "nim.db", method="q_learning")
    assert curve.checkpoints[0].optimal < 0.5 and curve.checkpoints[-1].optimal == 1
    assert curve.checkpoints[-1].won >= 10  # every game that it starts
    for a, b, c in itertools.product(range(3), range(4), range(5)):  # the second player can be to move in these
        if a ^ b ^ c:
            best = workbench.play(
                tmp_path / "nim.db", method="q_learning", position=f"nim(second, {a}, {b}, {c})", second=True
            )
            first, second, third = map(int, re.findall(r"\d", best.move))
            assert first ^ second ^ third == 0 and best.value < 0


def test_one_update_follows_the_rule(tmp_path):
    workbench = kbl.loads("start(a). move(a, b). move(b, c). score(c, 8).")
    workbench.play(tmp_path / "q.db", games=1, method="q_learning", learning_rate=0.5, discount=0.9)
    assert workbench.play(tmp_path / "q.db", method="q_learning", position="a").value == pytest.approx(0.5 * 0.9 * 4)
    workbench.play(tmp_path / "q.db", games=1, method="q_learning", learning_rate=0.5, discount=0.9)
    assert workbench.play(tmp_path / "q.db", method="q_learning", position="b", second=True).value == 6


def test_both_methods_share_a_memory(tmp_path):
    workbench = kbl.load("nim")
    workbench.play(tmp_path / "nim.db", games=20)
    before = workbench.play(tmp_path / "nim.db", position="nim(first, 0, 2, 3)")
    workbench.play(tmp_path / "nim.db", games=20, method="q_learning")
    assert workbench.play(tmp_path / "nim.db", position="nim(first, 0, 2, 3)") == before


def test_game_with_a_cycle_is_learned_but_not_solved():
    workbench = kbl.loads("start(a). move(a, b). move(b, a). move(a, win). score(win, 1).")
    curve = workbench.play(games=50, method="q_learning")
    assert curve.critical_positions is None and curve.checkpoints[-1].won == 10


def test_position_that_was_never_played_is_refused():
    with pytest.raises(kbl.KblError, match="has not played"):
        kbl.load("nim").play(method="q_learning", position="nim(first, 1, 1, 1)")
