"""RuleBandit in simulated worlds that mislead a careless learner.

python benchmarks/robustness.py [tails rise shared calibration sorted season]
"""

import argparse

import numpy as np

import rulebandit as rb
from rulebandit.core.actions import Named
from rulebandit.tables.frames import as_table


class World(rb.worlds.DealtWorld):
    """`pays(people, steps, random)` gives every action's mean and reward for each person."""

    def __init__(self, actions, pays):
        self.actions, self.pays, self.dealt = Named(range(actions)), pays, 0

    def deal(self, rows, random):
        people, steps = visitors(rows, random), self.dealt + np.arange(rows)
        self.dealt += rows
        return rb.worlds.Deal(as_table(people), *self.pays(people, steps, random))


def visitors(rows, random):
    return {
        "device": random.choice(["mobile", "desktop", "tablet"], rows),
        "age": random.integers(18, 70, rows),
        "spend": random.lognormal(4, 1, rows).round(2),
        "member": random.random(rows) < 0.4,
    }


PEOPLE = visitors(5000, np.random.default_rng(0))


def coins(means, random):
    return means, (random.random(means.shape) < means) * 1.0


def played(actions, pays, steps, seed, **settings):
    agent = rb.RuleBandit(range(actions), seed, **settings)
    return agent, rb.simulate(agent, World(actions, pays), steps, seed)


def jackpot(body, prize, chance, noise, where=lambda people: True):
    """Action 0 pays 10. Action 1 pays `body`, and now and then a `prize` as well."""

    def pays(people, steps, random):
        chances = chance * where(people) * np.ones(len(steps))
        usual = np.tile([10.0, body], (len(steps), 1))
        won = prize * (random.random(len(steps)) < chances)
        rewards = random.normal(usual, noise) + np.outer(won, [0, 1])
        return usual + np.outer(prize * chances, [0, 1]), rewards

    return pays


def tails():
    worlds = {
        "8, and 500 in 1%": (8, 500, 0.01),
        "8, and 3,000 in 300": (8, 3000, 1 / 300),
        "12, and -500 in 1%": (12, -500, 0.01),
        "8, and 100 in 1%": (8, 100, 0.01),
    }
    for noise in (0, 2):
        cases = {name: jackpot(*shape, noise) for name, shape in worlds.items()}
        cases["8, and 500 in 2% of members"] = jackpot(8, 500, 0.02, noise, lambda p: p["member"])
        for name, pays in cases.items():
            means, _ = pays(PEOPLE, np.arange(5000), np.random.default_rng(0))
            agents, runs = zip(*(played(2, pays, 100_000, s) for s in range(10)), strict=True)
            right = [np.mean(agent.best_many(PEOPLE) == means.argmax(1)) for agent in agents]
            rules = [len(agent.policy().rules) for agent in agents]
            print(
                f"10 against {name}, noise {noise}: right in {sum(r > 0.9 for r in right)} of 10,"
                f" regret {np.mean([run.regret for run in runs]):,.0f}, rules {rules}"
            )
    errors = []
    for seed in range(10):
        random, agent = np.random.default_rng(seed), rb.RuleBandit([0, 1], seed)
        people, taken = visitors(24_000, random), random.integers(2, size=24_000)
        rewards = jackpot(8, 3000, 1 / 300, 2)(people, taken, random)[1][np.arange(24_000), taken]
        agent.learn_many(people, taken, rewards)
        errors.append(agent.expected(people)[:, 1].mean() / rewards[taken == 1].mean())
    print(f"expected over observed, after about 40 prizes: {min(errors):.2f} to {max(errors):.2f}")


