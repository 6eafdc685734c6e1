"""A bounded sample of the sets of candidates that were on offer, on which to judge a scorecard.

Set n is kept if the fractional part of n times the golden ratio is under a rate. That is as even as
keeping every so-manieth, but falls in step with no cycle in the traffic. When the sample is full
the rate halves, down to a floor; after that the oldest sets leave.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Flags, Floats, Ints
from rulebandit.learners.rulebandit import config
from rulebandit.tables.candidates import spans
from rulebandit.tables.pairs import CodedSets, PairSchema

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


class SetSample:
    def __init__(self, heard: int = 0, rate: float = 1.0) -> None:
        self.heard, self.rate = heard, rate
        self._blocks: list[SampledSets] = []
        self._pairs = 0

    def holding(self, kept: SampledSets) -> "SetSample":
        """A sample of these sets, which goes on as this one would."""
        sample = SetSample(self.heard, self.rate)
        sample._blocks, sample._pairs = [kept], len(kept.sets)
        return sample

    def add(self, schema: PairSchema, sets: CodedSets, step: int) -> None:
        most = min(config.SAMPLED_PAIRS, config.SAMPLED_CELLS // len(schema.fields))
        most = max(most, config.MIN_SAMPLED_PAIRS)
        first, self.heard = self.heard, self.heard + len(sets.bounds)
        if len(sets.bounds) == 1 and first * _GOLDEN % 1 >= self.rate:  # as most single calls are
            return
        numbers = np.arange(first, self.heard)
        while len(wanted := np.flatnonzero(numbers * _GOLDEN % 1 < self.rate)):
            sizes = sets.sizes[wanted].clip(0, config.MAX_SAMPLED_SET)
            count = 1 + int(sizes.cumsum().searchsorted(most - self._pairs, "right"))
            pairs = schema.joined(_thinned(sets.take(wanted[:count]), sizes[:count]))
            serials = numbers[wanted[:count]].repeat(sizes[:count])
            self._blocks.append(SampledSets(pairs, serials, np.full(len(pairs), step)))
            self._pairs += len(pairs)
            if self._pairs > most:
                self._make_room(schema, most)
            rest = slice(wanted[:count][-1] + 1, None)
            sets, numbers = sets.take(rest), numbers[rest]

    def sampled(self, schema: PairSchema) -> SampledSets:
        none = SampledSets(np.zeros((0, len(schema.fields))), *np.zeros((2, 0), np.int64))
        blocks = [b._replace(contexts=schema.padded(b.contexts)) for b in (none, *self._blocks)]
        sampled = SampledSets._make(map(np.concatenate, zip(*blocks, strict=True)))
        schema.relate(sampled.contexts)
        return sampled

    def _make_room(self, schema: PairSchema, most: int) -> None:
        kept = self.sampled(schema)
        if self.rate > config.MIN_SAMPLE_RATE:
            self.rate /= 2
            kept = kept.take(kept.sets * _GOLDEN % 1 < self.rate)
        if (excess := len(kept.sets) - int(config.KEPT_NEWEST * most)) > 0:
            kept = kept.take(kept.sets > kept.sets[excess])
        self._blocks, self._pairs = [kept], len(kept.sets)


def _thinned(sets: CodedSets, sizes: Ints) -> CodedSets:
    """Each set cut down to its size, by an even pick."""
    if np.array_equal(sizes, sets.sizes):
        return sets
    ranks, starts = spans(np.zeros_like(sizes), sizes)
    rows = sets.bounds[:, 0].repeat(sizes) + ranks * sets.sizes.repeat(sizes) // sizes.repeat(sizes)
    return CodedSets(sets.contexts, sets.candidates[rows], np.stack([starts[:-1], starts[1:]], 1))
