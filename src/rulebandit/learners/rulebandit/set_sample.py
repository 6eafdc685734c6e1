"""A bounded sample of the sets of candidates that were on offer, on which to judge a scorecard.

Set n is kept if the fractional part of n times the golden ratio is under a rate. That is as even as
keeping every so-manieth, but falls in step with no cycle in the traffic. When the sample is full
the rate halves, down to a floor; after that the oldest sets leave.
"""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.learners.rulebandit import config
from rulebandit.tables.joining import CodedSets
from rulebandit.tables.pairs import PairSchema

_GOLDEN = (5**0.5 - 1) / 2


class SampledSets(NamedTuple):
    """A row for each candidate, oldest first."""

    contexts: Floats  # (pairs, slots)
    sets: Ints  # how many sets had been heard of before its own
    steps: Ints  # how many rewards had been learned by then

    @property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.sets, prepend=-1, append=-1))

    def take(self, which: slice | Flags) -> "SampledSets":
        return SampledSets._make(column[which] for column in self)


class _Kept(NamedTuple):
    pairs: Floats
    number: int
    step: int


class SetSample:
    def __init__(self, heard: int = 0, rate: float = 1.0) -> None:
        self.heard, self.rate = heard, rate
        self._kept: deque[_Kept] = deque()
        self._pairs = 0

    def holding(self, sampled: SampledSets) -> "SetSample":
        """A sample of these sets, which goes on as this one would."""
        sample, (pairs, numbers, steps) = SetSample(self.heard, self.rate), sampled
        for start, end in pairwise(sampled.starts.tolist()):
            sample._kept.append(_Kept(pairs[start:end].copy(), numbers[start], steps[start]))
        sample._pairs = len(pairs)
        return sample

    def add(
        self, schema: PairSchema, sets: CodedSets, step: int, expect: Callable[[CodedSets], Floats]
    ) -> None:
        """`expect` gives each pair's expected reward, in its first column."""
        for i in range(len(sets.bounds)):
            if (self.heard + i) * _GOLDEN % 1 < self.rate:
                start, end = sets.bounds[i].tolist()
                candidates = sets.candidates[start:end]
                if end - start > config.MAX_SAMPLED_SET:
                    rewards = expect(sets.take(slice(i, i + 1)))[:, 0]
                    candidates = candidates[_thinned(rewards, self.heard + i)]
                pairs = schema.joined_set(sets.contexts[i], candidates)
                self._keep(_Kept(pairs, self.heard + i, step))
        self.heard += len(sets.bounds)

    def sampled(self, schema: PairSchema) -> SampledSets:
        sizes = np.array([len(kept.pairs) for kept in self._kept], np.int64)
        contexts = np.full((self._pairs, len(schema.fields)), np.nan)
        for (pairs, *_), end in zip(self._kept, sizes.cumsum().tolist(), strict=True):
            contexts[end - len(pairs) : end, : pairs.shape[1]] = pairs
        schema.relate(contexts)
        numbers, steps = np.array([kept[1:] for kept in self._kept], np.int64).reshape(-1, 2).T
        return SampledSets(contexts, numbers.repeat(sizes), steps.repeat(sizes))

    def _keep(self, kept: _Kept) -> None:
        self._kept.append(kept)
        self._pairs += len(kept.pairs)
        fitting = max(config.SAMPLED_CELLS // kept.pairs.shape[1], config.MIN_SAMPLED_PAIRS)
        while (
            self._pairs > min(fitting, config.SAMPLED_PAIRS)
            or len(self._kept) > config.SAMPLED_SETS
        ):
            if self.rate > config.MIN_SAMPLE_RATE:
                self.rate /= 2
                self._kept = deque(k for k in self._kept if k.number * _GOLDEN % 1 < self.rate)
                self._pairs = sum(len(k.pairs) for k in self._kept)
            else:
                self._pairs -= len(self._kept.popleft().pairs)


def _thinned(rewards: Floats, seed: int) -> Ints:
    """The positions to keep of a large set: the most promising, and a random pick of the rest."""
    chances = np.random.default_rng(seed).random(len(rewards))
    chances[np.lexsort((chances, -rewards))[: config.SAMPLED_BEST]] = -1
    return np.sort(chances.argsort()[: config.MAX_SAMPLED_SET])
