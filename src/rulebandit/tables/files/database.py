"""A private DuckDB database that stays off the network and spills to disk."""

import glob
import tempfile
import weakref
from pathlib import Path
from typing import Any

MEMORY_MB = 600


class Database:
    """Its scratch folder goes when it is closed or forgotten."""

    def __init__(self) -> None:
        import duckdb

        scratch = tempfile.TemporaryDirectory(prefix="rulebandit-")
        self.folder = Path(scratch.name)
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": f"{MEMORY_MB}MB",
                "temp_directory": str(self.folder / "spill"),
            }
        )
        self.close = weakref.finalize(self, _close, self.connection, scratch)
        self.run("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def run(self, sql: str) -> Any:
        try:
            return self.connection.execute(sql)
        except RuntimeError as error:
            # DuckDB reports Ctrl-C as an error of its own.
            raise error.__cause__ or error from None

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return list(self.run(sql).fetchall())

    def allow_for(self, columns: int) -> None:
        """Each column needs buffers of its own, which cannot spill."""
        self.run(f"SET memory_limit = '{max(MEMORY_MB, 8 * columns)}MB'")


def _close(connection: Any, scratch: tempfile.TemporaryDirectory[str]) -> None:
    connection.close()
    scratch.cleanup()


def literal(text: str) -> str:
    """Text as SQL. Bound parameters would make DuckDB import pandas, which is slow."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """A path that DuckDB can take for neither a pattern nor an address."""
    return literal(glob.escape(str(path.absolute())))
