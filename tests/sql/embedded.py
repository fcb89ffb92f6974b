"""Engines that run generated code in the test's own process.

An engine's `code_form` is the key of a SQL dialect or the title of a form of generated code.
"""

import datetime
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb


class PythonEngine:
    code_form = "Python"

    def run_code(self, code, table, scenario):
        namespace = {}
        exec(code, namespace)
        [predict_row] = (namespace[name] for name in ("is_flagged", "zone", "top_class") if name in namespace)
        return list(map(predict_row, self.list_rows(table)))

    def list_rows(self, table):
        return table.to_pylist()


class PandasEngine(PythonEngine):
    def list_rows(self, table):
        return [row for _, row in table.to_pandas().iterrows()]


class SQLiteEngine:
    code_form = "sqlite"

    def run_code(self, code, table, scenario):
        quoted_columns = ", ".join('"' + name.replace('"', '""') + '"' for name in table.column_names)
        rows = [
            [str(cell) if isinstance(cell, datetime.date | Decimal) else cell for cell in row.values()]
            for row in table.to_pylist()
        ]
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(f"CREATE TABLE cases ({quoted_columns})")
            connection.executemany(f"INSERT INTO cases VALUES ({', '.join('?' * table.num_columns)})", rows)
            return [decision for (decision,) in connection.execute(f"SELECT {code} FROM cases ORDER BY rowid")]


class DuckDBEngine:
    code_form = "duckdb"

    def run_code(self, code, table, scenario):
        return [
            decision for (decision,) in duckdb.from_arrow(table).query("cases", f"SELECT {code} FROM cases").fetchall()
        ]
