"""A simulated news site, which shows each reader one of twenty articles and is paid by a click."""

from collections.abc import Iterable, Iterator

import numpy as np

from rulebandit.core.actions import CANDIDATES
from rulebandit.core.arrays import Array
from rulebandit.rules.scorecard import Scorecard
from rulebandit.tables.frames import as_table
from rulebandit.worlds.base import Random, stretches
from rulebandit.worlds.dealt import CandidateDeal, DealtWorld

_TOPICS = ["sport", "politics", "food", "travel", "tech", "health", "film", "money"]
_LATEST, _SHOWN = 60, 20  # articles: those that may be on offer, and those that are
_READERS_APART, _HOURS_APART = 50, 0.8  # between one article and the next


class News(DealtWorld):
    """Articles come and go. A point of `truth` adds 0.1 to the log-odds of a click. Each article
    also has a hidden quality, and all do better in the evening, which changes no choice."""

    actions = CANDIDATES
    steps = 20_000
    width = 5 + 8 * _SHOWN
    truth = Scorecard.from_dict(
        {
            "format": 1,
            "kind": "scorecard",
            "rules": [
                {
                    "if": [
                        {"column": "candidate.topic", "type": "text", "=": {"column": "interest"}}
                    ],
                    "points": 11,
                },
                {
                    "if": [
                        {"column": "device", "=": "mobile"},
                        {"column": "candidate.words", "<": 400},
                    ],
                    "points": 9,
                },
                {
                    "if": [{"column": "age", "<": 35}, {"column": "candidate.video", "=": True}],
                    "points": 8,
                },
                {"if": [{"column": "candidate.hours", "<": 8}], "points": 5},
            ],
        }
    )

    def deal(self, rows: int, random: Random) -> CandidateDeal:
        """Readers of another day, whose articles are all new."""
        return next(_day([rows], random))

    def deals(self, random: Random) -> Iterator[CandidateDeal]:
        return _day(stretches(self.width), random)


def _day(sizes: Iterable[int], random: Random) -> Iterator[CandidateDeal]:
    """So many readers at a time, with the articles that appear as they come."""
    readers = 0
    articles = _articles(int(random.integers(10**6)), _LATEST, random)  # the oldest first
    for rows in sizes:
        oldest = (readers + np.arange(rows + 1)) // _READERS_APART - readers // _READERS_APART
        fresh = _articles(articles["id"][-1] + 1, oldest[-1], random)
        articles = {name: np.append(cells, fresh[name]) for name, cells in articles.items()}
        newer = random.random((rows, _LATEST)).argsort()[:, :_SHOWN]
        shown = {k: v[oldest[:-1, None] + _LATEST - 1 - newer] for k, v in articles.items()}
        yield _clicks(shown | {"hours": np.round(_HOURS_APART * newer, 1)}, random)
        readers += rows
        articles = {name: cells[-_LATEST:] for name, cells in articles.items()}


def _articles(first: int, count: int, random: Random) -> dict[str, Array]:
    return {
        "id": first + np.arange(count),
        "topic": random.choice(_TOPICS, count),
        "source": random.choice([f"s{i}" for i in range(12)], count),
        "words": random.lognormal(6.3, 0.6, count).round(),
        "video": random.random(count) < 0.3,
        "quality": random.normal(0, 0.25, count),
    }


def _clicks(article: dict[str, Array], random: Random) -> CandidateDeal:
    """A reader for each row of articles."""
    shape = (len(article["id"]), 1)
    reader: dict[str, Array] = {
        "interest": random.choice(_TOPICS, shape),
        "device": random.choice(["mobile", "desktop", "tablet"], shape),
        "age": random.integers(18, 80, shape),
        "hour": random.integers(0, 24, shape),
        "region": random.choice(["north", "south", "east", "west"], shape),
    }
    log_odds = (
        -3.3
        + article.pop("quality")
        + 0.3 * (reader["hour"] > 18)
        + 1.1 * (article["topic"] == reader["interest"])
        + 0.9 * ((reader["device"] == "mobile") & (article["words"] < 400))
        + 0.8 * ((reader["age"] < 35) & article["video"])
        + 0.5 * (article["hours"] < 8)
    )
    means = 1 / (1 + np.exp(-log_odds))
    readers, offered = (as_table({k: v.ravel() for k, v in t.items()}) for t in (reader, article))
    return CandidateDeal.of(readers, offered, _SHOWN, means, random.random(means.shape) < means)
