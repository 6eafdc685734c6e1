"""Streams in which each step offers its own candidates, known by their attributes.

All are simulated, except the long tables in `TABLES`.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit
from streams import TABLE_STEPS, Task, numbered


@dataclass(kw_only=True)
class CandidateTask(Task):
    """An action is a position in the step's set. Positions past its end have a mean of -inf."""

    candidates: pl.DataFrame  # step t offers the rows starts[t]:starts[t + 1]
    starts: np.ndarray

    @property
    def paid(self) -> np.ndarray:
        """What each row of `candidates` would really pay."""
        return self.rewards[np.isfinite(self.means)]

    def sets(self, rows) -> list:
        """Anything with an item for each row of `candidates`, cut into the steps' sets."""
        return [rows[a:b] for a, b in zip(self.starts[:-1], self.starts[1:], strict=True)]

    def joined(self) -> pl.DataFrame:
        """A row for each candidate: its step's context, then its attributes."""
        steps = np.repeat(np.arange(self.steps), np.diff(self.starts))
        return self.contexts[steps].hstack(self.candidates.rename("candidate.{}".format))


def offering(contexts, candidates, sizes, means, rewards):
    """A task from the size of each set, and a mean and a reward for each row of `candidates`."""
    sizes = np.broadcast_to(sizes, len(contexts))
    offered = np.arange(sizes.max()) < sizes[:, None]
    padded = np.full((2, *offered.shape), -np.inf)
    padded[:, offered] = np.ravel(means), np.ravel(rewards)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return CandidateTask(contexts, *padded, candidates=candidates, starts=starts)


def coins(rng, chances):
    return (rng.random(chances.shape) < chances).astype(float)


def news(rng, steps=20_000, shown=20):
    """An article appears every 50 steps, and a third of the latest are on offer. Four rules and
    each article's hidden quality set the clicks, and a fifth rule lifts all articles alike."""
    topics = ["sport", "politics", "food", "travel", "tech", "health", "film", "money"]
    count = steps // 50 + 3 * shown
    articles = pl.DataFrame(
        {
            "id": [f"a{i}" for i in range(count)],
            "topic": rng.choice(topics, count),
            "source": rng.choice([f"s{i}" for i in range(12)], count),
            "words": rng.lognormal(6.3, 0.6, count).round(),
            "video": rng.random(count) < 0.3,
        }
    )
    readers = pl.DataFrame(
        {
            "interest": rng.choice(topics, steps),
            "device": rng.choice(["mobile", "desktop", "tablet"], steps),
            "age": rng.integers(18, 80, steps),
            "hour": rng.integers(0, 24, steps),
            "region": rng.choice(list("NESW"), steps),
        }
    )
    step = np.repeat(np.arange(steps), shown)
    newer = rng.random((steps, 3 * shown)).argsort()[:, :shown].ravel()
    article = step // 50 + 3 * shown - 1 - newer
    offered, c = articles[article].with_columns(hours=0.8 * newer), pl.col
    lift = (
        1.1 * (c.topic == c.interest)
        + 0.9 * ((c.device == "mobile") & (c.words < 400))
        + 0.8 * ((c.age < 35) & c.video)
        + 0.5 * (c.hours < 8)
        + 0.3 * (c.hour > 18)
    )
    lifts = readers[step].hstack(offered).select(lift).to_numpy()[:, 0]
    means = expit(-3.3 + rng.normal(0, 0.25, count)[article] + lifts)
    return offering(readers, offered, shown, means, coins(rng, means))


def prices(rng, steps=20_000):
    """Twenty prices, each paid if it sells. Segments differ in what the product is worth."""
    plan, seats = rng.choice(["free", "team", "firm"], steps), rng.integers(1, 60, steps)
    country = rng.choice(["US", "IN", "BR", "DE", "JP", "FR"], steps)
    buyers = {"plan": plan, "seats": seats, "country": country, "visits": rng.poisson(4, steps)}
    worth = 25 + 35 * (plan == "firm") * (seats > 15) + 20 * (country == "US")
    price = np.arange(5.0, 105, 5)
    sells = 0.6 * expit(((worth - 10 * (plan == "free"))[:, None] - price) / 7)
    offered = pl.DataFrame({"id": [f"p{p:g}" for p in price] * steps, "price": [*price] * steps})
    return offering(pl.DataFrame(buyers), offered, 20, sells * price, coins(rng, sells) * price)


def item_tastes(rng, steps=10_000, shown=20):
    """The log-odds are bilinear in six numbers of the user and six of the item: no rules."""
    users, items = rng.normal(size=(steps, 6)), rng.normal(size=(steps, shown, 6))
    likings = users @ rng.normal(0, 1 / 8, (6, 6)) + rng.normal(0, 1 / 5, 6)
    means = expit(-2 + (items * likings[:, None]).sum(axis=2))
    offered = numbered("v", items.reshape(-1, 6).T)
    return offering(numbered("u", users.T), offered, shown, means, coins(rng, means))


