"""Detect a file's format from its content, and open it as a table."""

import codecs
import gzip
import re
import shutil
import zipfile
from collections.abc import Callable
from functools import partial
from typing import IO

import chardet
import pyarrow as pa

from cutline.exceptions import InputError, quote_value
from cutline.io import limits
from cutline.io.error_translation import translate_parser_errors
from cutline.io.formats import excel, parquet, readstat
from cutline.io.formats.delimited import DelimitedTable, count_line_endings
from cutline.io.formats.json_records import read_json_table
from cutline.io.options import FormatOptions
from cutline.io.sources import table_logs
from cutline.io.sources.base import Buffer, FrameSource, Source, is_data_file, to_arrow_buffer
from cutline.io.sources.lazy import LazySource
from cutline.io.tables.arrow import wrap_arrow_table
from cutline.io.tables.base import Table
lazy from cutline.io.out_of_core.histogram import SampleTable

_ENCODING_SAMPLE_BYTES = 2**22
_NOT_A_TABLE_MESSAGE = "This is not a table that can be read. Save it as CSV, .xlsx, Parquet or JSON Lines."
_UTF8_ENCODINGS = ("ascii", "utf-8", "utf-8-sig")


def open_table(source: Source, format_options: FormatOptions) -> Table:
    """Open `source` as a table according to `format_options`, decompressing it if necessary."""
    if isinstance(source, FrameSource):
        return wrap_arrow_table(source, format_options, source.table)
    if isinstance(source, LazySource):
        return SampleTable(source, format_options)
    limits.check_size(len(source.data), limits.MAX_FILE_BYTES, "")
    with translate_parser_errors():
        data = source.data
        if bytes(data[:2]) == b"\x1f\x8b":
            data = _decompress_to_buffer(lambda: gzip.GzipFile(fileobj=pa.BufferReader(source.data)))
        archive = _open_zip(data)
        if archive and not excel.is_workbook(archive):
            table = _read_archive(source, format_options, archive)
            table.metadata.notes += source.notes
            return table
        return _read_content(source, format_options, data)


def _open_zip(data: Buffer) -> zipfile.ZipFile | None:
    if bytes(data[:4]) != b"PK\x03\x04":
        return None
    try:
        archive = zipfile.ZipFile(pa.BufferReader(data))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"The workbook or archive cannot be opened: {quote_value(error)}. Save it again.") from None
    limits.check_size(sum(member.file_size for member in archive.infolist()), limits.MAX_DECOMPRESSED_BYTES, "unpacked")
    return archive


def _read_archive(source: Source, format_options: FormatOptions, archive: zipfile.ZipFile) -> Table:
    """Read the only table in `archive`, its Parquet parts, or the member that `format_options.sheet` names."""
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError("The archive has a password. Unpack it first.")
    names = sorted(filter(is_data_file, table_logs.select_current_files(archive.namelist(), archive.read)))
    if not names:
        raise InputError("The archive or directory holds no data.")
    if all(archive.open(name).read(4) == b"PAR1" for name in names):
        return parquet.open_parquet_table(
            source, format_options, {name: _decompress_to_buffer(partial(archive.open, name)) for name in names}
        )
    if len(names) == 1:
        return _read_content(source, format_options, _decompress_to_buffer(partial(archive.open, names[0])))
    if format_options.sheet is None:
        raise excel.AmbiguousSheetError(names, "files")
    name = excel.resolve_sheet_name(format_options.sheet, names)
    table = _read_content(
        source, format_options.without_options("sheet"), _decompress_to_buffer(partial(archive.open, name))
    )
    table.format_options, table.metadata.sheet_names, table.metadata.sheet_name = format_options, names, name
    return table


def _read_content(source: Source, format_options: FormatOptions, data: Buffer) -> Table:
    if parquet.is_parquet(data):
        return parquet.open_parquet_table(source, format_options, {source.name: data})
    if (archive := _open_zip(data)) or bytes(data[:4]) == b"\xd0\xcf\x11\xe0":
        table = excel.read_workbook(source, format_options, bytes(data), archive)
        table.supported_format_options = ("decimal", "header_row")
        return table
    if file_format := readstat.detect_readstat_format(data):
        return readstat.ReadstatTable(source, format_options, data, file_format)
    text, encoding = _convert_to_utf8(data, format_options.encoding)
    is_json = re.match(rb'\s*((#|//|```).*\s+)*(\{\s*"|\[\s*[\[\]{])', bytes(text[:1000]))
    table = read_json_table(source, format_options, text) if is_json else DelimitedTable(source, format_options, text)
    table.supported_format_options = ("decimal", "encoding", *(() if is_json else ("header_row", "separator")))
    if encoding not in _UTF8_ENCODINGS:
        table.metadata.notes.append(f"The text was read as {encoding}.")
    return table


def _decompress_to_buffer(open_stream: Callable[[], IO[bytes] | gzip.GzipFile]) -> Buffer:
    # The first pass discards its data, so an oversized file is rejected without allocating memory for it.
    byte_count = line_count = 0
    with open_stream() as file:
        while chunk := file.read(2**20):
            byte_count, line_count = byte_count + len(chunk), line_count + count_line_endings(chunk)
            limits.check_size(byte_count, limits.MAX_DECOMPRESSED_BYTES, "unpacked")
            limits.check_size(line_count - 1, limits.MAX_ROWS, "rows")
    buffer = pa.allocate_buffer(byte_count)
    with open_stream() as file, pa.FixedSizeBufferWriter(buffer) as writer:
        shutil.copyfileobj(file, writer)
    return buffer


def _convert_to_utf8(data: Buffer, encoding: str | None) -> tuple[Buffer, str]:
    encoding = (
        encoding
        or chardet.detect(
            bytes(data[:_ENCODING_SAMPLE_BYTES]),
            max_bytes=_ENCODING_SAMPLE_BYTES,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
        )["encoding"]
    )
    if encoding is None:
        raise InputError(_NOT_A_TABLE_MESSAGE, "encoding")
    try:
        codec_name = codecs.lookup(encoding).name
        text = data if codec_name in _UTF8_ENCODINGS else to_arrow_buffer(str(data, codec_name).encode())
    except UnicodeError:
        raise
    except LookupError, ValueError:
        raise InputError(
            f"There is no encoding called {quote_value(encoding)}. Try utf-8 or cp1252.", "encoding"
        ) from None
    return text[3:] if bytes(text[:3]) == codecs.BOM_UTF8 else text, codec_name
