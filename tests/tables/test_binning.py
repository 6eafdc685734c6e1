import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.tables.binning import MAX_EDGES, binned, fit_binning
from rulebandit.tables.frames import as_table
from rulebandit.tables.schema import Schema


def edges_and_bins(columns):
    schema = Schema()
    rows = schema.encode_table(as_table(columns), lambda fields: None)
    binning = fit_binning(schema.fields, rows)
    edges = {
        schema.fields[slot].name: row[:size]
        for slot, size, row in zip(binning.slots, binning.sizes, binning.edges, strict=True)
    }
    return edges, binned(binning, rows)


@pytest.mark.filterwarnings("error")
@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.floats() | st.floats(-9, 9), min_size=1, max_size=90))
def test_bins_follow_the_thresholds(values):
    edges, bins = edges_and_bins({"x": values})
    if edges:
        assert np.isfinite(edges["x"]).all()
        assert (edges["x"][1:] > edges["x"][:-1]).all()
        expected = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges["x"], values, "right"))
        assert bins[:, 0].tolist() == expected.tolist()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sets(st.floats(-1e9, 1e9, width=32), min_size=2, max_size=15))
def test_few_values_each_get_a_bin(values):
    _, bins = edges_and_bins({"x": list(values)})
    assert len(set(bins[:, 0])) == len(values)


def test_thresholds_are_round():
    assert edges_and_bins({"x": [0.013, 0.27, 3.9, 87.2, 1234.5]})[0]["x"].tolist() == [
        0.2,
        3,
        50,
        1000,
    ]


def test_zero_is_set_apart_from_small_amounts():
    spend = np.r_[np.zeros(900), np.random.default_rng(0).lognormal(3, 1, 100)]
    _, bins = edges_and_bins({"spend": spend})
    assert bins[:900].max() < bins[900:].min()


def test_ids_and_constants_are_left_out():
    rng, n = np.random.default_rng(0), 2000
    columns = {
        "row": np.arange(n) * 1000,
        "shuffled": rng.permutation(n) + 10_000,
        "text id": [f"u{i}" for i in range(n)],
        "constant": np.ones(n),
        "word": ["same"] * n,
        "blank": [None] * n,
        "age": rng.integers(18, 80, n),
        "sometimes": [1, None] * (n // 2),
    }
    assert set(edges_and_bins(columns)[0]) == {"age", "sometimes"}


def test_rare_categories_share_a_bin():
    _, bins = edges_and_bins({"x": ["a", "b"] * 10 + ["rare", "odd", None]})
    assert bins[-5:, 0].tolist() == [2, 3, 1, 1, 0]


def test_bins_fit_in_a_byte():
    edges, bins = edges_and_bins({"x": [f"c{i % 300}" for i in range(3000)]})
    assert len(edges["x"]) == MAX_EDGES
    assert (bins.min(), bins.max()) == (1, 255)
