"""Decide now and hear of the sales later, with a journal that survives a crash.

The shop is simulated. Only sales are reported: a visitor who has not bought within the wait is
learned as a reward of 0.
"""

import tempfile
import time
from itertools import islice

import rulebandit as rb

shop = rb.worlds.Shop()
visits = shop.rounds(seed=0)

with (
    tempfile.TemporaryDirectory() as folder,
    rb.Journal(folder, agent=rb.RuleBandit(shop.actions, seed=0), wait=0.2) as journal,
):
    for _ in range(20):
        contexts, tills = zip(*islice(visits, 1000), strict=True)
        tickets = journal.decide_many(list(contexts))
        sold = [t.id for t, pay in zip(tickets, tills, strict=True) if pay(t.action).reward]
        journal.reward_many(sold, [1] * len(sold))
        time.sleep(0.2)
        journal.catch_up()
    print(journal.agent().policy())
