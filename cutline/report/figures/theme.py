"""The `Figure` type, and the colours, traces and axes that give all figures the same style."""

import html
import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cutline.report.figures.axis import Axis
from cutline.utils.arrays import Array, Numeric

PlotlySpec = dict[str, Any]

# Orange and blue encode the true class, here and in the style sheet.
POSITIVE_COLOR, NEGATIVE_COLOR = "#dd6420", "#3585c9"
CORRECT_COLOR, INCORRECT_COLOR = NEGATIVE_COLOR, POSITIVE_COLOR  # for multiclass predictions
TEXT_COLOR = "rgb(49, 51, 63)"  # the style sheet replaces this value with the page's text colour
MUTED_COLOR = "#757b89"
GRID_COLOR = "rgba(138, 143, 156, 0.2)"
LINE_COLORS = (TEXT_COLOR, "#9a62d8", "#119c78", "#c79200", "#d6588f", "#6f8794")
# The SVG stroke-dasharray of each Plotly dash style.
DASH_ARRAYS = {"solid": "none", "dash": "8 5", "dot": "2 4", "dashdot": "8 4 2 4"}
DASH_STYLES = tuple(DASH_ARRAYS)
JOURNAL_COLUMN_WIDTH = 320  # pixels, equal to 85 mm
_CHARACTER_WIDTH, _LINE_HEIGHT = 6.0, 14  # pixels, in an exported figure
DEFAULT_MARGINS = {"l": 52, "r": 20, "t": 10, "b": 42}


@dataclass(frozen=True, eq=False)
class Figure:
    """A titled Plotly figure, as plain dictionaries of traces and layout."""

    title: str
    traces: list[PlotlySpec]
    layout: PlotlySpec
    legend_entries: Sequence[str] = ()  # drawn in an exported figure; a page shows this information beside the figure
    is_square: bool = False

    @property
    def name(self) -> str:
        """The title up to its first colon or comma, which omits any values and qualifiers."""
        return re.split("[:,]", self.title)[0]

    @property
    def margins(self) -> dict[str, int]:
        """The margins in pixels. Like the axis ranges, they are fixed so that a page can position markers itself."""
        return dict(self.layout.get("margin", DEFAULT_MARGINS))

    def _build_layout(self, overrides: PlotlySpec) -> PlotlySpec:
        layout = {
            "paper_bgcolor": "rgba(0, 0, 0, 0)",
            "plot_bgcolor": "rgba(0, 0, 0, 0)",
            "font": {"color": TEXT_COLOR, "size": 12, "family": "Source Sans, Helvetica, Arial, sans-serif"},
            "showlegend": False,
            **self.layout,
            **overrides,
        }
        return layout | {"margin": {**layout.get("margin", DEFAULT_MARGINS), "autoexpand": False}}

    @cached_property
    def plotly_json(self) -> str:
        """The traces and the layout as JSON, for display in a page."""
        return json.dumps(
            {"data": self.traces, "layout": self._build_layout({})}, separators=(",", ":"), allow_nan=False
        )

    def build_export_layout(self, width: int) -> PlotlySpec:
        """Build the layout for exporting the figure as an image that is `width` pixels wide.

        It adds the title, legend and background that the surrounding page otherwise provides.
        """
        title_lines, *wrapped_entries = (
            textwrap.wrap(text, int(width / _CHARACTER_WIDTH)) for text in (self.title, *self.legend_entries)
        )
        legend_lines, margin = (
            [line for entry_lines in wrapped_entries for line in entry_lines],
            self.margins | {"t": 16 + _LINE_HEIGHT * len(title_lines)},
        )
        margin["l"] += 4
        plot_width = width - margin["l"] - margin["r"]
        plot_height = (
            self.layout["height"] - self.margins["t"] - self.margins["b"]
            if "height" in self.layout
            else plot_width * 0.75
        )
        text_blocks = (
            (f"<b>{'<br>'.join(map(escape_text, title_lines))}</b>", 1, "bottom", 10),
            ("<br>".join(map(escape_text, legend_lines)), 0, "top", -margin["b"] - 2),
        )
        alignment = {
            "xref": "paper",
            "yref": "paper",
            "x": 0,
            "xanchor": "left",
            "xshift": 6 - margin["l"],
            "align": "left",
        }
        annotations = [
            {"text": text, "y": y, "yanchor": anchor, "yshift": shift, "showarrow": False, **alignment}
            for text, y, anchor, shift in text_blocks
            if text
        ]
        margin["b"] += _LINE_HEIGHT * len(legend_lines) + 8
        ticks = self.layout["xaxis"].get("tickvals", ())
        tick_stride = 1 + int(len(ticks) * 40 / plot_width)
        thinned_ticks = {name: self.layout["xaxis"][name][::tick_stride] for name in ("tickvals", "ticktext") if ticks}
        return self._build_layout(
            {
                "width": width,
                "height": round((plot_width if self.is_square else plot_height) + margin["t"] + margin["b"]),
                "margin": margin,
                "paper_bgcolor": "white",
                "font": {"color": "black", "size": 10.5, "family": "Helvetica, Arial, sans-serif"},
                "xaxis": self.layout["xaxis"] | thinned_ticks,
                "annotations": [
                    *({"bgcolor": "white"} | annotation for annotation in self.layout.get("annotations", ())),
                    *annotations,
                ],
            }
        )

    @cached_property
    def export_layout_json(self) -> str:
        """The export layout at the width of a journal column, as JSON."""
        return json.dumps(self.build_export_layout(JOURNAL_COLUMN_WIDTH), separators=(",", ":"), allow_nan=False)


