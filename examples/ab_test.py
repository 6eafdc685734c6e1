"""From a simulated A/B test to a policy, and a check of that policy on the next month's test."""

import numpy as np

import rulebandit as rb


def month(seed, rows=8000):
    """Three offers at random. Coupons work on young mobile visitors, shipping on big spenders."""
    rng = np.random.default_rng(seed)
    device = rng.choice(["mobile", "desktop"], rows)
    age, spend = rng.integers(18, 70, rows), rng.lognormal(4.2, 0.7, rows).round()
    offer = rng.choice(["banner", "coupon", "free shipping"], rows)
    chance = np.select(
        [
            offer == "banner",
            (offer == "coupon") & (device == "mobile") & (age < 35),
            (offer == "free shipping") & (spend > 120),
        ],
        [0.12, 0.34, 0.30],
        default=0.06,
    )
    bought = rng.random(rows) < chance
    return {"device": device, "age": age, "spend": spend, "offer": offer, "bought": bought}


test = {"action": "offer", "reward": "bought", "randomized": True, "costs": {"coupon": 0.02}}

result = rb.learn_from_log(month(seed=1), context=["device", "age", "spend"], **test)
print(result, result.policy.to_sql(), sep="\n\n")

print("\nOn the next month:", rb.evaluate(result.policy, month(seed=2), **test).verdict[0])
