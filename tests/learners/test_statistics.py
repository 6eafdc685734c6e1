import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import stats

from rulebandit.learners.classic.shared import statistics as ours

quick = settings(derandomize=True, deadline=None, max_examples=40)
widths = st.sampled_from([0.5, 1.0, 1.96, 3.0])
samples = st.lists(st.integers(-40, 40).map(lambda n: n / 4), min_size=3, max_size=40)
coins = st.lists(st.sampled_from([0.0, 1.0]), min_size=1, max_size=40)


def tallied(kind, z, *rewards, window=16, decay=0.0):
    tallies = ours.new_tallies(len(rewards), kind, window, decay, z, z).grown(1)
    for action, sample in enumerate(rewards):
        for reward in sample:
            ours.record(tallies, 0, action, reward)
            if ours.notice(tallies, reward):
                tallies = tallies.grown(1)
    return tallies, *tallies.cells[0]


@quick
@given(coins, widths)
def test_wilson_bound(rewards, z):
    test = stats.binomtest(int(sum(rewards)), len(rewards))
    interval = test.proportion_ci(1 - 2 * stats.norm.sf(z), "wilson")
    assert ours.upper(*tallied("bernoulli", z, rewards)) == approx(interval.high)


@quick
@given(coins, coins)
def test_equal_proportions(one, other):
    assume(len({*one, *other}) == 2)
    table = [[sum(sample), len(sample) - sum(sample)] for sample in (one, other)]
    squared = stats.chi2_contingency(table, correction=False).statistic
    assert ours.evidence(*tallied("bernoulli", 2.0, one, other)) == approx(math.sqrt(squared) / 2)


@quick
@given(samples, widths, st.sampled_from([0, 1e6]), st.sampled_from([1, 20]))
def test_student_bound(rewards, z, offset, copies):
    assume(len(set(rewards)) > 1)
    test = stats.ttest_1samp(rewards * copies, 0, alternative="less")
    bound = ours.upper(*tallied("normal", z, [offset + reward for reward in rewards * copies]))
    assert bound - offset == approx(test.confidence_interval(stats.norm.cdf(z)).high, abs=1e-4)


@quick
@given(samples, samples, widths)
def test_welch(one, other, z):
    assume(len(set(one)) > 1 and len(set(other)) > 1)
    test = stats.ttest_ind(one, other, equal_var=False)
    critical = stats.t.isf(stats.norm.sf(z), math.floor(test.df + 1e-9))
    found = ours.evidence(*tallied("normal", z, one, other))
    assert found == approx(abs(test.statistic) / critical, abs=1e-9)


@quick
@given(samples, widths)
def test_median_bound_over_the_window(rewards, z):
    test = stats.quantile_test(rewards[-16:], alternative="less")
    high = test.confidence_interval(stats.norm.cdf(z)).high
    assert ours.upper(*tallied("nonparametric", z, rewards)) == (high if high == high else math.inf)


@quick
@given(samples, samples)
def test_mann_whitney_over_the_window(one, other):
    assume(len({*one[-16:], *other[-16:]}) > 1)
    test = stats.mannwhitneyu(one[-16:], other[-16:], use_continuity=False, method="asymptotic")
    found = ours.evidence(*tallied("nonparametric", 1.0, one, other))
    assert 2 * stats.norm.sf(found) == approx(test.pvalue)


def test_auto_turns_normal_and_keeps_the_past():
    assert ours.upper(*tallied("auto", 2.0, [0.0])) == approx(0.8)
    rewards = [0.0, 1.0, 0.5, 7.0]
    assert ours.upper(*tallied("auto", 2.0, rewards)) == ours.upper(
        *tallied("normal", 2.0, rewards)
    )


def test_equal_rewards_leave_room_for_a_rare_large_one():
    tallies, nothing, _ = tallied("normal", 2.0, [0.0] * 12, [0.0, 100.0])
    assert ours.upper(tallies, nothing) == approx(100 * 4 / 16)


def test_decay_gives_weighted_moments():
    rewards, weights = np.array([3.0, -1.0, 4.0, 1.0]), 0.9 ** np.arange(4.0, 0, -1)
    _, cell, _ = tallied("normal", 2.0, rewards, [0.0], decay=0.1)
    mean = np.average(rewards, weights=weights)
    assert cell == approx([weights.sum(), weights @ rewards, weights @ (rewards - mean) ** 2])


@pytest.mark.parametrize("kind", ours.KINDS)
def test_decay_widens_the_bound_of_an_action_left_alone(kind):
    def bound(others):
        tallies, cell, _ = tallied(kind, 1.0, [0.0, 0.5, 0.2] * 5, [0.0] * others, decay=0.02)
        return ours.upper(tallies, cell)

    assert bound(0) < bound(100)
