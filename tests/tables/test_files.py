import gzip
import subprocess
import sys
import zipfile
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulebandit.core.errors import InputError
from rulebandit.tables.files import (
    Source,
    as_numbers,
    column_names,
    match_column,
    read_batches,
    read_table,
)
from rulebandit.tables.files.database import Database

CLEAN = "city,spend,day,new\nOslo,1234.5,2024-01-31,true\nRome,,2024-02-01,false\n"
ROWS = [
    {"city": "Oslo", "spend": 1234.5, "day": date(2024, 1, 31), "new": True},
    {"city": "Rome", "spend": None, "day": date(2024, 2, 1), "new": False},
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's [a] folder")

    def save(content, name="t.csv"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return save


def one_column(saved, cells, separator="\t"):
    return read_table(saved(f"k{separator}x\n" + "".join(f"k{separator}{c}\n" for c in cells)))["x"]


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons, decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €"),
    "padded": CLEAN.replace(",", " , "),
    "title": 'Report\n"Made:\nyesterday",today\n\n' + CLEAN,
    "padded title": "Report,,,\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\nRome", "\n\n,,,\n  \nRome") + ",,,\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after the data only": CLEAN.replace("e\n", "e,\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "capitals": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"'),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-01", "2/1/24"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_csv_as_people_save_it(saved, way):
    assert read_table(saved(SAVED_AS[way])).records() == ROWS


def workbook(path, rows):
    """The least that makes an .xlsx file."""
    kinds = {
        str: 't="inlineStr"><is><t>{}</t></is>',
        bool: 't="b"><v>{:d}</v>',
        float: "><v>{}</v>",
    }
    kinds |= {date: 't="d"><v>{}</v>', type(None): ">"}
    cells = ("".join(f"<c {kinds[type(c)].format(c)}</c>" for c in row) for row in rows)
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="s" Type="{}/{}" Target="{}"/></Relationships>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", link.format(office, "officeDocument", "xl/workbook.xml"))
        book.writestr(
            "xl/_rels/workbook.xml.rels", link.format(office, "worksheet", "worksheets/s.xml")
        )
        book.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{office}"><sheets><sheet name="S" r:id="s"/></sheets></workbook>',
        )
        body = "".join(f"<row>{row}</row>" for row in cells)
        book.writestr(
            "xl/worksheets/s.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
        )
    return path


def test_every_format_gives_the_same_table(saved):
    frame = pl.DataFrame(ROWS)
    frame.write_parquet(parquet := saved("", "t.parquet"))
    sheet = workbook(saved("", "t.XLSX"), [["Report"], [], frame.columns, *frame.rows()])
    lines = saved("\ufeff" + frame.write_ndjson() + "\n", "t.jsonl")
    zipped = saved(gzip.compress(frame.write_ndjson().encode()), "t.jsonl.gz")
    for path in (parquet, sheet, lines, zipped, saved(gzip.compress(CLEAN.encode()), "t.csv.gz")):
        assert read_table(path).records() == ROWS, path
    assert Source(sheet).where(1).endswith("row 5")


def test_nested_and_late_fields(saved):
    lines = saved('{"a": {"b/c": 1}}\n\n{"a": null, "late": "x"}\n', "t.jsonl")
    expected = [{"a.b/c": 1, "late": None}, {"a.b/c": None, "late": "x"}]
    pl.read_ndjson(lines.read_bytes()).write_parquet(parquet := saved("", "t.parquet"))
    assert read_table(lines).records() == read_table(parquet).records() == expected
    assert Source(lines).where(1).endswith("line 3")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2", "-"], [1.5, 2, None]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["1.234", "-"], [1.234, None]),
        (["12%", "0.5%"], [0.12, 0.005]),
        (["($5.50)", "-$3", "USD 4", "1e3"], [-5.5, -3, 4, 1000]),
        (["09", "10"], [9, 10]),
        (["01234", "98765"], ["01234", "98765"]),
        (["12345678901234567891", "7"], ["12345678901234567891", "7"]),
        (["1_2", "3_4"], ["1_2", "3_4"]),
        (["1.2.3", "1.10.2"], ["1.2.3", "1.10.2"]),
        (["yes", "no", "NA", "None"], ["yes", "no", None, "None"]),
        (["EU", "NA", "APAC"], ["EU", "NA", "APAC"]),
        (["e\u0301", " é "], ["é", "é"]),
        (["01.02.2024", "n/a"], [date(2024, 2, 1), None]),
        (["Jan 5, 2024", "5-Jan-24", "2024/1/5"], [date(2024, 1, 5)] * 3),
        (["2024-01-05T10:00Z", "2024-01-05 15:30:00+05:30"], [datetime(2024, 1, 5, 10)] * 2),
        (["1/31/2024 3:00 PM"], [datetime(2024, 1, 31, 15)]),
        (["", ""], [None, None]),
    ],
)
def test_formats(saved, cells, values):
    assert one_column(saved, cells).values() == values


