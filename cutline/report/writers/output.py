"""Render a study in any output format, and write the result safely."""

import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from cutline.exceptions import InputError, quote_value
from cutline.io.sources.base import is_directory_part
from cutline.report.document.json_records import dump_json
from cutline.report.writers.json import build_json_report
from cutline.study.context import StudyContext
lazy from cutline.report.writers.html import render_html_report
lazy from cutline.report.writers.tables import TABLE_BUILDERS, encode_csv, encode_json_records
lazy from cutline.report.writers.text import render_text_report

FORMATS = ("text", "json", "csv", "html")
TABLE_NAMES = ("cuts", "thresholds", "cases", "classes")


def infer_output_format(path: str | os.PathLike[str] | None) -> str:
    """Return the output format that the extension of `path` names, or "text" if it names none."""
    suffix = Path(path or "").suffix.lower().removeprefix(".")
    return suffix if suffix in FORMATS else "text"


def render_output(study: StudyContext, output_format: str, table_name: str | None = None) -> Iterator[bytes]:
    """Yield the report of `study`, or its table `table_name`, as chunks of bytes in `output_format`.

    Each format imports its libraries lazily, so that a small report starts quickly.
    """
    if output_format not in FORMATS:
        raise InputError(f"Unknown format {quote_value(output_format)}. The formats are {', '.join(FORMATS)}.")
    if table_name not in (None, *TABLE_NAMES):
        raise InputError(f"Unknown table {quote_value(table_name)}. The tables are {', '.join(TABLE_NAMES)}.")
    if output_format == "csv" or table_name:
        if output_format not in ("csv", "json"):
            raise InputError("A table can be written as CSV or JSON. Add --format csv or --format json.")
        yield from (encode_csv if output_format == "csv" else encode_json_records)(
            TABLE_BUILDERS[table_name or "cuts"](study)
        )
    elif output_format == "json":
        yield dump_json(build_json_report(study)).encode()
    elif output_format == "html":
        yield render_html_report(study).encode(errors="replace")
    else:
        yield render_text_report(study).encode(errors="replace")


def check_output_path(output_path: object, *protected_paths: object) -> None:
    """Raise `InputError` if writing to `output_path` would overwrite or modify one of `protected_paths`.

    `protected_paths` are the other files and data directories that are read or written. Items that are not paths are
    ignored.
    """
    if not isinstance(output_path, str | os.PathLike | None):
        raise InputError(f"A file is written to a path, not to a {type(output_path).__name__}.")
    for protected_path in (
        Path(candidate) for candidate in protected_paths if output_path and isinstance(candidate, str | os.PathLike)
    ):
        path = Path(output_path or "")
        if (
            path.samefile(protected_path)
            if path.exists() and protected_path.exists()
            else path.resolve() == protected_path.resolve()
        ):
            raise InputError(f"The output would overwrite {quote_value(protected_path.name)}. Give it another path.")
        if protected_path.is_dir() and is_directory_part(protected_path, path):
            raise InputError(
                f"The output would become a part of the data in {quote_value(protected_path.resolve().name)}. "
                f"Give it another path."
            )


def write_to_stdout(chunks: Iterable[bytes]) -> None:
    """Write all of `chunks` to standard output, or raise `InputError`.

    An unbuffered stream may accept only part of a chunk, so partial writes are continued.
    """
    try:
        for chunk in chunks:
            remaining_bytes = memoryview(chunk)
            while len(remaining_bytes):
                remaining_bytes = remaining_bytes[sys.stdout.buffer.write(remaining_bytes) or 0 :]
        sys.stdout.flush()
    except OSError as error:
        # Redirect to the null device, or Python would retry the failed flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"The output was cut short: {error.strerror}.") from None


def write_atomically(chunks: Iterable[bytes], path: Path) -> None:
    """Write `chunks` to `path` atomically, so that a failure leaves no partial file."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return
        resolved_path = path.resolve()
        # Use the target's directory: on Windows, a file moved from a private temporary directory keeps its ACL.
        temporary_path = resolved_path.with_name(f".cutline-{os.urandom(8).hex()}")
        mode = resolved_path.stat().st_mode if resolved_path.exists() else 0o666
        try:
            with open(temporary_path, "xb", opener=partial(os.open, mode=mode & 0o777)) as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            if resolved_path.exists():
                temporary_path.chmod(mode)
            temporary_path.replace(resolved_path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {quote_value(path, 300)}: {error.strerror}.") from None
