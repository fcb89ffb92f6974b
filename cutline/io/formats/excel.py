"""Read .xlsx, .xls and .ods workbooks."""

import re
import zipfile
from collections import Counter, defaultdict
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io import limits
from cutline.io.formats.subprocess_client import run_in_subprocess
from cutline.io.layout import footer_detection, header_detection, summary_rows
from cutline.io.layout.header_detection import SAMPLE_ROWS
from cutline.io.options import FormatOptions
from cutline.io.sources.base import Source
from cutline.io.tables.base import Table
from cutline.io.tables.cells import CellTable, format_cell_rows, format_cell_value
from cutline.utils.number_format import format_count_with_noun
from cutline.utils.text import normalize_name

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column), 0-based and inclusive


class AmbiguousSheetError(AmbiguousInputError):
    """Raised when several sheets, or several files in an archive, contain data and none was selected."""

    def __init__(self, sheets: list[str], plural_noun: str = "sheets") -> None:
        message = f"Several {plural_noun} hold data: {join_truncated(list(map(quote_value, sheets)))}. Which one is it?"
        super().__init__(message, "sheet", [SuggestedFix(name, {"sheet": name}) for name in sheets])
        self.sheets = sheets


def resolve_sheet_name(requested_name: str, sheet_names: list[str]) -> str:
    """Return the entry of `sheet_names` that matches `requested_name` after normalization, or raise `InputError`."""
    if name := next((name for name in sheet_names if normalize_name(name) == normalize_name(requested_name)), None):
        return name
    raise InputError(
        f"There is no sheet {quote_value(requested_name)}. There are "
        f"{join_truncated(list(map(quote_value, sheet_names)))}.",
        "sheet",
    )


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Return whether the ZIP `archive` is an Excel or OpenDocument workbook."""
    return any(name == "content.xml" or name.startswith("xl/") for name in archive.namelist())


def read_workbook(source: Source, format_options: FormatOptions, data: bytes, archive: zipfile.ZipFile | None) -> Table:
    """Read the sheet that `format_options` selects, or the only sheet with data, from the workbook `source`.

    `data` is the file's contents. `archive` is those contents opened as a ZIP archive, or None for .xls.
    """
    uncompressed_size = sum(member.file_size for member in archive.infolist()) if archive else len(data)
    ods_metadata = _OdsMetadata(archive) if archive and "content.xml" in archive.namelist() else None

    def parse_workbook(requested_sheet: str | None) -> dict[str, Any]:
        workbook = run_in_subprocess(
            "workbook",
            uncompressed_size + (ods_metadata.max_cell_count if ods_metadata else 0),
            "workbook",
            data,
            requested_sheet,
            limits.MAX_SHEET_CELLS,
            SAMPLE_ROWS,
            ods_metadata is None,  # the parser does not support merged cells in .ods
        )
        for sheet in workbook["sheets"].values():
            limits.check_size(sheet["cells"], limits.MAX_SHEET_CELLS, "cells in a sheet")
        return workbook

    workbook = parse_workbook(format_options.sheet)
    sheet_name = (
        resolve_sheet_name(format_options.sheet, workbook["names"])
        if format_options.sheet is not None
        else _find_data_sheet(workbook["sheets"])
    )
    sheet = workbook["sheets"].get(sheet_name)
    sheet = sheet if sheet and sheet["is_whole"] else parse_workbook(sheet_name)["sheets"][sheet_name]
    merged_ranges = ods_metadata.merged_ranges[sheet_name] if ods_metadata else sheet["merged_ranges"]
    table = _build_sheet_table(source, format_options, sheet["rows"], merged_ranges, *sheet["start"])
    table.metadata.sheet_names, table.metadata.sheet_name = workbook["names"], sheet_name
    table.metadata.format_details.insert(0, f"sheet {quote_value(sheet_name)}")
    if (
        hidden_row_count := ods_metadata.hidden_row_counts[sheet_name]
        if ods_metadata
        else _count_hidden_rows(archive, sheet_name)
        if archive
        else 0
    ):
        table.metadata.warnings.append(
            f"The sheet hides {format_count_with_noun(hidden_row_count, 'row')}. Hidden rows are used like the others."
        )
    return table


def _find_data_sheet(sheets: dict[str, Any]) -> str:
    def has_data(rows: list[list[Any]]) -> bool:
        return (
            len(rows) > 2
            and len(rows[0]) > 1
            and bool(header_detection.find_numeric_columns(format_cell_rows(rows[:SAMPLE_ROWS]), allow_affixes=True))
        )

    if not sheets:
        raise InputError("The workbook has no visible sheet.", "sheet")
    data_sheet_names = [name for name, sheet in sheets.items() if has_data(sheet["rows"])]
    if len(data_sheet_names) > 1:
        raise AmbiguousSheetError(data_sheet_names)
    return next(iter(data_sheet_names or sheets))


def _fill_merged_cells(
    rows: list[list[Any]],
    merged_ranges: list[CellRange],
    row_offset: int,
    column_offset: int,
    table_layout: header_detection.TableLayout,
) -> set[int]:
    """Copy the value of each merged range down its first column. Return the columns filled below the header."""
    filled_columns = set()
    for (first_row, first_column), (last_row, _) in merged_ranges:
        first_index, last_index, column = (
            first_row - row_offset,
            min(last_row - row_offset, len(rows) - 1),
            first_column - column_offset,
        )
        if (
            not (0 <= first_index < last_index and 0 <= column < len(rows[first_index]))
            or rows[first_index][column] == ""
        ):
            continue
        if first_index < table_layout.first_data_index:  # a heading that spans the rows of a multi-row header
            row_indices = (
                [table_layout.header_index]
                if table_layout.header_index is not None and first_index < table_layout.header_index <= last_index
                else []
            )
        else:
            # A row that is otherwise empty only adds height to the row above, so it is not a separate data row.
            row_indices = [
                index for index in range(first_index + 1, last_index + 1) if any(cell != "" for cell in rows[index])
            ]
            filled_columns |= {column} if row_indices else set()
        for index in row_indices:
            rows[index][column] = rows[first_index][column]
    return filled_columns


def _clear_summary_rows(body: list[list[Any]], first_row_number: int) -> list[str]:
    """Clear the summary rows of `body` in place, which preserves row numbers, and return a note for each."""
    if not summary_rows.is_searchable(len(body), len(body[0])):
        return []
    rows = format_cell_rows(body)
    indices = sorted(summary_rows.find_summary_rows(rows))
    for index in indices:
        body[index] = [""] * len(body[index])
    return [summary_rows.describe_summary_row(rows[index], first_row_number + index) for index in indices]


def _build_sheet_table(
    source: Source,
    format_options: FormatOptions,
    rows: list[list[Any]],
    merged_ranges: list[CellRange],
    row_offset: int,
    column_offset: int,
) -> Table:
    table_layout = header_detection.detect_layout(
        format_cell_rows(rows[:SAMPLE_ROWS]), format_options.header_row, row_offset
    )
    filled_columns = _fill_merged_cells(rows, merged_ranges, row_offset, column_offset, table_layout)
    body = rows[table_layout.first_data_index :]
    summary_notes = _clear_summary_rows(body, row_offset + table_layout.first_data_index + 1)
    footer_row_count, footer_notes = footer_detection.detect_footer(
        format_cell_rows(body[1:][-200:]), format_cell_rows(body[:SAMPLE_ROWS])
    )
    header = (
        [""] * len(rows[0])
        if table_layout.header_index is None
        else list(map(format_cell_value, rows[table_layout.header_index]))
    )
    table = CellTable(
        source,
        format_options,
        header,
        body[: len(body) - footer_row_count],
        row_offset + table_layout.first_data_index + 1,
    )
    table.metadata.column_offset = column_offset
    table.metadata.notes += [*table_layout.notes, *summary_notes, *footer_notes]
    if filled_columns:
        names = join_truncated([quote_value(table.column_names[column]) for column in sorted(filled_columns)])
        table.metadata.notes.append(f"Each merged cell in {names} applies to every row that it spans.")
    table.metadata.format_details.append(header_detection.describe_header(table_layout.header_index, row_offset))
    return table


def _count_hidden_rows(archive: zipfile.ZipFile, sheet_name: str) -> int:
    """Count the hidden rows of the .xlsx sheet `sheet_name` from its XML, as the parser does not report them."""
    try:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
        [relationship_id] = [
            value
            for sheet in sheets
            if sheet.get("name") == sheet_name
            for key, value in sheet.items()
            if key.endswith("}id")
        ]
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        [target] = [
            relationship.get("Target", "")
            for relationship in relationships
            if relationship.get("Id") == relationship_id
        ]
        sheet_xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except KeyError, ValueError, ElementTree.ParseError:  # .xlsb has binary parts instead of XML
        return 0
    return len(re.findall(rb'<(?:\w+:)?row [^>]*hidden="(?:1|true)"', sheet_xml)) if b'hidden="' in sheet_xml else 0


class _OdsMetadata:
    """The size, hidden rows and merged ranges of an .ods file, from a streaming scan of its XML.

    An .ods file can repeat a cell or a row any number of times, so its size is checked before it is parsed.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.max_cell_count, self.hidden_row_counts = 0, Counter[str]()
        self._sheet_name, self._row_count, self._column_count, self._row_repeat_count, self._is_row_hidden = (
            "",
            0,
            0,
            1,
            False,
        )
        self._sheet_width = 0
        self.merged_ranges = defaultdict[str, list[CellRange]](list)
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._handle_start_element
        try:
            with archive.open("content.xml") as content:
                parser.ParseFile(content)
        except (expat.ExpatError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"The workbook cannot be opened: {quote_value(error)}. Save it again, or as CSV."
            ) from None

    def _handle_start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._sheet_name, self._row_count, self._sheet_width = attributes.get("table:name", ""), 0, 0
        elif tag == "table:table-row":
            self._row_repeat_count, self._column_count = int(attributes.get("table:number-rows-repeated", 1)), 0
            self._row_count += self._row_repeat_count
            self._is_row_hidden = attributes.get("table:visibility", "visible") != "visible"
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if (row_span := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                row, column = self._row_count - 1, self._column_count
                self.merged_ranges[self._sheet_name].append(((row, column), (row + row_span - 1, column)))
            self._column_count += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:  # the empty cells that pad a sheet do not count toward the limits
                self._sheet_width = max(self._sheet_width, self._column_count)
                self.max_cell_count = max(self.max_cell_count, self._row_count * self._sheet_width)
                limits.check_size(self.max_cell_count, limits.MAX_SHEET_CELLS, "cells in a sheet")
                limits.check_size(self._row_count, limits.MAX_SHEET_ROWS, "rows in a sheet")
                self.hidden_row_counts[self._sheet_name] += self._row_repeat_count if self._is_row_hidden else 0
                self._is_row_hidden = False