def rise():
    for actions, start in ((2, 20_000), (2, 100_000), (5, 50_000)):

        def pays(people, steps, random, actions=actions, start=start):
            means = np.tile([0.5] + [0.2] * (actions - 1), (len(steps), 1))
            means[steps >= start, 1] = 0.8
            return coins(means, random)

        delays, costs = [], []
        for seed in range(10):
            lost = played(actions, pays, start + 40_000, seed)[1].regrets
            right = np.convolve(lost[start:] == 0, np.ones(200) / 200, "valid") > 0.5
            delays.append(right.argmax() + 200 if right.any() else np.inf)
            costs.append(lost[start // 2 : start].mean() / 0.5)
        print(
            f"{actions} actions, a rise at {start:,}: noticed after a median of"
            f" {np.median(delays):,.0f}, at worst {max(delays):,.0f}; until then it lost"
            f" {np.mean(costs):.2%} of the reward"
        )


class SharedEffects(rb.worlds.DealtWorld):
    """Three actions differ by halves of the noise, and the context moves all of them far more."""

    actions = Named(range(3))

    def __init__(self, effect):
        self.effect = effect

    def deal(self, rows, random):
        x, c = random.normal(size=(8, rows)), random.integers(8, size=(3, rows))
        columns = {f"x{j}": cells for j, cells in enumerate(x)}
        columns |= {f"c{j}": cells.astype(str) for j, cells in enumerate(c)}
        means = self.effect(x, c)[:, None] + [0, 0.5, 1]
        return rb.worlds.Deal(as_table(columns), means, random.normal(means, 1))


def shared():
    effects = {
        "two steps": lambda x, c: 10.0 * (x[0] > 0) + 10 * (c[0] < 3),
        "one huge step": lambda x, c: 100.0 * (c[0] < 4),
        "categories": lambda x, c: 8 * np.sin(c + np.arange(3)[:, None]).sum(0),
        "eight slopes": lambda x, c: np.linspace(-4, 4, 8) @ x,
    }
    for name, effect in effects.items():
        world = SharedEffects(effect)
        runs = [rb.simulate(rb.RuleBandit(range(3), s), world, 6000, s) for s in range(30)]
        locked = sum(np.mean(run.regrets[-2000:] > 0) > 0.5 for run in runs)
        print(f"{name}: locked in {locked} of 30, regret {np.mean([r.regret for r in runs]):.0f}")


def calibration():
    shop, errors = rb.worlds.Shop(), []
    exam = shop.sample(5000, 99)
    best = np.arange(5000), exam.means.argmax(1)
    for seed in range(20):
        agent = rb.RuleBandit(shop.actions, seed)
        for turn in range(6):
            rb.simulate(agent, shop, 5000, 100 * seed + turn)
            errors.append(agent.expected(exam.contexts)[best][best[1] == 0].mean() - 0.12)
    late = np.reshape(errors, (20, 6))[:, 2:]
    usual, worst = np.sqrt(np.mean(late**2)), np.abs(late).max()
    print(f"the shop's 0.12: off by {usual:.4f}, at worst {worst:.4f}")


def offers(people):
    young = (people["device"] == "mobile") & (people["age"] < 35)
    lifts = [np.full(len(young), 0.1), 0.3 * young, 0.25 * (people["spend"] >= 120)]
    return 0.1 + 0.1 * people["member"][:, None] + np.column_stack(lifts)


def in_order():
    truth = offers(PEOPLE)
    fixed, most = truth.mean(0).max(), truth.max(1).mean()
    for rows, pieces, seeds in ((20_000, 1, 6), (20_000, 40, 6), (200_000, 1, 2)):
        for key in (None, "age", "device", "spend", "score", "action", "reward"):
            kept = []
            for seed in range(seeds):
                random, agent = np.random.default_rng(seed), rb.RuleBandit(range(3), seed)
                people, taken = visitors(rows, random), random.integers(3, size=rows)
                rewards = coins(offers(people), random)[1][np.arange(rows), taken]
                keys = people | {None: np.arange(rows), "action": taken, "reward": -rewards}
                keys["score"] = people["spend"] / 4 - people["age"]
                for part in np.array_split(np.argsort(keys[key], kind="stable"), pieces):
                    table = {name: cells[part] for name, cells in people.items()}
                    agent.learn_many(table, taken[part], rewards[part])
                earned = truth[np.arange(5000), agent.best_many(PEOPLE).astype(int)].mean()
                kept.append((earned - fixed) / (most - fixed))
            print(
                f"{rows:,} rows in {pieces} by {key}: {np.mean(kept):.0%}, at worst {min(kept):.0%}"
            )


def season():
    def pays(people, steps, random):
        means = np.c_[np.full(len(steps), 0.2), np.where(people["member"], 0.35, 0.1)]
        return coins(means / (1 + (steps >= 12_000))[:, None], random)

    held = (played(2, pays, 20_000, seed)[0].state.buffer.filled[0] for seed in range(200))
    print(f"a quiet season cost rows in {sum(rows < 19_000 for rows in held)} of 200 seeds")


PARTS = {f.__name__: f for f in (tails, rise, shared, calibration, season)} | {"sorted": in_order}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
