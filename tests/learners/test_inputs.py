"""How tables become bits, terms and situations."""

from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebandit as rb
from rulebandit.learners.classic.shared import situations
from rulebandit.learners.classic.shared.terms import satisfied
from rulebandit.rules.literals import as_literals
from rulebandit.rules.translation import described


def literals(agent):
    literals = as_literals(agent.state.inputs.literals.records)
    return [described(agent.schema, (literal,)) for literal in literals]


def taught(agent, table):
    rows = len(next(iter(table.values())))
    agent.learn_many(table, [agent.actions[0]] * rows, np.ones(rows))
    return agent


def visitors(rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "id": np.arange(rows),
        "email": [f"user{i}@example.com" for i in range(rows)],
        "plan": random.choice(["free", "paid"], rows).tolist(),
        "kids": random.integers(3, size=rows),
        "spend": np.where(random.random(rows) < 0.2, np.nan, random.uniform(0, 100, rows)),
        "since": [date(2020, 1, 1) + timedelta(int(d)) for d in random.integers(900, size=rows)],
    }


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.booleans(), min_size=1, max_size=6), st.integers(1, 7))
def test_the_terms_that_hold_are_the_combinations_of_the_bits(bits, k):
    agent = rb.Valiant([0, 1], k=k)
    x = agent.schema.encode(bits, agent.widen)
    terms = agent.state.inputs
    found = terms.spelled(terms.found[satisfied(terms, x)]).values()
    spelled = sorted(tuple(sorted((c.slot, c.low) for c in term)) for term in found)
    assert spelled == list(combinations(enumerate(bits), min(k, len(bits))))


def test_each_kind_of_column_gets_its_conditions_and_ids_get_none():
    found = literals(taught(rb.Valiant([0, 1]), visitors(3000)))
    assert {"plan = free", "plan = paid", "kids = 2", "spend is missing"} <= set(found)
    for column in ("spend", "since"):
        assert sum(text.startswith(f"{column} >=") for text in found) == 3
    assert not any(text.startswith(("id", "email")) for text in found)


def test_late_categories_and_columns_are_taken_up():
    agent = taught(rb.Valiant([0, 1]), {"plan": ["free"] * 1000})
    taught(agent, {"plan": ["team"] * 300, "trial": [True] * 300})
    assert literals(agent) == ["plan = free", "trial = false", "trial", "plan = team"]


def test_a_late_boolean_column_leaves_batch_and_single_calls_equal():
    rows = [{"plan": "ab"[i % 2], **({"trial": i % 3 == 0} if i > 50 else {})} for i in range(99)]
    one, many = rb.LARCKDNF([0, 1], seed=0), rb.LARCKDNF([0, 1], seed=0)
    for i, row in enumerate(rows):
        one.learn(row, i % 2, i % 5 / 4)
    many.learn_many(rows, np.arange(99) % 2, np.arange(99) % 5 / 4)
    assert one.act_many(rows).probabilities == pytest.approx(many.act_many(rows).probabilities)


@pytest.mark.parametrize("kind", [rb.IEKDNF, rb.LARCKDNF, rb.Valiant])
def test_too_many_terms_are_refused_and_nothing_changes(kind):
    agent = kind([0, 1], k=8)
    with pytest.raises(rb.InputError, match=r"k=8 .* terms .* lower k"):
        agent.act([True] * 1000)
    assert not agent.schema.fields
    assert agent.act([True, False]).action in (0, 1)


def test_derived_conditions_stop_with_a_warning_when_terms_run_out():
    table = {f"c{j}": np.random.default_rng(j).random(40) for j in range(30)}
    with pytest.warns(UserWarning, match="no room for more conditions"):
        agent = taught(rb.Valiant([0, 1], k=4), table)
    assert 100_000 < agent.state.inputs.rows <= 250_000


def test_situations_are_kept_apart_as_the_table_grows():
    bits = np.arange(4096)[:, None] >> np.arange(12) & 1 == 1
    agent = rb.TableLookup(range(4096))
    agent.learn_many(bits, range(4096), np.ones(4096))
    assert agent.best_many(bits).tolist() == list(range(4096))


def test_situations_past_the_limit_share_one_row(monkeypatch):
    monkeypatch.setattr(situations, "MAX_BYTES", 256 * 32)
    bits = np.arange(1024)[:, None] >> np.arange(10) & 1 == 1
    agent = rb.TableLookup(range(1024))
    agent.learn_many(bits, range(1024), np.ones(1024))
    assert agent.best_many(bits).tolist() == [*range(255), *[1023] * 769]


@pytest.mark.parametrize("kind", [rb.IEKDNF, rb.Valiant])
@pytest.mark.parametrize("actions", [["a", "b"], ["a", "b", "c"]])
def test_a_policy_over_a_table_is_exact_or_short(kind, actions):
    table, fresh = visitors(2000), visitors(500, seed=1)
    right = np.where(table["spend"] >= 50, 0, 1 + table["kids"] % (len(actions) - 1))
    tried = np.random.default_rng(2).integers(len(actions), size=2000)
    agent = kind(actions, seed=0)
    agent.learn_many(table, np.array(actions)[tried], tried == right)
    greedy = agent.best_many(fresh)
    assert set(greedy) == set(actions)
    assert agent.policy(max_rules=10_000).apply(fresh).tolist() == greedy.tolist()
    assert len(agent.policy(max_rules=1).rules) == 1
    assert len(agent.policy().rules) <= 30
    assert np.mean(agent.policy().apply(fresh) == greedy) > 0.9
