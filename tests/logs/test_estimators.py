import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rulebandit.logs.diagnostics.balance import overrepresented
from rulebandit.logs.estimation.comparison import Comparison, Scale
from rulebandit.logs.estimation.estimators import Estimators
from rulebandit.logs.estimation.intervals import Mean
from rulebandit.logs.estimation.propensity import PropensityModel
from rulebandit.logs.reading.log import Log
from rulebandit.logs.reading.opening import opened
from rulebandit.logs.reading.roles import Roles
from rulebandit.logs.spaces.named import named_targets


def summed(actions, rewards, chances, expected, chosen, pieces=1):
    estimators, each = Estimators(expected.shape[1], 2, 1), np.arange(len(actions))
    for at in np.array_split(each, pieces):
        columns = 0 * at, at, rewards[at], 1 / chances[at], expected[at, actions[at]]
        estimators.add(*columns, named_targets(actions[at], expected[at], [chosen[at]] * 2))
    return estimators


def test_ips_and_snips_match_vw_estimators():
    from estimators.bandits import gaussian, ips, snips

    rng = np.random.default_rng(0)
    actions, chosen = rng.integers(3, size=(2, 2000))
    rewards, chances = rng.normal(1, 1, 2000), rng.uniform(0.2, 0.6, 2000)
    estimators = summed(actions, rewards, chances, rng.random((2000, 3)), chosen, pieces=3)
    peers = ips.Estimator(), snips.Estimator(), gaussian.Interval()
    for p, reward, match in zip(chances, rewards, actions == chosen, strict=True):
        for peer in peers:
            peer.add_example(p_log=p, r=reward, p_pred=float(match))
    assert estimators.value(-1, "ips").value == pytest.approx(peers[0].get())
    assert estimators.value(-1, "snips").value == pytest.approx(peers[1].get())
    assert estimators.value(-1, "ips").estimate()[1:] == pytest.approx(peers[2].get(), abs=0.01)


def test_doubly_robust_matches_statsmodels():
    from statsmodels.discrete.discrete_model import Probit
    from statsmodels.regression.linear_model import OLS
    from statsmodels.treatment.treatment_effects import TreatmentEffect

    rng = np.random.default_rng(0)
    x = np.c_[np.ones(2000), rng.normal(size=2000)]
    actions = (rng.random(2000) < stats.norm.cdf(0.4 * x[:, 1])).astype(int)
    rewards = x[:, 1] * (1 + actions) + actions + rng.normal(size=2000)
    selection = Probit(actions, x).fit(disp=False)
    peer = TreatmentEffect(OLS(rewards, x), actions, results_select=selection)
    effect, untreated, treated = peer.aipw(return_results=False)
    expected = np.c_[peer.results0.predict(x), peer.results1.predict(x)]
    chances = np.where(actions, selection.predict(), 1 - selection.predict())
    estimators = summed(actions, rewards, chances, expected, np.ones(2000, int))
    values = [estimators.value(target, "dr") for target in (0, 1, -1)]
    assert [v.value for v in values] == pytest.approx([untreated, treated, treated])
    assert (values[1] - values[0]).value == pytest.approx(effect)
    assert (values[1] - values[0]).error == pytest.approx(peer.aipw().sd[0], rel=0.03)


def read(**columns):
    with opened(columns, Roles(["x"], "action", "reward")) as found:
        return Log(*found)


def test_each_estimator_by_hand():
    actions, rewards = np.array([0, 1, 1, 0]), np.array([1.0, 0.0, 2.0, 3.0])
    chances, chosen = np.array([0.5, 0.25, 0.8, 0.5]), np.array([0, 1, 1, 1])
    estimators = summed(actions, rewards, chances, np.tile([0.5, 1.0], (4, 1)), chosen)
    assert estimators.value(-1, "ips").value == pytest.approx((2 + 0 + 2.5) / 4)
    assert estimators.value(-1, "snips").value == pytest.approx(4.5 / (2 + 4 + 1.25))
    assert estimators.value(-1, "dr").value == pytest.approx((3.5 + 1 - 4 + 1.25) / 4)
    assert estimators.support(-1).value == pytest.approx(7.25 / 4)


