import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import rulebandit as rb
from rulebandit.core.actions import CANDIDATES
from rulebandit.core.saving import storable
from rulebandit.experiments.conformance import (
    CANDIDATE_CHECKS,
    CHECKS,
    Subject,
    behaviour,
    persistence,
)
from rulebandit.learners.registry import LEARNERS, named

ACTIONS = ["hold", "offer", "call"]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_conforms(name, check):
    check(Subject(named(name), ACTIONS))


@pytest.mark.parametrize("check", CANDIDATE_CHECKS)
def test_rule_bandits_conform_on_candidates(check):
    check(Subject(rb.RuleBandit, None))


def test_every_public_learner_is_registered():
    public = {getattr(rb, name) for name in rb.__all__}
    learners = {c for c in public if isinstance(c, type) and issubclass(c, rb.Learner)}
    assert learners - {rb.Learner} == set(LEARNERS.values())


def faulty(**methods):
    """LARC, or RuleBandit on candidates, with some methods replaced by ones that are given the
    original."""

    def make(actions, seed):
        learner = (rb.RuleBandit if actions is CANDIDATES else rb.LARC)(actions, seed)
        for name, method in methods.items():
            original = getattr(learner, name)
            setattr(learner, name, partial(method, learner, original))
        return learner

    return make


def overconfident(learner, act_many, *given, **offer):
    decisions = act_many(*given, **offer)
    decisions.probabilities[:] **= 0.5
    return decisions


def drawing(learner, best, *given, **offer):
    learner.act(*given, **offer)
    return best(*given, **offer)


def scribbling(learner, learn_many, table, actions, rewards):
    learn_many(table, actions, rewards)
    rewards[0] = 0.0


def unrepeatable(actions, seed, seeds=itertools.count()):  # noqa: B008
    return rb.LARC(actions, next(seeds))


def halved(learner, learn, context, action, reward):
    learn(context, action, np.divide(reward, 2))


FAULTS = [
    (behaviour.beats_random, faulty(learn=lambda *_: None)),
    (behaviour.seed_decides_the_run, unrepeatable),
    (behaviour.seed_decides_the_run, lambda actions, seed: rb.LARC(actions, 0)),
    (behaviour.probabilities_match_frequencies, faulty(act_many=overconfident)),
    (behaviour.honours_allowed_sets, faulty(act=lambda _, act, context, **offer: act(context))),
    (behaviour.looking_changes_nothing, faulty(best=drawing)),
    (behaviour.refuses_bad_input_untouched, faulty(check_reward=lambda *_: 0.0)),
    (behaviour.neither_changes_nor_keeps_inputs, faulty(learn_many=scribbling)),
    (behaviour.batches_equal_single_calls, faulty(learn=halved)),
    (behaviour.stepping_equals_the_compiled_loop, faulty(check_reward=lambda _, ok, r: ok(r) / 2)),
]


@pytest.mark.parametrize(("check", "factory"), FAULTS)
def test_a_check_finds_its_fault(check, factory):
    with pytest.raises(AssertionError):
        check(Subject(factory, ACTIONS))


def only_the_latest(learner, learn, context, action, reward):
    learn(context, action, reward if action is learner.latest else 0.0)


def noting(learner, act, context, candidates):
    learner.latest = (choice := act(context, candidates=candidates)).action
    return choice


def lenient(learner, act, context, candidates):
    unique = list({each["id"]: each for each in candidates}.values())
    return act(context, candidates=unique)


def backwards(learner, act, context, candidates):
    if isinstance(candidates, dict):
        candidates = {name: cells[::-1] for name, cells in candidates.items()}
    return act(context, candidates=candidates)


def marking(learner, act, context, candidates):
    candidates[0]["seen"] = True
    return act(context, candidates=candidates)


CANDIDATE_FAULTS = [
    (behaviour.beats_random, faulty(learn=lambda *_: None)),
    (behaviour.probabilities_match_frequencies, faulty(act_many=overconfident)),
    (behaviour.looking_changes_nothing, faulty(best=drawing)),
    (behaviour.refuses_bad_input_untouched, faulty(act=lenient)),
    (behaviour.neither_changes_nor_keeps_inputs, faulty(act=marking)),
    (behaviour.learns_from_late_feedback, faulty(act=noting, learn=only_the_latest)),
    (behaviour.tables_equal_dicts, faulty(act=backwards)),
]


@pytest.mark.parametrize(("check", "factory"), CANDIDATE_FAULTS)
def test_a_check_finds_its_fault_in_rule_bandits_on_candidates(check, factory):
    with pytest.raises(AssertionError):
        check(Subject(factory, None))


def test_faults_that_show_in_other_processes_are_named():
    @storable
    class FlawedState(NamedTuple):
        counts: np.ndarray
        salt: float

        def act(self, x, allowed, rng):
            total = self.counts[0] + self.counts[0]  # wraps around only when uncompiled
            return 0, 1.0 / (2.0 + total + self.salt + self.counts[1])

        def learn(self, x, action, reward, rng):
            self.counts[1] = 1
            return False

    class Flawed(rb.Learner):
        def __init__(self, actions, seed):
            super().__init__(actions, seed)
            self.state = FlawedState(np.array([200, 0], np.uint8), hash("text") % 1000003 * 1e-9)

        def __setstate__(self, saved):
            super().__setstate__(saved)
            self.state.counts[1] = 0

    subject = Subject(Flawed, ACTIONS)
    for check in (
        persistence.resumes_in_a_new_process,
        persistence.ignores_the_hash_seed,
        persistence.uncompiled_equals_compiled,
    ):
        with pytest.raises(AssertionError, match="at step 0"):
            check(subject)


def test_the_public_check_passes_a_sound_learner_and_lists_failures():
    rb.check_learner(rb.LARC)
    with pytest.raises(AssertionError, match=r"checks failed\nseed_decides_the_run"):
        rb.check_learner(lambda actions, seed: rb.LARC(actions, 0))
