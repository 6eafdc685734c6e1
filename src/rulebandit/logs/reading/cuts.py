"""The sets of rows that one context column can pick out, within which tests are run."""

from typing import NamedTuple

import numpy as np

from rulebandit.core.arrays import Bytes, Flags
from rulebandit.tables.binning import binned, fit_binning
from rulebandit.tables.schema import Schema
from rulebandit.tables.table import Table


class Cuts(NamedTuple):
    """The ways to pick rows by one column."""

    column: str
    bins: Bytes  # (rows,)
    members: Flags  # (sets, bins)


def cuts_of(contexts: Table) -> list[Cuts]:
    schema = Schema()
    coded = schema.encode_table(contexts, lambda fields: None)
    binning = fit_binning(schema.fields, coded)
    columns = zip(
        binning.slots, binned(binning, coded).T, binning.sizes, binning.ordered, strict=True
    )
    return [
        Cuts(schema.fields[slot].name, bins, _sets(size + 2, ordered))
        for slot, bins, size, ordered in columns
    ]


def _sets(bins: int, ordered: bool) -> Flags:
    """Sets of a column's bins, one a row: each bin and, if ordered, each side of each threshold."""
    single = np.eye(bins, dtype=np.bool_)
    above = np.triu(np.ones_like(single))[1:]
    return np.vstack([single, above, ~above] if ordered else [single, ~single])
