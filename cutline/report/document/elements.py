"""The document elements of every output format. They hold plain text, which each renderer escapes itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import METRICS, PRECISION, RECALL, SPECIFICITY, Metric
from cutline.metrics.classification.settings import Setting
from cutline.metrics.decision.confidence_intervals import Estimate
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.metrics.strategies.presets import describe_objective
from cutline.report.figures.theme import Figure
from cutline.utils.number_format import UNDEFINED, format_count

RESTATED_MARKER = "*"  # suffix for a value that is restated for another prevalence
CORE_METRICS = (RECALL, SPECIFICITY, PRECISION)
# Evaluated on the counts of each zone of a grey-zone rule.
ZONE_METRICS = {"share": METRICS["flagged_share"], "risk": PRECISION, "lr": METRICS["lr_pos"]}
ZONE_NAMES = {"out": "Ruled out", "grey": "Grey", "in": "Ruled in"}


@dataclass(frozen=True)
class Cell:
    """A table cell: its text, and optional annotations."""

    text: str
    detail: str = ""  # secondary text in a smaller font, beside or under `text`
    help: str = ""  # tooltip
    is_best: bool = False
    badge: str = ""
    icons: Counts | None = None  # counts to draw as an icon array, in formats that support graphics
    is_detail_required: bool = False  # whether a copy of the table must include `detail`
    interval_bounds: tuple[str, str] | None = None  # formatted bounds of the confidence interval
    fraction: str = ""  # "n/N", if the value is a proportion


@dataclass(frozen=True)
class Row:
    """A table row, with the notes shown under it."""

    cells: Sequence[Cell | str]
    notes: Sequence[str] = ()
    key: str = ""  # identifier by which a page attaches buttons to the row
    is_muted: bool = False


@dataclass(frozen=True)
class ReportTable:
    """A table in a report section."""

    header: Sequence[Cell | str]
    rows: Sequence[Row]
    caption: str = ""
    matrices: Sequence[Counts] = ()  # a confusion matrix under each heading except the first
    column_keys: Sequence[str] = ()  # identifiers by which a page attaches buttons to each column except the first


@dataclass(frozen=True)
class HeatMapView:
    """A table of counts that HTML draws as a heat map."""

    table: ReportTable  # for text output and the clipboard
    layout: object  # with `build_texts()`, the arguments of the template macro `render_heat_map`
    build_texts: Callable[[], dict[str, str]]


@dataclass(frozen=True)
class Section:
    """A titled part of a report, with its tables, figures and notes."""

    title: str
    lead: str = ""  # the conclusion, in one sentence
    tables: Sequence[ReportTable] = ()
    notes: Sequence[str] = ()
    figures: Callable[[], Sequence[Figure]] = field(default=tuple)  # built lazily, as text output has no figures
    collapsed_tables: Sequence[ReportTable] = ()  # shown on request, under the caption of the first one
    heat_map: HeatMapView | None = None


def format_metric_name(metric: Metric, setting: Setting) -> str:
    """Return the name of `metric`, with an asterisk if `setting` restates it for another prevalence."""
    return metric.name + (RESTATED_MARKER if metric.is_prevalence_adjusted(setting) else "")


def format_interval(estimate: Estimate, format_value: Callable[[float], str]) -> str:
    """Format the interval of `estimate` as "low to high" using `format_value`; "" if a bound is undefined."""
    low, high = format_value(estimate.low), format_value(estimate.high)
    return "" if UNDEFINED in (low, high) else f"{low} to {high}"


def build_estimate_cell(estimate: Estimate, format_value: Callable[[float], str]) -> Cell:
    """Build a cell with the value and confidence interval of `estimate`, formatted by `format_value`."""
    detail = format_interval(estimate, format_value)
    return Cell(
        format_value(estimate.value),
        detail,
        interval_bounds=(format_value(estimate.low), format_value(estimate.high)) if detail else None,
    )


def build_metric_cell(cut: Cut, metric: Metric, include_interval: bool = True, is_best: bool = False) -> Cell:
    """Build the cell for `metric` at `cut`, highlighted if `is_best`.

    `include_interval` adds the confidence interval. An undefined value has the reason as its detail.
    """

    def format_value(value: float) -> str:
        return metric.format_value(value, cut.setting)

    text = format_value(cut.value(metric.key))
    if text == UNDEFINED:
        return Cell(text, metric.resolve_variant(cut.setting).undefined_when)
    cell = build_estimate_cell(cut.estimate(metric.key), format_value) if include_interval else Cell(text)
    get_proportion_terms = metric.resolve_variant(cut.setting).fraction_terms
    has_raw_counts = (
        get_proportion_terms
        and not (cut.unweighted_counts or metric.is_prevalence_adjusted(cut.setting))
        and isinstance(cut.cells.total, int)
    )
    return replace(
        cell,
        is_best=is_best,
        fraction="/".join(map(str, get_proportion_terms(cut.cells))) if get_proportion_terms and has_raw_counts else "",
    )


def format_estimate(estimate: Estimate, format_value: Callable[[float], str]) -> str:
    """Format `estimate` as "value (95% CI low to high)" using `format_value`, omitting an undefined interval."""
    interval_text = format_interval(estimate, format_value)
    return format_value(estimate.value) + (f" (95% CI {interval_text})" if interval_text else "")


def build_count_cells(cut: Cut, *cell_keys: str) -> list[Cell]:
    """Build a table cell for each of the confusion counts `cell_keys` (such as "tp") of `cut`.

    The counts exclude grey-zone cases. A cell's detail gives the unweighted count, if the data is weighted, and the
    number of grey-zone cases of its class.
    """

    def format_detail(cell_key: str) -> str:
        unweighted_text = (
            f"weighted; {cut.unweighted_counts.score_only_cells[cell_key]:,} seen" if cut.unweighted_counts else ""
        )
        return "\n".join(filter(None, [unweighted_text, format_grey_count(cut.cells, cell_key)]))

    return [
        Cell(
            format_count(cut.cells.score_only_cells[cell_key]),
            format_detail(cell_key),
            is_detail_required=bool(format_grey_count(cut.cells, cell_key)),
        )
        for cell_key in cell_keys
    ]


def format_grey_count(counts: Counts, cell_key: str) -> str:
    """Return "and N grey" for the grey-zone cases that `counts` includes in `cell_key`, or "" if there are none."""
    grey_count = getattr(counts, cell_key) - counts.score_only_cells[cell_key]
    return f"and {format_count(grey_count)} grey" if grey_count else ""


@dataclass(frozen=True)
class FlowBox:
    """A box of the flow diagram: a count of cases, and its breakdown as (name, count) pairs."""

    title: str
    case_count: int
    breakdown: list[tuple[str, int]]


def build_strategy_cell(letter: str, outcome: StrategyOutcome) -> Cell:
    """Build the cell that names `outcome` and its objective, with `letter` as the badge."""
    objective_text = describe_objective(outcome.strategy.objective) if outcome.strategy else ""
    return Cell(outcome.name, "" if objective_text == outcome.name else objective_text, badge=letter)
