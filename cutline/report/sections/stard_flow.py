"""The STARD participant flow diagram: the cases read, excluded, analysed and predicted, by true class."""

import textwrap
from functools import partial

from cutline.io.datasets.dataset import Dataset
from cutline.metrics.strategies.base import Cut
from cutline.report.document.elements import FlowBox, ReportTable, Row, Section
from cutline.report.figures import theme
from cutline.report.figures.theme import TEXT_COLOR, Figure, PlotlySpec
from cutline.report.tasks import get_dataset_presenter

_LINE_HEIGHT, _VERTICAL_GAP = 16, 26  # pixels


def _build_boxes(cases: Dataset, cut: Cut) -> tuple[FlowBox, FlowBox, FlowBox, list[FlowBox]]:
    """Return the boxes for the cases read, excluded and analysed, and a list with one box per test result."""
    row_summary = cases.row_summary
    reasons = [
        (
            f"{exclusion.class_name}, with {exclusion.reason}" if exclusion.class_name else exclusion.reason,
            exclusion.case_count,
        )
        for exclusion in row_summary.exclusions
    ]
    return (
        FlowBox(f"{row_summary.unit.title()}s read", row_summary.used_count + row_summary.excluded_count, []),
        FlowBox("Left out", row_summary.excluded_count, reasons),
        FlowBox("Analysed", row_summary.used_count, []),
        get_dataset_presenter(cases).build_result_boxes(cut),
    )


def _format_box_lines(box: FlowBox, line_length: int) -> list[str]:
    breakdown_lines = (
        line for name, count in box.breakdown for line in textwrap.wrap(f"{name}: {count:,}", line_length)
    )
    return [f"<b>{box.title}</b>", f"n = {box.case_count:,}", *map(theme.escape_text, breakdown_lines)]


def _build_flow_figures(cases: Dataset, cut: Cut) -> list[Figure]:
    """Return a list that holds the flow diagram. Its y coordinates are pixels from the top."""
    read_box, excluded_box, analyzed_box, result_boxes = _build_boxes(cases, cut)
    annotations: list[PlotlySpec] = []

    def add_box(box: FlowBox, x: float, top: float, line_length: int, anchor: str = "center") -> float:
        lines = _format_box_lines(box, line_length)
        style = {"bordercolor": TEXT_COLOR, "borderpad": 3, "height": _LINE_HEIGHT * len(lines), "showarrow": False}
        annotations.append({"text": "<br>".join(lines), "x": x, "y": top, "xanchor": anchor, "yanchor": "top", **style})
        return top + _LINE_HEIGHT * len(lines) + 8

    read_bottom = add_box(read_box, 0.3, 1, 30)
    excluded_bottom = add_box(excluded_box, 0.5, read_bottom + 4, 24, "left")
    analyzed_bottom = add_box(analyzed_box, 0.3, excluded_bottom + 4, 30)
    fork_y, x_positions = (
        analyzed_bottom + _VERTICAL_GAP / 2,
        [(index + 0.5) / len(result_boxes) for index in range(len(result_boxes))],
    )
    bottom = max(
        add_box(box, x, fork_y + _VERTICAL_GAP / 2, 48 // len(result_boxes))
        for box, x in zip(result_boxes, x_positions, strict=True)
    )
    connectors = [
        ([0.3, 0.3], [read_bottom, excluded_bottom + 4]),
        ([0.3, 0.5], [read_bottom + 24] * 2),
        *(([0.3, 0.3, x, x], [analyzed_bottom, fork_y, fork_y, fork_y + _VERTICAL_GAP / 2]) for x in x_positions),
    ]
    layout = {
        "xaxis": {"range": [0, 1], "visible": False},
        "yaxis": {"range": [bottom + 2, 0], "visible": False},
        "margin": dict.fromkeys("lrtb", 4),
        "height": bottom + 10,
        "annotations": annotations,
    }
    return [
        Figure(
            "Flow of participants",
            [theme.build_line_trace(x, y, width=1) for x, y in connectors],
            layout,
            get_dataset_presenter(cases).build_flow_legend(cut),
        )
    ]


def build_flow_section(cases: Dataset, cut: Cut) -> Section:
    """Build the section with the participant flow of `cases` at `cut`, as a diagram and as a table."""
    *step_boxes, result_boxes = _build_boxes(cases, cut)
    rows = [
        row
        for box in (*step_boxes, *result_boxes)
        for row in (
            Row([box.title, f"{box.case_count:,}"]),
            *(Row([f"of them {name}", f"{count:,}"], is_muted=True) for name, count in box.breakdown),
        )
    ]
    return Section(
        "Participants",
        collapsed_tables=[ReportTable(["Step", "n"], rows, "The flow as a table")],
        figures=partial(_build_flow_figures, cases, cut),
    )
