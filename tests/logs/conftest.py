import numpy as np
import polars as pl
import pytest

import rulebandit as rb


class Shop:
    """Simulated: coupons work on young mobile visitors, shipping on big spenders."""

    offers = ("banner", "coupon", "shipping")
    context = ("device", "age", "spend")

    def people(self, rows, rng):
        age = np.where(rng.random(rows) < 0.05, np.nan, rng.integers(18, 70, rows))
        device, spend = rng.choice(["mobile", "desktop"], rows), rng.integers(0, 200, rows)
        return pl.DataFrame({"device": device, "age": age, "spend": spend}, nan_to_null=True)

    def means(self, people):
        young = ((people["device"] == "mobile") & (people["age"] < 40)).fill_null(False)
        rich = people["spend"] >= 150
        return np.c_[np.full(len(people), 0.2), 0.05 + 0.5 * young, 0.05 + 0.4 * rich]

    def log(self, rows=3000, seed=0, chances=None, means=None):
        rng = np.random.default_rng(seed)
        people, each = self.people(rows, rng), np.arange(rows)
        p = np.broadcast_to(chances(people) if chances else [0.4, 0.3, 0.3], (rows, 3))
        chosen = (p.cumsum(1) > rng.random((rows, 1))).argmax(1)
        rates = np.broadcast_to((means or self.means)(people), (rows, 3))[each, chosen]
        return people.with_columns(
            offer=np.array(self.offers)[chosen],
            p=p[each, chosen],
            bought=(rng.random(rows) < rates).astype(int),
        )

    def value(self, policy):
        people = self.people(20_000, np.random.default_rng(99))
        chosen = [self.offers.index(offer) for offer in policy.apply(people)]
        return self.means(people)[np.arange(len(people)), chosen].mean()

    def learn(self, log, **options):
        columns = {"context": self.context, "action": "offer", "reward": "bought"}
        return rb.learn_from_log(log, **columns | {"propensity": "p"} | options)


class Paper:
    """Simulated: readers click on their own interest, and on short articles."""

    topics = ("art", "food", "sport", "tech")

    def offers(self, decisions, rng, strength=1):
        owner = np.repeat(np.arange(decisions), rng.integers(2, 7, decisions))
        table = pl.DataFrame(
            {
                "request": owner,
                "interest": rng.choice(self.topics, decisions)[owner],
                "age": rng.integers(18, 70, decisions)[owner],
                "article": [f"a{n % 37}" for n in range(len(owner))],
                "topic": rng.choice(self.topics, len(owner)),
                "words": rng.integers(100, 1000, len(owner)),
            }
        )
        liked = 0.3 * (pl.col("topic") == pl.col("interest")) + 0.2 * (pl.col("words") < 400)
        return table.with_columns(mean=0.1 + strength * liked)

    def log(self, decisions=2000, seed=0, odds=None, strength=1, means=None):
        rng = np.random.default_rng(seed)
        table = self.offers(decisions, rng, strength)
        waits, luck = rng.exponential(size=len(table)), pl.Series(rng.random(len(table)))
        table = table.with_columns(p=1.0 if odds is None else odds)
        table = table.with_columns(p=pl.col("p") / pl.sum("p").over("request"))
        table = table.with_columns(wait=pl.Series(waits) / pl.col("p"))
        table = table.with_columns(shown=pl.col("wait") == pl.min("wait").over("request"))
        clicked = (luck < (pl.col("mean") if means is None else means)).cast(int)
        return table.with_columns(
            p=pl.when("shown").then("p"), click=pl.when("shown").then(clicked)
        ).drop("wait", "mean")

    def value(self, card):
        """With ties broken at random."""
        table = self.offers(10_000, np.random.default_rng(99))
        table = table.with_columns(points=card.points(table.rename({"article": "id"})))
        best = table.filter(pl.col("points") == pl.max("points").over("request"))
        return best.group_by("request").agg(pl.mean("mean"))["mean"].mean()

    def roles(self, **changes):
        columns = {"decision": "request", "chosen": "shown", "action": "article"}
        return columns | {"reward": "click", "propensity": "p"} | changes

    def learn(self, log, **options):
        return rb.learn_from_log(log, **self.roles(**options))


@pytest.fixture(scope="session")
def paper():
    return Paper()


@pytest.fixture(scope="session")
def shop():
    return Shop()


@pytest.fixture(scope="session")
def learned(shop):
    return shop.learn(shop.log())