def drawn(rng, number, steps=10_000):
    """A world of three to five rules, whose whole design is drawn from its `number`.

    So that any four in a row differ in kind, the number also settles the type of reward, whether
    candidates have ids (and then a hidden quality), and which relations the rules use. Both sides
    always have a category and an amount that could be related, whether or not a rule does so.
    """
    design = np.random.default_rng([number, 12])
    has_ids, matches, compares = number % 2 == 1, number % 4 != 2, number % 4 != 1
    most = int(design.integers(5, 41))
    sizes = rng.integers(design.choice([most // 2, most]), most + 1, steps)
    step = np.repeat(np.arange(steps), sizes)
    count = int(most * design.uniform(2, 10)) if has_ids else len(step)
    kinds, spread = [f"k{i}" for i in range(design.integers(3, 9))], design.uniform(0.4, 1)

    contexts, on_context = _drawn_columns(design, rng, "x", steps)
    items, on_item = _drawn_columns(design, rng, "v", count)
    contexts = contexts.with_columns(
        wants=rng.choice(kinds, steps), limit=rng.lognormal(4, spread, steps).round()
    )
    items = items.with_columns(
        kind=rng.choice(kinds, count), amount=rng.lognormal(4, spread, count).round()
    )
    quality = 0.0
    if has_ids:
        item = np.concatenate([rng.choice(count, size, replace=False) for size in sizes])
        items = items.with_columns(id=pl.format("i{}", pl.int_range(count)))[item]
        quality = rng.normal(0, 0.2, count)[item]

    relations = [pl.col.kind == pl.col.wants] * matches + [pl.col.amount <= pl.col.limit] * compares
    lift = design.uniform(-0.5, 0.5) * on_context[0]
    for condition in [*relations, *on_item][: design.integers(3, 6)]:
        if design.random() < 0.6:
            condition &= on_context[design.integers(len(on_context))]
        lift += condition * (design.uniform(0.5, 1.3) * (1 if design.random() < 0.75 else -1))
    scores = contexts[step].hstack(items).select(lift).to_numpy()[:, 0] + quality

    if number % 3 == 2:  # a measurement
        return offering(contexts, items, sizes, scores, rng.normal(scores, design.uniform(1, 3)))
    chances = expit(design.uniform(-3.5, -1) + scores)
    if number % 3 == 1:  # a click
        return offering(contexts, items, sizes, chances, coins(rng, chances))
    baskets = 40 * rng.lognormal(-0.18, 0.6, len(step))  # money, 40 on average
    return offering(contexts, items, sizes, 40 * chances, coins(rng, chances) * baskets)


def _drawn_columns(design, rng, prefix, rows):
    """Three to seven categories, flags and numbers, and a condition on each."""
    columns, conditions = {}, []
    for name in (f"{prefix}{j}" for j in range(design.integers(3, 8))):
        kind, share = design.integers(4), design.uniform(0.2, 0.5)
        if kind == 0:
            levels = [f"{name}-{i}" for i in range(design.integers(3, 7))]
            columns[name] = rng.choice(levels, rows)
            conditions.append(pl.col(name) == levels[0])
        elif kind == 1:
            columns[name] = rng.random(rows) < share
            conditions.append(pl.col(name))
        else:
            cells = rng.uniform(0, 100, rows) if kind == 2 else rng.lognormal(1, 1, rows)
            columns[name], low = cells.round(1), design.random() < 0.5
            cut = np.quantile(cells, share if low else 1 - share)
            conditions.append(pl.col(name) < cut if low else pl.col(name) > cut)
    return pl.DataFrame(columns), conditions


def long_table(rng, frame):
    """Each decision once, with decisions and their candidates in random order. The columns are
    `decision`, `action`, `reward`, `ctx_*` for the context and `cand_*` for attributes."""
    names, decision = np.unique(frame["decision"].to_numpy(), return_inverse=True)
    step = rng.permutation(len(names))[decision]
    sizes = np.bincount(step)[:TABLE_STEPS]
    frame = frame[np.lexsort([rng.random(len(step)), step])[: sizes.sum()]]
    contexts = frame[np.cumsum(sizes) - 1].select(pl.selectors.starts_with("ctx_"))
    if not contexts.width:  # a frame needs a column to have rows
        contexts = pl.DataFrame({"everyone": np.ones(len(sizes))})
    offered = frame.select(pl.col.action.cast(pl.String).alias("id"), pl.col("^cand_.*$"))
    rewards = frame["reward"].to_numpy()
    return offering(contexts, offered, sizes, rewards, rewards)


RULES = {"news": news, "prices": prices} | {
    f"drawn-{number}": partial(drawn, number=number) for number in range(1, 5)
}
NO_RULES = {"item-tastes": item_tastes}
TABLES = ("aslib_graphs", "jester", "mq2008")
