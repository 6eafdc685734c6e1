"""One update of each learner, worked by hand from its paper's figure."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.stats import norm

import rulebandit as rb
from rulebandit.learners.classic.shared.statistics import TOTAL, TRIALS

T, F = True, False


def logistic(y):
    return 1 / (1 + math.exp(-y))


def meeting(agent, context):
    agent.act(context)
    return agent.state


def test_ie():
    agent = rb.IE([0, 1], z=2)
    assert agent.act([T]) == (1, 1.0)  # both bounds are 1
    agent.learn([T], 1, 0)  # ub(0, 1) = 0.8
    assert [agent.act([T]).action, agent.act([F]).action] == [0, 1]
    agent.learn([T], 0, 1)
    agent.learn([T], 0, 0)  # ub(1, 2) = 0.908
    assert agent.act([T]).action == 0
    agent.learn([T], 0, 0)  # ub(1, 3) = 0.797
    assert (agent.act([T]).action, agent.best([T])) == (1, 0)


def test_larc():
    agent = rb.LARC([0, 1], seed=0, alpha=0.5, beta=0.1)
    weights = meeting(agent, [T, F]).weights  # rows: the constant, i0, i1; columns: w, v
    weights[:] = [[0.1, 0.2], [-0.3, 0.1], [0.7, 0.9]]
    agent.learn([T, F], 1, 1)  # r - p = 0.7, so w gains 0.5 * 0.7 * 0.5 and v gains 0.07
    assert weights == approx(np.array([[0.275, 0.27], [-0.125, 0.17], [0.7, 0.9]]))
    decisions = agent.act_many([[T, F]] * 2000)
    chance = norm.cdf(0.15 / 0.3)
    assert decisions.probabilities == approx(np.where(decisions.actions == 1, chance, 1 - chance))
    assert decisions.actions.mean() == approx(chance, abs=0.04)


def test_larckdnf():
    agent = rb.LARCKDNF([0, 1], seed=0, alpha=0.2, beta=0.1)
    state = meeting(agent, [T, F, T])
    state.weights[:] = 0.1
    agent.learn([T, F, T], 0, 1)  # three terms hold, so r - p = 0.7
    changed = np.flatnonzero(state.weights[:, 0] != 0.1)
    assert state.weights[changed] == approx(np.array([[0.1 - 0.07, 0.1 + 0.07]] * 3))
    terms = [{(s.slot, s.low) for s in t} for t in state.inputs.spelled(changed).values()]
    assert terms == [{(0, 1), (1, 0)}, {(0, 1), (2, 1)}, {(1, 0), (2, 1)}]


def test_bprc():
    agent = rb.BPRC([0, 1], seed=0, hidden=1, beta=0.1, beta_hidden=0.2, rho=0.3, rho_hidden=0.4)
    state = meeting(agent, [T])
    for net, outgoing in ((state.critic, 0.4), (state.actor, -0.4)):
        net.first[:], net.second[:] = [[0.5, 0.1], [-0.5, 0.2]], outgoing  # the hidden unit is 1/2
    agent.learn([T], 0, 1)  # p = 0.3 + 0.4 / 2, so the errors are 0.5 and -0.25
    assert state.critic.first == approx(np.array([[0.525, 0.15], [-0.475, 0.25]]))
    assert state.critic.second.item() == approx(0.425)
    assert state.actor.first == approx(np.array([[0.525, 0.025], [-0.475, 0.125]]))
    assert state.actor.second.item() == approx(-0.4375)


def test_iekdnf():
    agent = rb.IEKDNF([0, 1], seed=0, z=2, z_test=2.2, min_trials=2)
    for action in (0, 1, 0):
        agent.learn([T, F], action, action)
        assert agent.act([T, F]).probability == 0.5  # the term is short of trials
    agent.learn([T, F], 1, 1)  # 2 of 2 against 0 of 2: Z = 2
    assert agent.act([T, F]) == (0, 1.0)
    agent.learn([T, F], 0, 0)  # 2 of 2 against 0 of 3: Z = sqrt(5)
    assert agent.act([T, F]) == (1, 1.0)
    assert repr(agent.policy().rules) == "[i0 and not i1 -> 1]"
    agent.learn([F, None], 0, 0)  # a blank is not false, and now the rule must say so
    assert repr(agent.policy().rules) == "[i0 and i1 = false -> 1]"


def test_valiant():
    agent = rb.Valiant([0, 1], k=1)
    agent.learn([T, F], 1, 1)  # a positive instance strikes out nothing
    assert agent.best_many([[T, F], [F, T]]).tolist() == [1, 1]
    agent.learn([T, F], 1, 0)
    assert repr(agent.policy().rules) == "[not i0 -> 1, i1 -> 1]"
    agent.learn([F, F], 0, 1)  # action 0 was right, so this is negative too
    assert repr(agent.policy().rules) == "[i1 -> 1]"


S = logistic(1)


@pytest.mark.parametrize(
    ("reward", "punishment", "step"),
    [(1, "complement", 2 * (1 - S)), (0, "complement", 0.2 * -S), (0, "away", 0.2 * (S - 1))],
)
def test_crbp(reward, punishment, step):
    agent = rb.CRBP(
        rb.Bits(1), 0, hidden=1, shortcuts=True, reward_rate=2, punishment=punishment, max_updates=1
    )
    state = meeting(agent, [T])
    state.first[1], state.later[:], state.biases[:] = [0.3, 0.25], 1.0, [-0.3, 0.25]
    chance = (S - 0.5) / 0.5 + 0.5  # the hidden unit is 1/2, and the output's sum is 1
    assert max(agent.act_many([[T]] * 20).probabilities) == approx(chance)
    agent.learn([T], (1,), reward)
    change = step * S * (1 - S)
    assert state.first[1] == approx([0.3 + change / 4, 0.25 + change])
    assert state.biases == approx([-0.3 + change / 4, 0.25 + change])
    assert state.later.item() == approx(1 + change / 2)


def test_crbp_descends_the_gradient_through_two_hidden_layers():
    agent = rb.CRBP(rb.Bits(2), 0, hidden=[3, 4], shortcuts=True, reward_rate=1, max_updates=1)
    state = meeting(agent, [T, F, T])

    def loss():
        agent.best([T, F, T])
        return np.sum((state.s[-2:] - [1, 0]) ** 2) / 2

    places = [(state.first, (1, 0)), (state.first, (3, 8)), (state.later, (2, 3))]
    places += [(state.later, (5, 1)), (state.biases, 4)]
    wanted = []
    for weights, at in places:
        before, old = loss(), weights[at]
        weights[at] += 1e-7
        wanted.append(old - (loss() - before) / 1e-7)
        weights[at] = old
    agent.learn([T, F, T], (1, 0), 1)
    assert [weights[at] for weights, at in places] == approx(wanted, abs=1e-7)
    assert not state.first[:, 3:7].any()  # shortcuts pass the second layer by


def test_crbp_trains_until_a_failure_would_change():
    for max_updates, certain in ((1, True), (1000, False)):
        agent = rb.CRBP(rb.Bits(1), 0, hidden=0, max_updates=max_updates)
        meeting(agent, {}).biases[:] = 2.0
        agent.learn({}, (1,), 0)
        assert (agent.act({}).probability == 1) == certain


def test_table_lookup():
    agent = rb.TableLookup(rb.Bits(2), seed=0)
    assert agent.act([T]).probability == 0.25
    agent.learn([T], (0, 1), 0)
    assert agent.act([T]) == ((1, 1), 1.0)
    agent.learn([T], (1, 1), 0)  # 3 + 1 modulo 4
    agent.learn([T], (0, 0), 1)
    assert agent.act([T]) == ((0, 0), 1.0)


def test_cascade():
    agent = rb.Cascade(rb.Bits(2), seed=0)
    agent.learn({"on": T}, (1, 0), 1)
    first, second = agent.members
    assert [field.name for field in second.schema.fields] == ["action bit 0", "on"]
    assert [member.state.inputs.literals.latest().tolist() for member in agent.members] == [
        [[1]],
        [[1, 1]],
    ]
    # Each has one term that holds, whose weight starts within 0.01 and moves by 0.25 * 1 * 1/2.
    assert first.state.weights[:, 0].max() == approx(0.125, abs=0.012)
    assert second.state.weights[:, 0].min() == approx(-0.125, abs=0.012)
    decisions = agent.act_many([{"on": T}] * 50)
    both = norm.cdf(first.state.weights[:, 0].max() / 0.3)
    both *= norm.cdf(-second.state.weights[:, 0].min() / 0.3)
    assert dict(decisions)[1, 0] == approx(both)


def test_temporal_difference():
    agent = rb.TemporalDifference([0, 1], learner=rb.IE, discount=0.9, rate=0.5)
    for _ in range(2):
        agent.learn([F], 1, 0)
        agent.learn([T], 1, 1)
        agent.end_episode()
    # The first episode's errors are 0 and 1; the second's are 0.9 * 0.5 and 1 - 0.5.
    assert agent.state.values[:2] == approx([0.225, 0.75])
    taught = agent.members[0].state.tallies.cells[:2, 1]
    assert taught[:, [TRIALS, TOTAL]] == approx(np.array([[2, 0.45], [2, 1.5]]))
