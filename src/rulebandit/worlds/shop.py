"""A simulated shop, which shows each visitor one offer and is rewarded by a sale."""

import numpy as np

from rulebandit.core.actions import Named
from rulebandit.core.arrays import Floats
from rulebandit.rules.policy import Policy
from rulebandit.tables.table import Column, Table
from rulebandit.worlds.base import Random
from rulebandit.worlds.dealt import Deal, DealtWorld


class Shop(DealtWorld):
    """Coupons work on mobile visitors under 35, free shipping on those who have spent 120 or more,
    and a banner on the rest. Some ages and amounts are blank; the other columns do not matter."""

    actions = Named(["banner", "coupon", "free shipping"])
    steps = 30_000
    truth = Policy.from_dict(
        {
            "format": 1,
            "rules": [
                {
                    "if": [{"column": "device", "in": ["mobile"]}, {"column": "age", "<": 35}],
                    "then": "coupon",
                },
                {"if": [{"column": "spend", ">=": 120}], "then": "free shipping"},
            ],
            "else": {"then": "banner"},
        }
    )

    def deal(self, rows: int, random: Random) -> Deal:
        def text(**shares: float) -> Column:
            codes = random.choice(len(shares), rows, p=list(shares.values()))
            return Column("text", codes.astype(np.float64), list(shares))

        def number(values: Floats, blank: float = 0.0) -> Column:
            return Column("number", np.where(random.random(rows) < blank, np.nan, values))

        columns = {
            "device": text(mobile=0.5, desktop=0.35, tablet=0.15),
            "age": number(np.floor(random.uniform(18, 68, rows)), blank=0.05),
            "spend": number(10 * np.floor(random.lognormal(2.0, 0.8, rows)), blank=0.2),
            "region": text(north=0.3, south=0.3, east=0.2, west=0.2),
            "referrer": text(search=0.45, direct=0.3, social=0.15, email=0.1),
            "hour": number(np.floor(random.uniform(0, 24, rows))),
            "member": Column("boolean", (random.random(rows) < 0.3).astype(np.float64)),
        }
        young_on_mobile = (columns["device"].codes == 0) & (columns["age"].codes < 35)
        means = np.column_stack(
            [
                np.full(rows, 0.12),
                np.where(young_on_mobile, 0.38, 0.05),
                np.where(columns["spend"].codes >= 120, 0.27, 0.05),
            ]
        )
        return Deal.by_chance(Table(columns, rows), means, random)
