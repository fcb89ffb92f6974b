"""Convert report tables to plain rows of text, for a manuscript or a spreadsheet."""

import re
from collections.abc import Sequence

from cutline.report.document import messages
from cutline.report.document.elements import Cell, ReportTable
from cutline.utils.number_format import format_count


def flatten_table(report_table: ReportTable, class_names: messages.ClassNames) -> list[list[Cell]]:
    """Return the header and rows of `report_table` as lists of cells, without graphics.

    Icon arrays are dropped, and confusion matrices become rows labelled with `class_names`.
    """
    text_column_indices = [
        index for index, heading in enumerate(report_table.header) if isinstance(heading, str) or not heading.icons
    ]
    rows = [
        [row.cells[index] if index < len(row.cells) else "" for index in text_column_indices]
        for row in report_table.rows
    ]
    cell_labels = (
        messages.build_cell_labels(class_names, any(matrix.grey for matrix in report_table.matrices))
        if report_table.matrices
        else {}
    )
    count_rows = [
        [label, *(format_count(matrix.score_only_cells.get(cell_key, 0)) for matrix in report_table.matrices)]
        for cell_key, label in cell_labels.items()
    ]
    all_rows: list[Sequence[Cell | str]] = [
        [report_table.header[index] for index in text_column_indices],
        *count_rows,
        *rows,
    ]
    return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in all_rows]


def _format_value_cell(cell: Cell, is_percent: bool) -> str:
    """Format the value of `cell` with its interval in parentheses, dropping percent signs if `is_percent`."""
    value, *bounds = (re.sub("^-(?=[0-9∞$£€¥])", "−", text) for text in (cell.text, *(cell.interval_bounds or ())))
    if is_percent:
        value, *bounds = (text.removesuffix("%") for text in (value, *bounds))
    if cell.is_detail_required and cell.detail:
        return f"{value}; {cell.detail}"
    return f"{value} ({(' to ' if bounds[0].startswith('−') else '–').join(bounds)})" if bounds else value


def _format_heading(cell: Cell) -> str:
    return f"{cell.text}: {cell.detail}" if cell.is_detail_required and cell.detail else cell.text


def _are_percentages(cells: Sequence[Cell]) -> bool:
    value_texts = [cell.text for cell in cells if cell.text not in ("", "undefined", "impossible")]
    return bool(value_texts) and all(re.fullmatch(r"[<>]?[0-9.]+%", text) for text in value_texts)


def format_for_manuscript(
    report_table: ReportTable, class_names: messages.ClassNames, notes: Sequence[str]
) -> list[list[str]]:
    """Format `report_table` as rows of strings in journal style, labelling matrices with `class_names`.

    A percent sign moves to the column or row heading, and the n/N of a proportion gets its own column. The caption and
    `notes` are appended as the last rows, because they define the numbers.
    """
    header, *rows = flatten_table(report_table, class_names)
    is_percent_column = [index > 0 and _are_percentages([row[index] for row in rows]) for index in range(len(header))]
    has_fractions = [any(row[index].fraction for row in rows) for index in range(len(header))]
    table: list[list[str]] = [[]]
    for index, cell in enumerate(header):
        title = _format_heading(cell)
        title += ", %" if is_percent_column[index] else ""
        title += " (95% CI)" if any(row[index].interval_bounds for row in rows) else ""
        table[0] += [title, "n/N"] if has_fractions[index] else [title]
    for row_heading, *cells in rows:
        is_percent_row = _are_percentages(cells) and not all(is_percent_column[1:])
        table.append([_format_heading(row_heading) + (", %" if is_percent_row else "")])
        for index, cell in enumerate(cells, 1):
            table[-1] += [
                _format_value_cell(cell, is_percent_row or is_percent_column[index]),
                *([cell.fraction] if has_fractions[index] else []),
            ]
    table += [[text] for text in (report_table.caption, *notes) if text]
    return [list(map(_escape_formula, row)) for row in table]


def _escape_formula(text: str) -> str:
    """Collapse the whitespace in `text`, and prefix an apostrophe if a spreadsheet could run it as a formula."""
    text = " ".join(text.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text
