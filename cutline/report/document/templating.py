"""The autoescaping Jinja environment shared by the app, the HTML report and notebooks."""

from functools import cache
from pathlib import Path

import jinja2
import numpy as np

from cutline.metrics.classification.confusion_counts import CELLS, GREY_CELLS, Counts
from cutline.report.document import messages
from cutline.report.document.text_tables import format_for_manuscript
from cutline.report.figures.svg import SvgFigure
from cutline.utils.number_format import format_count

TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "templates"
ICON_ROWS, ICON_COLUMNS = 5, 40


def compute_icon_rectangles(counts: Counts) -> list[tuple[str, int, int, int, int]]:
    """Return the rectangles (cell, x, y, width, height) that draw `counts` as an array of 200 icons.

    The array is filled column by column. Every nonempty confusion matrix cell gets at least one icon.
    """
    cell_counts = counts.score_only_cells
    fractions = np.array(list(cell_counts.values())) / counts.total
    icon_counts = np.maximum((fractions * ICON_ROWS * ICON_COLUMNS).round(), fractions > 0).astype(int)
    icon_counts[icon_counts.argmax()] += ICON_ROWS * ICON_COLUMNS - icon_counts.sum()
    rectangles, start = [], 0
    for cell, remaining_count in zip(cell_counts, icon_counts.tolist(), strict=True):
        while remaining_count:
            x, y = divmod(start, ICON_ROWS)
            width, height = (
                (remaining_count // ICON_ROWS, ICON_ROWS)
                if not y and remaining_count >= ICON_ROWS
                else (1, min(remaining_count, ICON_ROWS - y))
            )
            rectangles.append((cell, x, y, width, height))
            start, remaining_count = start + width * height, remaining_count - width * height
    return rectangles


@cache
def get_template_environment(*extra_directories: Path) -> jinja2.Environment:
    """Return the cached Jinja environment, which loads the report's templates and those in `extra_directories`."""
    jinja_environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([TEMPLATE_DIRECTORY, *extra_directories]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja_environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    jinja_environment.globals.update(
        CELLS=(*CELLS, *GREY_CELLS),
        build_cell_labels=messages.build_cell_labels,
        compute_icon_rectangles=compute_icon_rectangles,
        format_count=format_count,
        format_for_manuscript=format_for_manuscript,
        format_metric_label=messages.format_metric_label,
        SvgFigure=SvgFigure,
    )
    return jinja_environment