def test_the_standard_error_matches_statsmodels_clustered_one():
    from statsmodels.regression.linear_model import OLS

    rng = np.random.default_rng(0)
    groups = rng.integers(25, size=400)
    rewards = rng.normal(size=25)[groups] + rng.normal(size=400)
    peer = OLS(rewards, np.ones(400)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    mean = Mean.ratio(np.bincount(groups, rewards), np.bincount(groups).astype(float))
    assert (mean.value, mean.error) == pytest.approx((peer.params[0], peer.bse[0]))


def test_a_skewed_interval_by_hand():
    values = np.array([0.0, 0, 0, 0, 5])  # residuals -1, -1, -1, -1 and 4; standard error 1
    t, skew = stats.t.ppf(0.975, 4), 60 / 20**1.5
    high = 1 + t + 2 * skew * (2 * t**2 + 1) / 6
    assert Mean.ratio(values, np.ones(5)).estimate() == pytest.approx((1, 1 - t, high))


@pytest.mark.parametrize("chances", [[0.7, 0.3], [0.4, 0.2, 0.1, 0.1, 0.1, 0.1]])
def test_the_propensity_model_recovers_the_loggers_chances(chances):
    rng, table = np.random.default_rng(0), np.array([chances, chances[::-1]])
    x = rng.integers(2, size=8000)
    actions = (table[x].cumsum(1) > rng.random((8000, 1))).argmax(1)
    log = read(x=x, action=actions, reward=0 * x)
    model = PropensityModel(log.sample, log.counts / len(log), seed=0)
    errors = model.propensities(log.sample.contexts, actions) - table[x, actions]
    assert np.abs(errors).mean() < 0.015


def test_an_excess_of_weight_by_hand():
    actions = np.repeat([0, 1], [600, 400])
    rows = read(x=actions, action=actions, reward=actions).sample
    assert overrepresented(rows, np.full(1000, 0.4), 2) == {0: pytest.approx(600 / 0.4 / 1000)}
    assert overrepresented(rows, np.where(actions, 0.4, 0.6), 2) == {}


def test_effective_sample_size_by_hand():
    actions, chances = np.array([0, 0, 1]), np.array([0.5, 0.25, 0.5])
    estimators = summed(actions, np.ones(3), chances, np.zeros((3, 2)), actions)
    assert estimators.effective_rows(0) == pytest.approx((2 + 4) ** 2 / (4 + 16))


def test_intervals_cover_skewed_money_where_the_plain_one_does_not():
    rng, ours, plain = np.random.default_rng(0), [], []
    for _ in range(2000):
        spend = (rng.random(1000) < 0.1) * rng.lognormal(-1.125, 1.5, 1000)
        mean = Mean.ratio(spend, np.ones(1000))
        _, low, high = mean.estimate()
        ours.append(low <= 0.1 <= high)
        plain.append(abs(mean.value - 0.1) <= 1.96 * mean.error)
    assert np.mean(plain) < 0.9 < 0.93 <= np.mean(ours)


def test_the_luckiest_of_equal_actions_is_not_taken_at_face_value():
    rng, covered, claimed = np.random.default_rng(0), [], []
    for _ in range(300):
        actions, chosen = rng.integers(10, size=(2, 3000))
        rewards = 1.0 * (rng.random(3000) < 0.3)
        estimators = summed(actions, rewards, np.full(3000, 0.1), np.full((3000, 10), 0.3), chosen)
        comparison = Comparison(
            estimators, "dr", Scale(np.zeros(10), np.ones(10), 1), np.ones(10, bool)
        )
        value, lift = comparison.value(comparison.best), comparison.lift()
        covered.append([value.low <= 0.3 <= value.high, lift.low <= 0 <= lift.high])
        claimed.append([lift.low > 0, comparison.over_logged(comparison.best).low > 0])
    assert np.mean(covered, axis=0).min() >= 0.93
    assert np.mean(claimed, axis=0).max() <= 0.05


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=40), st.sampled_from([-8, 2**-30]))
def test_an_interval_holds_the_t_interval_and_follows_a_change_of_unit(values, unit):
    values, ones = np.array(values, float), np.ones(len(values))
    mean, low, high = Mean.ratio(values, ones).estimate()
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    assert low - 1e-6 <= mean - reach <= mean + reach <= high + 1e-6
    scaled = Mean.ratio(unit * values, ones).estimate()
    assert sorted(np.divide(scaled, unit)) == pytest.approx([low, mean, high])
