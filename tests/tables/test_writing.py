import csv
from datetime import date, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rulebandit.core.errors import InputError
from rulebandit.tables.files import read_table, write_table
from rulebandit.tables.frames import as_table

AWKWARD = ["=1+1", "'=x", "'", "NA", "12", "1,5", "$3", "5 Jan 2024", "true", "Total", "-", "?"]
TEXT = st.sampled_from(AWKWARD) | st.text(" \t\n\r,;\"'=1ae\u0301\xa0", max_size=4)
CELLS = [
    TEXT,
    st.floats(),
    st.integers(-(2**53), 2**53),
    st.booleans(),
    st.dates(date(1900, 1, 1), date(2200, 1, 1)),
    st.datetimes(datetime(1950, 1, 1), datetime(2050, 1, 1)).map(
        lambda t: t.replace(microsecond=0)
    ),
]
COLUMN = st.one_of(st.lists(cell | st.none(), min_size=3, max_size=3) for cell in CELLS)
NAMES = st.sampled_from(["a", "b c", 'say "x"', "=x", "1", "a;b;c", "名"])


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet"])
@settings(max_examples=30, derandomize=True, deadline=None)
@given(columns=st.dictionaries(NAMES, COLUMN, min_size=1, max_size=4))
@example(columns={f"c{j}": [text] * 3 for j, text in enumerate(reversed(AWKWARD))})
@example(columns={"a": ["x", None, "Total"]})
def test_a_table_reads_back_the_same(tmp_path_factory, suffix, columns):
    table, path = as_table(columns), tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_table(table, path)
    assert read_table(path).records() == table.records()


def test_text_is_never_a_formula(tmp_path):
    table = as_table({"=a": ["=1+1", "@x", "+1", "\t=2", "plain"], "n": [-1] * 5})
    write_table(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert texts == ("'=a", "'=1+1", "'@x", "'+1", "'\t=2", "plain")
    assert numbers[1:] == ("-1",) * 5


def test_names_that_differ_only_in_case(tmp_path):
    table = as_table({"a": ["10% off"], "A": ["offer 2"]})
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "a,A\n10% off,offer 2\n"
    with pytest.raises(InputError, match="only in case"):
        write_table(table, tmp_path / "t.parquet")


def test_no_rows(tmp_path):
    write_table(as_table({"a": []}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["a"]


def test_pieces_may_differ(tmp_path):
    pieces = [{"a": [1], "b": [None]}, {"a": [1.5], "c": ["x"]}, {"b": ["y"], "c": ["z"]}]
    write_table(map(as_table, pieces), tmp_path / "t.parquet")
    rows = [tuple(row.values()) for row in read_table(tmp_path / "t.parquet").records()]
    assert rows == [(1, None, None), (1.5, None, "x"), (None, "y", "z")]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "t.csv").write_text("old")
    with pytest.raises(InputError, match="changed type"):
        write_table([as_table({"a": [1]}), as_table({"a": ["x"]})], path)
    with pytest.raises(InputError, match="end its name"):
        write_table(as_table({"a": [1]}), tmp_path / "t.xlsx")
    assert [*tmp_path.iterdir()] == [path]
    assert path.read_text() == "old"
