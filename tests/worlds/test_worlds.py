import sys
from itertools import islice

import numpy as np
import pytest

from rulebandit import InputError, worlds

PETS = {"legs": [4, 2, 0, 4, 8], "kind": ["dog", "bird", "fish", "dog", None], "row": range(5)}


@pytest.mark.parametrize(
    ("task", "random", "optimal", "always_one"),
    [(1, 0.5, 0.6, 0.475), (2, 0.5, 0.9, 0.7), (3, 0.7, 0.825, 0.675)],
)
def test_kaelblings_tasks_pay_as_her_table_3_says(task, random, optimal, always_one):
    deal = worlds.kaelbling(task).sample(100_000, seed=0)
    assert deal.rewards.mean() == pytest.approx(random, abs=0.005)
    assert deal.means.max(axis=1).mean() == pytest.approx(optimal, abs=0.001)
    assert deal.rewards[:, 1].mean() == pytest.approx(always_one, abs=0.005)


@pytest.mark.parametrize(("bits", "k"), [(3, 1), (11, 3), (135, 7), (264, 8)])
def test_a_multiplexer_pays_for_the_addressed_bit(bits, k):
    for context, pay in islice(worlds.Multiplexer(bits).rounds(0), 50):
        assert list(context) == [f"i{j}" for j in range(bits)]
        address = int("".join(str(int(context[f"i{j}"])) for j in range(k)), 2)
        right = int(context[f"i{k + address}"])
        assert (pay(right), pay(1 - right)) == ((1, 0, False), (0, 1, False))


def test_the_shops_truth_is_a_best_policy_and_some_cells_are_blank():
    shop = worlds.Shop()
    deal = shop.sample(5_000, seed=0)
    assert deal.share_best(shop.actions.indices(shop.truth.apply(deal.contexts))) == 1
    assert None in deal.contexts["age"].values()


def test_a_table_shows_each_labelled_row_once_a_pass_without_its_label():
    world = worlds.Labelled(PETS, "kind", passes=2)
    rounds = list(world.rounds(0))
    assert (list(world.actions), world.unlabelled, world.length) == (["bird", "dog", "fish"], 1, 8)
    for one_pass in (rounds[:4], rounds[4:]):
        assert sorted(context["row"] for context, _ in one_pass) == [0, 1, 2, 3]
    for context, pay in rounds:
        assert "kind" not in context
        assert [a for a in world.actions if pay(a).reward] == [PETS["kind"][context["row"]]]


@pytest.mark.parametrize("after", [None, worlds.Expression("not i0")])
def test_a_switch_comes_exactly_on_time(after):
    world = worlds.Switching(worlds.Expression("i0"), 1_500, after)
    paid = [pay(int(context["i0"])).reward for context, pay in islice(world.rounds(0), 3_000)]
    assert paid == [1] * 1_500 + [0] * 1_500


def test_the_corridor_pays_at_its_end_and_starts_again():
    moves = ["left", "right", "right"] + ["left"] * 4 + ["right"]
    rounds = worlds.Corridor(3, patience=4).rounds()
    seen = [(r.context["cell"], *r.pay(move)[::2]) for move, r in zip(moves, rounds, strict=False)]
    assert seen[:3] == [("0", 0, False), ("0", 0, False), ("1", 1, True)]
    assert seen[5:] == [("0", 0, False), ("0", 0, True), ("0", 0, False)]


def test_a_function_shows_the_same_contexts_whatever_is_chosen():
    world = worlds.Function([0, 5], lambda r: {"x": r.random()}, lambda _, a, r: r.random(a).sum())

    def contexts(action):
        return [r.context for r in islice(world.rounds(0), 9) if r.pay(action)]

    assert contexts(0) == contexts(5)


@pytest.mark.parametrize(
    ("name", "columns"), [("FrozenLake-v1", 1), ("Blackjack-v1", 3), ("CartPole-v1", 4)]
)
def test_gymnasium_runs_repeat_and_have_episodes(name, columns):
    world = worlds.Gym(name)
    first, second = (
        [(r.context, r.pay(1).ended) for r in islice(world.rounds(3), 60)] for _ in range(2)
    )
    assert first == second
    assert len(first[0][0]) == columns
    assert any(ended for _, ended in first)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(InputError, match=r'pip install "\.\[gym\]"'):
        worlds.Gym("FrozenLake-v1")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: worlds.Multiplexer(12), "3, 6, 11, 20, 37, 70, 135"),
        (lambda: worlds.Expression("i5", bits=3), "bits must be"),
        (lambda: worlds.Expression("i5", chances=[0.5, 1.5, 0, 0]), "a chance must be"),
        (lambda: worlds.Expression("i5", chances=[0.5]), "four probabilities"),
        (lambda: worlds.kaelbling(4), "task must be"),
        (lambda: worlds.Labelled(PETS, "knd"), "did you mean 'kind'"),
        (lambda: worlds.Labelled({"y": np.arange(2000)}, "y"), "2,000 different values"),
        (lambda: worlds.Labelled({"y": [None]}, "y"), "0 different values"),
        (lambda: worlds.Switching(worlds.Shop(), 9, worlds.kaelbling(1)), "actions differ"),
        (lambda: worlds.Switching(worlds.Corridor(), 9), "only dealt worlds"),
        (lambda: worlds.Gym("Pendulum-v1"), "only discrete actions"),
        (lambda: worlds.Gym("FrozenLak-v1"), "cannot make FrozenLak-v1"),
    ],
)
def test_a_bad_world_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
