"""Files that programs write: Parquet and JSON Lines. Nested fields get dotted names."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from rulebandit.core.errors import InputError
from rulebandit.tables.files.database import Database, file_literal, identifier, literal
from rulebandit.tables.files.parts import Part
from rulebandit.tables.files.sheets import is_gzip, opened


class Parquet(Part):
    def __init__(self, path: Path, database: Database) -> None:
        super().__init__(path, database)
        relation = database.connection.sql(f"FROM {next(self.relations())}")
        for name, dtype in zip(relation.columns, relation.types, strict=True):
            self._add_typed(name, identifier(name), dtype)

    def relations(self) -> Iterator[str]:
        yield f"read_parquet({file_literal(self.path)}, hive_partitioning = false)"

    def _add_typed(self, name: str, sql: str, dtype: Any) -> None:
        if dtype.id == "struct":
            for field, inner in dtype.children:
                self._add_typed(f"{name}.{field}", f"({sql}).{identifier(field)}", inner)
        elif dtype.id == "boolean":
            self.add(name, sql, "boolean")
        elif dtype.id.startswith(("date", "timestamp")):
            self.add(name, sql, "date")
        elif dtype.id.endswith(("int", "integer", "float", "double", "decimal")):
            self.add(name, sql, "number")
        else:
            self.add(name, sql, "text")


class JsonLines(Part):
    """JSON has no dates and often quotes its numbers, so cells are typed as those of a CSV are."""

    def __init__(self, path: Path, database: Database) -> None:
        import duckdb

        super().__init__(path, database)
        self.paths: list[str] = []
        self.objects = f"""read_ndjson_objects({file_literal(path)}, hive_partitioning = false,
            compression = '{"gzip" if is_gzip(path) else "uncompressed"}')"""
        try:
            self._add_fields()
        except duckdb.InvalidInputException:
            # DuckDB takes no byte-order mark, and miscounts lines in its messages.
            copy = database.folder / f"{id(self)}.jsonl"
            with copy.open("w", encoding="utf-8") as file:
                file.writelines(f"{self._checked(*line)}\n" for line in self._lines())
            self.objects = f"read_ndjson_objects({file_literal(copy)})"
            self._add_fields()
        if not self.cells:
            raise InputError(f"{path} is empty")

    def relations(self) -> Iterator[str]:
        yield f"(SELECT json ->> [{', '.join(self.paths)}] AS fields FROM {self.objects})"

    def place(self, row: int) -> str:
        return f"line {next(islice(self._lines(), row, None))[0]}"

    def _add_fields(self) -> None:
        shapes = self.database.rows(f"""
            SELECT json_structure(if(json ^@ '{{', json, error('not an object'))) AS shape
            FROM (SELECT json, row_number() OVER () AS n FROM {self.objects})
            GROUP BY shape ORDER BY min(n)""")
        leaves: dict[tuple[str, ...], None] = {}
        for (shape,) in shapes:
            leaves.update(dict.fromkeys(_leaves(json.loads(shape))))
        branches = {keys[:depth] for keys in leaves for depth in range(len(keys))}
        for keys in leaves:
            if keys not in branches:
                escaped = (key.replace("~", "~0").replace("/", "~1") for key in keys)
                self.paths.append(literal("/" + "/".join(escaped)))
                self.add(".".join(keys), f"fields[{len(self.paths)}]")

    def _lines(self) -> Iterator[tuple[int, str]]:
        with opened(self.path) as file:
            yield from ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())

    def _checked(self, number: int, line: str) -> str:
        try:
            if isinstance(json.loads(line), dict):
                return line
        except (ValueError, RecursionError):
            pass
        raise InputError(f"{self.path}, line {number}: expected one whole JSON object per line")


def _leaves(shape: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, inner in shape.items():
        yield from ((key, *keys) for keys in (_leaves(inner) if isinstance(inner, dict) else [()]))
