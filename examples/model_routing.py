"""Send each request to the cheapest language model that can answer it. The traffic is simulated.

The reward is 1 for an accepted answer. Prices are known, so they are given as costs, in the same
unit: the large model is worth calling only where it is accepted 20 points more often.
"""

import random

import rulebandit as rb

PRICES = {"small": 0.0, "medium": 0.08, "large": 0.20}
chance = random.Random(0)


def new_request():
    return {
        "topic": chance.choice(["chat", "chat", "summary", "code", "maths"]),
        "tokens": round(chance.lognormvariate(6, 1), -1),
        "plan": chance.choice(["free", "team"]),
    }


def accepted(request, model):
    if request["topic"] in ("code", "maths"):
        rates = {"small": 0.30, "medium": 0.45, "large": 0.90}
    elif request["tokens"] >= 1000:
        rates = {"small": 0.45, "medium": 0.88, "large": 0.90}
    else:
        rates = {"small": 0.88, "medium": 0.90, "large": 0.92}
    return chance.random() < rates[model]


router = rb.RuleBandit(list(PRICES), seed=0, costs=PRICES)
outcomes = []
for _ in range(10_000):
    request = new_request()
    model = router.act(request).action
    reward = accepted(request, model)
    router.learn(request, model, reward)
    outcomes.append((reward, PRICES[model]))

print(router.policy())
rewards, prices = zip(*outcomes[-2000:], strict=True)
print(f"\nLately {sum(rewards) / 2000:.0%} of answers were accepted, at a mean price of")
print(f"{sum(prices) / 2000:.3f}, where the large model alone would cost {PRICES['large']:.3f}.")
