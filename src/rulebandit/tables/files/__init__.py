"""Tables in files: CSV and its relatives, Parquet, JSON Lines and .xlsx."""

from rulebandit.tables.files.names import match_column
from rulebandit.tables.files.source import Source, column_names, read_batches, read_table
from rulebandit.tables.files.spellings import as_numbers
from rulebandit.tables.files.writing import write_table

__all__ = [
    "Source",
    "as_numbers",
    "column_names",
    "match_column",
    "read_batches",
    "read_table",
    "write_table",
]
