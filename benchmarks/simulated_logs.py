"""Simulated logs of a shop's offers and of a catalogue, with every expected reward known."""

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


TOPICS = ["art", "food", "games", "news", "sport", "tech"]
TASTES = [
    pl.col("topic") == pl.col("interest"),
    pl.col("price") <= pl.col("budget"),
    (pl.col("device") == "mobile") & (pl.col("words") < 500),
    (pl.col("age") < 40) & pl.col("video"),
    pl.col("member") & (pl.col("price") > 60),
    pl.col("hours") < 12,
    pl.col("topic") == "food",
]


@dataclass
class Catalogue:
    """A world drawn from a seed, in which a visitor is shown one of `sizes` items, out of 60 that
    are slowly replaced. Two or three tastes each add 0.8 to 1.3 to the log odds of a click, which
    start at 7%. `strength` scales them. Members click more whatever they are shown.

    A "uniform" logger picks at random. A "skewed" one leans to cheap items and to the visitor's
    interest. An "adaptive" one gives 80% to the topic, length and match with the best record.
    """

    seed: int
    strength: float = 1.0
    logger: str = "uniform"
    sizes: tuple[int, int] = (2, 12)
    money: float = 0.0

    def __post_init__(self):
        rng = np.random.default_rng([self.seed, 2])
        tastes = rng.permutation(len(TASTES))[: rng.integers(2, 4)]
        self.rules = [(TASTES[t], self.strength * rng.uniform(0.8, 1.3)) for t in tastes]

    def offers(self, decisions, rng):
        """A row for each candidate, with its `mean` reward."""
        sizes = rng.integers(self.sizes[0], self.sizes[1] + 1, decisions)
        owner = np.repeat(np.arange(decisions), sizes)
        slots = rng.random((decisions, 60)).argsort(1)[np.arange(60) < sizes[:, None]]
        item, count = slots + owner // 25, 60 + decisions // 25
        items = pl.DataFrame(
            {
                "action": np.char.add("item ", np.arange(count).astype(str)),
                "topic": rng.choice(TOPICS, count),
                "words": rng.integers(100, 1500, count),
                "price": rng.integers(5, 100, count),
                "video": rng.random(count) < 0.3,
            }
        )
        people = visitors(decisions, rng)["device", "region", "member", "age"].with_columns(
            interest=rng.choice(TOPICS, decisions), budget=rng.integers(10, 80, decisions)
        )
        table = people[owner].hstack(items[item])
        table = table.with_columns(decision=owner, hours=rng.integers(0, 48, len(owner)))
        odds = -2.6 + 0.4 * table["member"].to_numpy()
        odds += sum(size * _holds(table, rule.fill_null(False)) for rule, size in self.rules)
        return table.with_columns(mean=(40 if self.money else 1) / (1 + np.exp(-odds)))

    def log(self, decisions):
        """Besides what a log would hold, each row has its `mean`, and its own `chance`."""
        rng = np.random.default_rng([self.seed, 3])
        table = self.offers(decisions, rng)
        means, owner = table["mean"].to_numpy(), table["decision"].to_numpy()
        rewards = 1.0 * (rng.random(len(table)) < means / (40 if self.money else 1))
        if self.money:
            rewards *= 40 * rng.lognormal(-(self.money**2) / 2, self.money, len(table)).round(3)
        match = _holds(table, TASTES[0])
        kind = 4 * table["topic"].cast(pl.Enum(TOPICS)).to_physical().to_numpy().astype(int)
        kind += 2 * (table["words"].to_numpy() < 500) + match
        lean = (match - table["price"].to_numpy() / 40) * (self.logger == "skewed")
        chances, chosen = np.zeros(len(table)), np.zeros(len(table), bool)
        tries, sums = np.ones(24), np.full(24, rewards.mean())
        for at in np.split(np.arange(len(table)), owner.searchsorted(range(200, decisions, 200))):
            own = owner[at] - owner[at[0]]
            starts = np.flatnonzero(np.diff(own, prepend=-1))
            odds = np.exp(lean[at])
            if self.logger == "adaptive":
                record = (sums / tries)[kind[at]]
                best = record == np.maximum.reduceat(record, starts)[own]
                odds = 0.8 * best / np.bincount(own, best)[own] + 0.2 / np.bincount(own)[own]
            chances[at] = odds / np.bincount(own, odds)[own]
            waits = rng.exponential(size=len(at)) / chances[at]
            chosen[at] = waits == np.minimum.reduceat(waits, starts)[own]
            tries += np.bincount(kind[at], chosen[at], 24)
            sums += np.bincount(kind[at], chosen[at] * rewards[at], 24)
        return table.with_columns(chance=chances, chosen=chosen, reward=rewards).with_columns(
            p=pl.when("chosen").then("chance"), reward=pl.when("chosen").then("reward")
        )


def _holds(people, rule):
    return people.select(rule).to_series().to_numpy()