def escape_text(text: str) -> str:
    """Escape `text` for Plotly, which interprets HTML tags in any text, and TeX between dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def to_plot_values(values: Numeric) -> list[float | None]:
    """Round `values` to five significant digits, which is finer than a pixel.

    NaN and infinity become None, which Plotly draws as a gap.
    """
    return [float(f"{value:.5g}") if abs(value) < np.inf else None for value in np.atleast_1d(values).tolist()]


def build_line_trace(
    x: Numeric, y: Numeric, color: str = TEXT_COLOR, dash: str = "solid", width: float = 2, **properties: Any
) -> PlotlySpec:
    """Build a line trace through `x` and `y`, styled by `color`, `dash`, `width` and further Plotly `properties`."""
    style = {"color": color, "dash": dash, "width": width}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": to_plot_values(x),
        "y": to_plot_values(y),
        "line": style,
        **properties,
    }


def build_reference_trace(x: Numeric, y: Numeric) -> PlotlySpec:
    """Build a muted, dotted reference line through `x` and `y`."""
    return build_line_trace(x, y, MUTED_COLOR, "dot", 1.2, showlegend=False)


def build_annotation(x: float, y: float, text: str, color: str = MUTED_COLOR, **properties: Any) -> PlotlySpec:
    """Build an annotation with `text` in `color` at (`x`, `y`), with further Plotly `properties`."""
    return {"x": x, "y": y, "text": escape_text(text), "showarrow": False, "font": {"color": color}, **properties}


def build_marker_traces(
    x: Numeric, y: Numeric, letters: Sequence[str], text_position: str = "top center"
) -> list[PlotlySpec]:
    """Build the traces for markers at `x` and `y`, labelled with `letters` at `text_position`.

    Points whose labels would overlap share one label.
    """
    label_groups: list[tuple[float, float, list[str]]] = []
    points = [
        (px, py, text)
        for px, py, text in zip(to_plot_values(x), to_plot_values(y), letters, strict=True)
        if px is not None and py is not None
    ]
    height = max([1.0, *(abs(py) for _, py, _ in points)])
    for px, py, text in points:
        nearby_group = next(
            (group for group in label_groups if abs(group[0] - px) < 0.05 and abs(group[1] - py) < 0.05 * height), None
        )
        if nearby_group:
            nearby_group[2].append(text)
        else:
            label_groups.append((px, py, [text]))
    common_properties = {"type": "scatter", "cliponaxis": False, "showlegend": False}
    return [
        {
            **common_properties,
            "mode": "markers",
            "x": [point[0] for point in points],
            "y": [point[1] for point in points],
            "marker": {"color": TEXT_COLOR, "size": 8},
        },
        {
            **common_properties,
            "mode": "markers+text",
            "x": [group[0] for group in label_groups],
            "y": [group[1] for group in label_groups],
            "text": [f"<b> {escape_text(' '.join(group[2]))} </b>" for group in label_groups],
            "textposition": text_position,
            "marker": {"size": 10, "opacity": 0},  # an invisible marker offsets the letters from the curve
        },
    ]


def build_axis_layout(title: str, **properties: Any) -> PlotlySpec:
    """Build the layout of an axis with `title` and further Plotly `properties`."""
    return {
        "title": {"text": escape_text(title), "standoff": 6},
        "gridcolor": GRID_COLOR,
        "zeroline": False,
        **properties,
    }


def build_percent_axis(title: str) -> PlotlySpec:
    """Build the layout of an axis with `title` that runs from 0% to 100%."""
    return build_axis_layout(title, range=[0, 1], tickformat=".0%", dtick=0.25)


def build_score_axis(axis: Axis, title: str) -> PlotlySpec:
    """Build the layout of the score `axis`, with its unit and scale appended to `title`."""
    ticks, title_note = sorted(axis.ticks.items()), ", ".join(filter(None, [axis.sweep.scale.unit, axis.scale_note]))
    return build_axis_layout(
        f"{title} ({title_note})" if title_note else title,
        range=[0, 1],
        tickvals=[position for position, _ in ticks],
        ticktext=[escape_text(text) for _, text in ticks],
        tickangle=0,
        showgrid=False,
        ticks="outside",
        tickcolor=MUTED_COLOR,
    )


def with_legend(layout: PlotlySpec) -> PlotlySpec:
    """Return a copy of `layout` with a legend in the bottom right corner."""
    legend = {"x": 1, "y": 0.02, "xanchor": "right", "yanchor": "bottom", "bgcolor": "rgba(0, 0, 0, 0)"}
    return {**layout, "showlegend": True, "legend": legend}


def format_short_label(name: str) -> str:
    """Truncate `name` to 24 characters, and escape it for Plotly."""
    return escape_text(name if len(name) <= 24 else name[:23] + "…")


def build_error_bars(value: Array, low: Array, high: Array, color: str) -> PlotlySpec:
    """Build error bars in `color` that extend from each `value` to `low` and `high`."""
    lengths = {"array": to_plot_values(high - value), "arrayminus": to_plot_values(value - low)}
    return {"type": "data", "symmetric": False, "color": color, "thickness": 1.5, "width": 0, **lengths}


def build_forest_plot(title: str, names: Sequence[str], estimates: Array, color: str, x_axis: PlotlySpec) -> Figure:
    """Build a figure with `title` that shows a point estimate and its interval for each of `names`.

    `estimates` has the columns value, low and high. They are drawn in `color` along `x_axis`.
    """
    value, low, high = estimates.T
    trace = {"type": "scatter", "mode": "markers", "x": to_plot_values(value), "y": list(range(len(names)))}
    style = {
        "marker": {"color": color, "size": 9},
        "error_x": build_error_bars(value, low, high, color),
        "cliponaxis": False,
    }
    y_axis = build_axis_layout(
        "",
        range=[len(names) - 0.5, -0.5],
        tickvals=trace["y"],
        ticktext=list(map(format_short_label, names)),
        ticklabelstandoff=8,
    )
    left_margin = 28 + 6 * min(24, max(map(len, names)))
    layout = {
        "xaxis": x_axis,
        "yaxis": y_axis,
        "margin": {**DEFAULT_MARGINS, "l": left_margin, "r": 20},
        "height": 70 + max(90, 22 * len(names)),
    }
    return Figure(title, [trace | style], layout)


def build_trend_figure(title: str, periods: Sequence[str], estimates: Array, color: str, x_title: str) -> Figure:
    """Build a line chart with `title` of a proportion over `periods`, with error bars.

    `estimates` has the columns value, low and high. They are drawn in `color`, and `x_title` labels the x axis.
    """
    value, low, high = estimates.T
    positions, tick_stride = list(range(len(periods))), 1 + len(periods) // 6
    style = {"mode": "lines+markers", "error_y": build_error_bars(value, low, high, color), "cliponaxis": False}
    x_axis = build_axis_layout(
        x_title,
        tickvals=positions[::tick_stride],
        ticktext=list(periods[::tick_stride]),
        showgrid=False,
        zeroline=False,
    )
    y_axis = build_axis_layout("", tickformat=".1~%", rangemode="tozero")
    return Figure(title, [build_line_trace(positions, value, color) | style], {"xaxis": x_axis, "yaxis": y_axis})
