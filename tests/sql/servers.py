"""Start PostgreSQL, MySQL and Spark, each in a temporary directory.

The databases listen only on a Unix socket in that directory.
"""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pg8000.dbapi
import pyarrow.parquet
import pymysql
from pyspark.sql import SparkSession

from tests.support.helpers import ROOT

BIN_DIRECTORY = ROOT / ".venv" / "databases" / "bin"
STARTUP_TIMEOUT = 120  # seconds
# Arrow type name -> (PostgreSQL type, MySQL type)
COLUMN_TYPES = {
    "string": ("TEXT", "TEXT"),
    "dictionary<values=string, indices=int32, ordered=0>": ("TEXT", "TEXT"),
    "double": ("DOUBLE PRECISION", "DOUBLE"),
    "float": ("REAL", "FLOAT"),
    "int64": ("BIGINT", "BIGINT"),
    "bool": ("BOOLEAN", "BOOLEAN"),
    "decimal128(2, 2)": ("NUMERIC(2, 2)", "DECIMAL(2, 2)"),
    "date32[day]": ("DATE", "DATE"),
    "timestamp[us]": ("TIMESTAMP", "DATETIME(6)"),
    "timestamp[us, tz=Asia/Tokyo]": ("TIMESTAMPTZ", None),
}


@contextmanager
def run_process(command, log_path, **options):
    with log_path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for_connection(connect, error_type, process, log_path):
    deadline = time.monotonic() + STARTUP_TIMEOUT
    while True:
        try:
            return connect()
        except error_type:
            assert process.poll() is None, f"The server exited:\n{log_path.read_text()}"
            assert time.monotonic() < deadline, f"No connection after {STARTUP_TIMEOUT} s:\n{log_path.read_text()}"
            time.sleep(0.2)


class DatabaseEngine:
    def __init__(self, code_form, connection):
        self.code_form, self.cursor = code_form, connection.cursor()
        self.cursor.execute("SELECT VERSION()")
        self.version = self.cursor.fetchone()[0].partition(" on ")[0]

    def run_code(self, code, table, scenario):
        is_mysql = self.code_form == "mysql"
        quote = "`" if is_mysql else '"'
        column_definitions = [
            f"{quote}{field.name.replace(quote, 2 * quote)}{quote} {COLUMN_TYPES[str(field.type)][is_mysql]}"
            for field in table.schema
        ]
        self.cursor.execute("DROP TABLE IF EXISTS cases")
        self.cursor.execute(f"CREATE TABLE cases (row_index INTEGER, {', '.join(column_definitions)})")
        cells = [cell for index, row in enumerate(table.to_pylist()) for cell in (index, *row.values())]
        placeholders = ", ".join([f"({', '.join(['%s'] * (table.num_columns + 1))})"] * len(table))
        self.cursor.execute(
            f"INSERT INTO cases VALUES {placeholders}", list(map(replace_non_finite, cells)) if is_mysql else cells
        )
        self.cursor.execute(f"SELECT {code} FROM cases ORDER BY row_index")
        return [decision for (decision,) in self.cursor.fetchall()]


def replace_non_finite(cell):
    """Return `cell` with NaN replaced by None and infinity by the largest float, as MySQL stores neither."""
    if not isinstance(cell, float) or math.isfinite(cell):
        return cell
    return None if math.isnan(cell) else math.copysign(sys.float_info.max, cell)


@contextmanager
def start_postgresql():
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
        if user:
            shutil.chown(directory, user)
        data_directory, log_path, process_options = (
            directory / "data",
            directory / "log",
            {"user": user, "cwd": directory},
        )
        initdb_arguments = ["--username=cutline", "--encoding=UTF8", "--locale=C.UTF-8", "--auth=trust", "--no-sync"]
        subprocess.run([BIN_DIRECTORY / "initdb", *initdb_arguments, data_directory], check=True, **process_options)
        command = [BIN_DIRECTORY / "postgres", "-D", data_directory, "-k", directory, "-p", "5432", "-h", "", "-F"]
        with run_process(command, log_path, **process_options) as process:
            connection = wait_for_connection(
                lambda: pg8000.dbapi.connect("cutline", database="postgres", unix_sock=f"{directory}/.s.PGSQL.5432"),
                pg8000.dbapi.Error,
                process,
                log_path,
            )
            with closing(connection):
                connection.autocommit = True
                yield DatabaseEngine("postgresql", connection)


@contextmanager
def start_mysql():
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        socket_path, log_path = directory / "socket", directory / "log"
        command = [BIN_DIRECTORY / "mysqld", "--no-defaults", f"--datadir={directory}/data"]
        command += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run([*command, "--initialize-insecure"], check=True)
        command += ["--skip-networking", "--mysqlx=OFF", "--skip-log-bin", f"--socket={socket_path}"]
        with run_process(command, log_path) as process:
            connection = wait_for_connection(
                lambda: pymysql.connect(user="root", unix_socket=str(socket_path), autocommit=True),
                pymysql.OperationalError,
                process,
                log_path,
            )
            with closing(connection):
                connection.cursor().execute("CREATE DATABASE cutline")
                connection.select_db("cutline")
                yield DatabaseEngine("mysql", connection)


class SparkEngine:
    code_form = "spark"

    def __init__(self, session, directory):
        self.session, self.path, self.version = session, directory / "cases.parquet", session.version

    def run_code(self, code, table, scenario):
        pyarrow.parquet.write_table(table, self.path)
        self.session.read.parquet(str(self.path)).createOrReplaceTempView("cases")
        return [decision for (decision,) in self.session.sql(f"SELECT {code} FROM cases").collect()]


@contextmanager
def start_spark():
    with tempfile.TemporaryDirectory() as directory_name:
        settings = {
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.local.dir": directory_name,
            "spark.sql.warehouse.dir": f"{directory_name}/warehouse",
        }
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield SparkEngine(session, Path(directory_name))
