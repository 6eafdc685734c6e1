"""Tables in files: CSV and its relatives, Parquet, JSON Lines and .xlsx."""

from rulebandit.tables.files.formats import as_numbers
from rulebandit.tables.files.names import match_column
from rulebandit.tables.files.sheets import opened
from rulebandit.tables.files.source import (
    Paths,
    Source,
    column_names,
    files_matching,
    read_batches,
    read_table,
)
from rulebandit.tables.files.writing import write_table

__all__ = [
    "Paths",
    "Source",
    "as_numbers",
    "column_names",
    "files_matching",
    "match_column",
    "opened",
    "read_batches",
    "read_table",
    "write_table",
]
