"""Choose the top story for each reader from articles that come and go. The readers are simulated.

Nothing tells the agent to match a topic with an interest, or to compare minutes with spare time.
"""

import random
from collections import deque

import rulebandit as rb

TOPICS = ["sport", "politics", "food", "travel", "tech"]
chance = random.Random(0)


def new_article(number):
    return {"id": f"a{number}", "topic": chance.choice(TOPICS), "minutes": chance.randint(1, 15)}


def new_reader():
    return {"interest": chance.choice(TOPICS), "spare": chance.randint(1, 15)}


def clicked(reader, article):
    suits = article["topic"] == reader["interest"]
    quick = article["minutes"] <= reader["spare"]
    return chance.random() < 0.05 + 0.2 * suits + 0.15 * quick


agent = rb.RuleBandit(seed=0)  # no list of actions: they come with each call
latest = deque(map(new_article, range(12)), maxlen=12)
for visit in range(6000):
    if visit % 40 == 0:
        latest.append(new_article(12 + visit // 40))
    reader = new_reader()
    article = agent.act(reader, candidates=list(latest)).action
    agent.learn(reader, article, clicked(reader, article))

card = agent.policy()
print(card)

tomorrow = [
    {"id": "b1", "topic": "food", "minutes": 12},
    {"id": "b2", "topic": "tech", "minutes": 3},
]
for reader in [
    {"interest": "food", "spare": 15},
    {"interest": "sport", "spare": 5},
]:
    print(f"\nFor {reader}\n  {card.best(reader, candidates=tomorrow)}")
print(f"\nIn a database:\nORDER BY {card.to_sql()} DESC")
