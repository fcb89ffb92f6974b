"""Convert a figure's bars and lines to SVG paths for the interactive panel.

The panel then does not need plotly.js, which makes it about a hundredth of the size.
"""

import html
import itertools
from dataclasses import dataclass

import numpy as np

from cutline.report.figures.theme import DASH_ARRAYS, TEXT_COLOR, Figure, PlotlySpec

VIEW_BOX_SIZE = 1000  # width and height of the SVG view box, which is stretched over the plotting area


@dataclass(frozen=True)
class SvgPath:
    """The geometry and style of an SVG path element."""

    commands: str
    color: str
    width: float = 0  # stroke width of a line; 0 for bars, which are filled
    dash_array: str = "none"


@dataclass(frozen=True)
class TextAnnotation:
    """A text label positioned over the plotting area."""

    text: str
    x: float  # x and y are fractions of the plotting area, from its left and bottom edges
    y: float
    color: str = ""
    anchor: str = "center"
    y_offset: int = 0  # pixels upwards


@dataclass(frozen=True)
class SvgFigure:
    """A view of a `Figure` as SVG paths, axis ticks and text annotations."""

    figure: Figure

    def _to_axis_fraction(self, axis_name: str, value: float) -> float:
        low, high = self.figure.layout[f"{axis_name}axis"]["range"]
        return round(float((value - low) / (high - low)), 4)

    def _format_point(self, x: float, y: float) -> str:
        return (
            f"{VIEW_BOX_SIZE * self._to_axis_fraction('x', x):.4g} "
            f"{VIEW_BOX_SIZE * (1 - self._to_axis_fraction('y', y)):.4g}"
        )

    @property
    def zero_position(self) -> float:
        """The position of y = 0, as a fraction of the plotting area's height."""
        return self._to_axis_fraction("y", 0)

    def get_axis_title(self, axis_name: str) -> str:
        """Return the unescaped title of the axis `axis_name` ("x" or "y")."""
        return html.unescape(self.figure.layout[f"{axis_name}axis"].get("title", {}).get("text", ""))

    def get_axis_ticks(self, axis_name: str) -> list[tuple[float, str]]:
        """Return the (position, label) pairs of the axis `axis_name` ("x" or "y")."""
        axis_layout = self.figure.layout[f"{axis_name}axis"]
        if "tickvals" in axis_layout:
            return list(zip(axis_layout["tickvals"], map(html.unescape, axis_layout["ticktext"]), strict=True))
        return (
            [(fraction, f"{fraction:.0%}") for fraction in np.linspace(0, 1, 5).tolist()]
            if "dtick" in axis_layout
            else []
        )

    @property
    def paths(self) -> list[SvgPath]:
        """A path for each nonempty bar or line trace."""
        return [
            self._build_bar_path(trace) if trace["type"] == "bar" else self._build_line_path(trace)
            for trace in self.figure.traces
            if trace["x"] and trace.get("mode", "lines") == "lines"
        ]

    def _build_bar_path(self, trace: PlotlySpec) -> SvgPath:
        commands = (
            f"M{self._format_point(x - width / 2, 0)}L{self._format_point(x - width / 2, y)} "
            f"{self._format_point(x + width / 2, y)} "
            f"{self._format_point(x + width / 2, 0)}"
            for x, y, width in zip(trace["x"], trace["y"], trace["width"], strict=True)
            if y
        )
        return SvgPath("".join(commands), trace["marker"]["color"])

    def _build_line_path(self, trace: PlotlySpec) -> SvgPath:
        x, y = (np.array(trace[axis_name], float) for axis_name in "xy")
        (left, right), (bottom, top) = (self.figure.layout[f"{axis_name}axis"]["range"] for axis_name in "xy")
        points = np.column_stack(((x - left) / (right - left), (top - y) / (top - bottom))) * VIEW_BOX_SIZE
        point_texts = (f"{px:.0f} {py:.0f}" if px + py < np.inf else "" for px, py in points.tolist())
        segments = (segment for is_drawn, segment in itertools.groupby(point_texts, bool) if is_drawn)
        commands = "".join("M" + " ".join(point for point, _ in itertools.groupby(segment)) for segment in segments)
        style = trace["line"]
        return SvgPath(commands, _to_svg_color(style["color"]), style["width"], DASH_ARRAYS[style["dash"]])

    @property
    def annotations(self) -> list[TextAnnotation]:
        """The figure's text annotations, positioned in fractions of the plotting area."""
        return [
            TextAnnotation(
                html.unescape(annotation["text"]),
                self._to_axis_fraction("x", annotation["x"]),
                self._to_axis_fraction("y", annotation["y"]),
                _to_svg_color(annotation["font"]["color"]),
                annotation.get("xanchor", "center"),
                annotation.get("yshift", 9 if annotation.get("yanchor") == "bottom" else 0),
            )
            for annotation in self.figure.layout.get("annotations", ())
        ]


def _to_svg_color(color: str) -> str:
    return "currentColor" if color == TEXT_COLOR else color