def test_other_columns_settle_a_doubt(saved):
    table = read_table(saved("a;b;c;d\n1.234;2,5;01/02/2024;31/01/2024\n"))
    assert table.select("ac").records() == [{"a": 1234, "c": date(2024, 2, 1)}]
    assert read_table(saved("a;b\n1.234;2.5\n"))["a"].values() == [1.234]
    assert read_table(saved("a\tb\n1.234\t2,5\n"))["a"].values() == [1234]
    assert read_table(saved('a,b\n"1,234",x\n'))["a"].values() == [1234]


def test_parquet_text_stays_text_with_a_note(saved, caplog):
    pl.DataFrame({"x": map(str, range(20))}).write_parquet(path := saved("", "t.parquet"))
    assert read_table(path, text=["x"])["x"].kind == "text"
    assert not caplog.text
    assert read_table(path)["x"].kind == "text"
    assert "read as categories" in caplog.text


def test_the_whole_file_decides_a_type(saved):
    assert one_column(saved, [""] * 5000 + ["2,5"]).values()[-1] == 2.5
    with pytest.raises(InputError, match="row 5002, column 'x': 'many' is not a number"):
        one_column(saved, ["1"] * 5000 + ["many"])


@pytest.mark.parametrize("cells", [["2", "4", "more"], [f"{n} kg" for n in range(20)]])
def test_numbers_never_become_categories_silently(saved, caplog, cells):
    assert one_column(saved, cells).values() == cells
    assert "read as categories" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", " \n,,\n", "is empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "5,6\n7,8\n", "add a header"),
        ("t.csv", "a,a\n1,2\n", "two columns named 'a'"),
        ("t.csv", "a,b\n1,2\n\n3\n4,5\n", "row 4: 1 cell"),
        ("t.csv", "a,b\n1,2\n1,2\n3,4,5\n", "row 4: 3 cell"),
        ("t.csv", "a,b\n1,2,3\n4,5,6\n", "row 2: 3 cell"),
        ("t.csv", "a,b,c,d\n" + "x,1,2,3,4,5,6,7,8\n" * 3, "row 2: 9 cell"),
        pytest.param(
            "t.csv", "a,b\n" + "1,2\n" * 300 + '3,"4\n5,6\n', "row 302.*quotes", id="open"
        ),
        ("t.csv", "a,b\nx,1\nTotal,1\n", "row 3.*totals"),
        ("t.csv", "a;b\nx;1.234\n", "row 2, column 'b': '1.234' can be read as two"),
        ("t.csv", "a,b\nx,01/02/2024\n", "row 2, column 'b'.*year-month-day"),
        ("t.csv", "a,b\né,1\n".encode("latin-1"), "UTF-8"),
        ("t.csv", "a,b\nx,1\n".encode("utf-16"), "UTF-8"),
        pytest.param("t.csv", "x" * 3_000_000, "row 1", id="endless line"),
        pytest.param("t.csv", ",".join(f"c{j}" for j in range(10_001)), "10,000 col", id="wide"),
        pytest.param(
            "t.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 10**5)[:-30], "damaged", id="cut"
        ),
        ("t.parquet", CLEAN, "cannot read"),
        ("t.xlsx", CLEAN, "not a workbook"),
        ("t.jsonl", '{"a": 1}\n\n{"a": \n', "line 3"),
        ("t.jsonl", '{"a": 1}\n[2]\n', "line 2"),
        pytest.param("t.jsonl", '{"a":' * 5000 + "1" + "}" * 5000, "deep", id="deep"),
    ],
)
def test_refusals_name_the_file_and_cause(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}|{message}.*{name}") as caught:
        read_table(saved(content, name))
    assert "\n" not in str(caught.value)


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        read_table(tmp_path / "*.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_many_files(tmp_path, caplog):
    (tmp_path / "day10.csv").write_text("Title\nSPEND;City\n\n2,5;Rome\n")
    (tmp_path / "day2.csv").write_text("city,spend,late\nOslo,1,x\n")
    source = Source(tmp_path / "day*.csv")
    assert source.table().records() == [
        {"city": "Oslo", "spend": 1, "late": "x"},
        {"city": "Rome", "spend": 2.5, "late": None},
    ]
    assert source.where(1) == f"{tmp_path / 'day10.csv'}, row 4"
    assert "has no column 'late'" in caplog.text


def test_chosen_columns_keep_the_names_given(saved):
    path = saved(" Zip Code ,other,other\n1234,x,y\n")
    assert column_names(path) == ["Zip Code", "other"]
    assert read_table(path, ["zip_code"]).records() == [{"zip_code": 1234}]
    assert read_table(path, ["zip_code"], text=["zip_code"]).records() == [{"zip_code": "1234"}]
    with pytest.raises(InputError, match="did you mean 'other'"):
        read_table(path, ["otter"])
    with pytest.raises(InputError, match="'age' or 'AGE'"):
        match_column("Age", ["age", "AGE"])


def test_batches_keep_order_and_share_levels(saved):
    path = saved("n,c\n" + "".join(f"{n},c{n // 100_000}\n" for n in range(300_000)))
    batches = list(Source(path).batches(130_000))
    assert [n for batch in batches for n in batch["n"].codes.tolist()] == list(range(300_000))
    assert all(batch["c"].levels == ["c0", "c1", "c2"] for batch in batches)
    assert [batch.records() for batch in read_batches(saved(CLEAN))] == [ROWS]


def test_yes_and_no_as_numbers(saved):
    source = Source(saved("a,b\nYes,yes\nno,maybe\n"))
    assert as_numbers("a", source.table()["a"], source.where).tolist() == [1, 0]
    with pytest.raises(InputError, match=r"row 3, column 'b'.*'maybe'"):
        as_numbers("b", source.table()["b"], source.where)


def test_extensions_are_never_fetched_and_scratch_goes():
    database = Database()
    flags = database.rows("SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%known_ext%'")
    assert flags == [("false",), ("false",)]
    database.close()
    assert not database.folder.exists()


def test_no_data_frame_library_is_needed(saved):
    script = """
import sys
sys.modules.update(pandas=None, pyarrow=None, polars=None)
from rulebandit.tables.files import read_table, write_table
write_table(read_table(sys.argv[1]), sys.argv[2])
"""
    copy = saved("", "copy.csv")
    subprocess.run([sys.executable, "-c", script, saved(CLEAN), copy], check=True)
    assert copy.read_text() == CLEAN


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 70), st.sampled_from(',;"\n\r\t .1-\0é')), max_size=4))
def test_a_damaged_file_is_read_or_refused(saved, edits):
    content = CLEAN
    for place, piece in edits:
        content = content[:place] + piece + content[place + place % 2 :]
    try:
        source = Source(saved(content))
    except InputError:
        return
    assert all(len(column.codes) == len(source) for column in source.table().columns.values())
    assert "row" in source.where(len(source) - 1)
