"""The rows as the search reads them: each cell's bin, each bin's rows, and each action's value.

The bins of all columns are numbered in one run. A *mask* has a flag for each, and stands for the
rule that holds where all of a row's bins are flagged. A set of rows is a bitset, 64 to the word.
"""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Flags, Floats, Ints, Words
from rulebandit.core.jit import entry


class BinnedData(NamedTuple):
    bins: Bytes  # (rows, columns) as `tables.binning` numbers them
    values: Floats  # (rows, actions) at most 0, which is the value of a row's best action
    starts: Ints  # (columns + 1,) where each column's bins lie among all bins
    ordered: Flags  # (columns,)
    penalties: Floats  # (bins,) for a threshold at the start of each bin
    members: Words  # (bins, words) the rows in each bin


def binned_data(
    bins: Bytes, values: Floats, starts: Ints, ordered: Flags, penalties: Floats
) -> BinnedData:
    members = np.zeros((len(penalties), _words(len(bins))), np.uint64)
    data = BinnedData(bins, values, starts, ordered, penalties, members)
    _fill_members(data)
    return data


def head(data: BinnedData, rows: int | None) -> BinnedData:
    """The first rows, whose number must be a multiple of 64."""
    bins = data.bins[:rows]
    members = np.ascontiguousarray(data.members[:, : _words(len(bins))])
    return data._replace(bins=bins, values=data.values[:rows], members=members)


def rows_in(data: BinnedData, mask: Flags) -> Words:
    everyone = np.bitwise_or.reduce(data.members[: data.starts[1]])
    return np.asarray(everyone & ~np.bitwise_or.reduce(data.members[~mask]))


def size_of(rows: Words) -> int:
    return int(np.bitwise_count(rows).sum())


def tested_columns(starts: Ints, mask: Flags) -> list[int]:
    """The columns on which a rule has a condition."""
    return np.flatnonzero(~np.logical_and.reduceat(mask, starts[:-1])).tolist()


def _words(rows: int) -> int:
    return -(-rows // 64)


@entry
def _fill_members(data: BinnedData) -> None:
    for row in range(data.bins.shape[0]):
        for column in range(data.bins.shape[1]):
            at = data.starts[column] + data.bins[row, column]
            data.members[at, row >> 6] |= np.uint64(1) << np.uint64(row & 63)
