"""Simulated logs of a shop's offers, in which every action's expected reward is known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

COLUMNS = ["device", "region", "referrer", "plan", "member", "age", "spend", "visits", "hour", "x"]
CONDITIONS = [
    pl.col("device") == "mobile",
    pl.col("device") == "desktop",
    pl.col("region") == "north",
    pl.col("region").is_in(["east", "west"]),
    pl.col("referrer") == "social",
    pl.col("referrer") != "search",
    pl.col("plan") == "pro",
    pl.col("member"),
    pl.col("age") < 35,
    pl.col("age") >= 55,
    pl.col("spend") > 120,
    pl.col("spend").is_null(),
    pl.col("visits") <= 1,
    pl.col("visits") >= 4,
    pl.col("hour") >= 18,
]


def visitors(rows, rng):
    def text(**shares):
        return pl.Series(list(shares)).gather(rng.choice(len(shares), rows, p=[*shares.values()]))

    def blanked(values, share):
        return pl.Series(np.where(rng.random(rows) < share, np.nan, values), nan_to_null=True)

    return pl.DataFrame(
        {
            "device": text(mobile=0.5, desktop=0.35, tablet=0.15),
            "region": text(north=0.3, south=0.3, east=0.2, west=0.2),
            "referrer": text(search=0.45, direct=0.25, social=0.2, email=0.1),
            "plan": text(free=0.5, basic=0.3, pro=0.2),
            "member": rng.random(rows) < 0.35,
            "age": blanked(rng.integers(18, 70, rows), 0.05),
            "spend": blanked(rng.lognormal(4.3, 0.8, rows).round(2), 0.18),
            "visits": rng.poisson(2.5, rows),
            "hour": rng.integers(0, 24, rows),
            "x": rng.normal(size=rows).round(3),
        }
    )


@dataclass
class Shop:
    """A world drawn from a seed: 3 to 6 actions, and 2 to 4 rules of one or two conditions that
    each decide 10% to 25% of the rows. The first action sells to 11%, the others to 4% to 8%, and a
    rule's own action to 24% to 32% of its rows. The logger's odds vary by action and by device.

    `strength` scales what the rules add. At 0 all actions are alike, unless they stay `uneven`.
    `money` multiplies each sale by a log-normal amount with that sigma.
    """

    seed: int
    strength: float = 1.0
    uneven: bool = False
    money: float = 0.0
    confounded: bool = False

    def __post_init__(self):
        rng = np.random.default_rng([self.seed, 0])
        count, wanted = rng.integers(3, 7), rng.integers(2, 5)
        self.actions = [f"offer {a}" for a in range(count)]
        self.rates = np.r_[0.11, rng.uniform(0.04, 0.08, count - 1)]
        if not self.strength and not self.uneven:
            self.rates[:] = 0.1
        self.odds = np.exp(rng.uniform(-0.4, 0.4, count) + rng.uniform(-0.4, 0.4, (2, count)))
        people, self.rules = visitors(4000, rng), []
        free, offers = np.ones(len(people), bool), np.resize(1 + rng.permutation(count - 1), wanted)
        for _ in range(1000):
            parts = [CONDITIONS[c] for c in rng.integers(len(CONDITIONS), size=rng.integers(1, 3))]
            rule = pl.all_horizontal(parts).fill_null(False)
            holds = _holds(people, rule)
            if len(self.rules) < wanted and 0.1 <= np.mean(holds & free) <= 0.25:
                self.rules.append((rule, offers[len(self.rules)], rng.uniform(0.24, 0.32)))
                free &= ~holds
            if len(self.rules) == wanted:
                break

    def means(self, people):
        means, free = np.tile(self.rates, (len(people), 1)), np.ones(len(people), bool)
        for rule, action, rate in self.rules:
            holds = _holds(people, rule) & free
            means[holds, action] += self.strength * (rate - self.rates[action])
            free &= ~holds
        # Members buy more whatever they are offered.
        return means * np.where(people["member"], 1.25, 0.87)[:, None] * (40 if self.money else 1)

    def log(self, rows, repeats=1, part=0):
        """Each person has `repeats` rows, with the same action and a shared taste for buying."""
        rng = np.random.default_rng([self.seed, 1, part])
        people = visitors(rows // repeats, rng)
        odds = self.odds[(people["device"] == "mobile").to_numpy().astype(int)]
        if self.confounded:  # the likeliest buyers get the last offer far more often
            odds[:, -1] *= np.where(people["member"], 3, 0.5)
        chances = odds / odds.sum(1, keepdims=True)
        chosen = (chances.cumsum(1) > rng.random((len(people), 1))).argmax(1)
        person = np.repeat(np.arange(len(people)), repeats)
        means = self.means(people)[person, chosen[person]]
        if repeats > 1:
            means *= rng.choice([0.0, 2.0], len(people))[person]
        rewards = (rng.random(len(person)) < means / (40 if self.money else 1)).astype(int)
        if self.money:
            amounts = 40 * rng.lognormal(-(self.money**2) / 2, self.money, len(person))
            rewards = (rewards * amounts).round(2)
        return people[person].with_columns(
            person=person,
            action=pl.Series(self.actions).gather(chosen[person]),
            p=chances[person, chosen[person]].round(6),
            reward=rewards,
        )


def _holds(people, rule):
    return people.select(rule).to_series().to_numpy()
