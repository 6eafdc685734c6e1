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


@pytest.fixture(scope="session")
def shop():
    return Shop()


@pytest.fixture(scope="session")
def learned(shop):
    return shop.learn(shop.log())
