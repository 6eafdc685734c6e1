"""Traffic and reward over time, for the status page."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rulebandit.core.arrays import Floats, Ints
from rulebandit.live import database

SAMPLE = 100_000  # decisions: more draws smoother lines, more slowly


class Activity(NamedTuple):
    """Every `step`th decision that the journal keeps, in order."""

    names: list[Any]  # of the actions; none for candidates
    step: int
    times: Floats
    actions: Ints
    sizes: Floats  # of the sets of candidates, or NaN
    rewards: Floats  # NaN until the decision is released to the learner, so that means are fair


def activity(folder: Path) -> Activity:
    with database.reading(folder) as db:
        first, last = db.execute(
            "SELECT (SELECT min(number) FROM decisions), (SELECT max(number) FROM decisions)"
        ).fetchone()
        # An odd step, so that traffic that alternates is not seen from one side only.
        step = (1 + (last - first) // SAMPLE) | 1 if last else 1
        names = [name for name, _ in database.actions(db)]
        size = "NULL" if names else "(SELECT size FROM offers WHERE decision = number)"
        # One row of JSON is built without the GIL, which decisions need meanwhile.
        found = db.execute(
            f"""
            WITH RECURSIVE picks(number) AS (
                SELECT :first
                UNION ALL SELECT number + :step FROM picks WHERE number + :step <= :last
            )
            SELECT json_group_array(clock + skew), json_group_array(action),
                json_group_array({size}), json_group_array(iif(number <= released, reward, NULL))
            FROM state CROSS JOIN picks CROSS JOIN decisions USING (number)
            """,
            {"first": first, "last": last, "step": step},
        ).fetchone()
    times, actions, sizes, rewards = (np.array(json.loads(cells), np.float64) for cells in found)
    return Activity(names, step, times, actions.astype(np.int64), sizes, rewards)
