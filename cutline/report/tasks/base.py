"""The base class of task presenters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from cutline.exceptions import InputError
from cutline.io.datasets.dataset import Dataset
from cutline.metrics.classification.confusion_counts import Counts
from cutline.metrics.classification.registry import Metric, list_available_metrics
from cutline.metrics.classification.settings import Setting
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.rules import DecisionRule
from cutline.metrics.inference.delong import AucEstimate
from cutline.metrics.strategies.base import Cut, StrategyOutcome
from cutline.metrics.strategies.presets import describe_objective
from cutline.report.document import messages
from cutline.report.document.elements import Cell, FlowBox, Section
from cutline.report.document.json_records import JsonObject
from cutline.report.figures import thresholds as figures
from cutline.report.figures.axis import Axis, get_axis
from cutline.report.figures.theme import Figure
from cutline.report.figures.thresholds import MarkedCuts
from cutline.report.rules import get_rule_presenter
from cutline.study.context import StudyContext
from cutline.utils.arrays import Array

type CurveBuilder = Callable[[Axis, str, MarkedCuts, Setting, AucEstimate], list[Figure]]


def _describe_chart_points(cut: Cut) -> str:
    return get_rule_presenter(cut.rule).describe_chart_points(cut)


def _build_charts(
    build_curves: CurveBuilder,
    cases: Dataset,
    axis: Axis,
    setting: Setting,
    lettered_cuts: tuple[tuple[str, Cut], ...],
    auc: AucEstimate,
) -> list[Figure]:
    marked_cuts = dict(lettered_cuts)
    chart_figures = [
        figures.build_distribution_figure(axis, cases.score_name, cases.class_names, marked_cuts),
        *build_curves(axis, cases.score_name, marked_cuts, setting, auc),
    ]
    legend_entries = [
        f"{letter}: {cases.score_name} {cut.rule}{_describe_chart_points(cut)}".replace(">=", "≥").replace("<=", "≤")
        for letter, cut in lettered_cuts
    ]
    return [replace(figure, legend_entries=legend_entries) for figure in chart_figures]


@dataclass(frozen=True)
class TaskPresenter(ABC):
    """Everything in a report on `cases` that depends on their task.

    The defaults suit a table with a score; `PredictedLabelPresenter` overrides them for data without one. A `study`
    argument is a study of `cases`.
    """

    cases: Dataset

    main_metric_keys: ClassVar[tuple[str, ...]]  # the metrics that are shown without being requested
    bootstrap_metrics: ClassVar[tuple[Metric, Metric]]  # the pair that summarizes a bootstrap
    holdout_metrics: ClassVar[Sequence[Metric]]
    count_headings: ClassVar[tuple[str, ...]]  # the holdout table's count columns
    rule_heading: ClassVar[str] = "Locked threshold"  # the holdout table's first column
    pinned_title: ClassVar[str] = "Pinned thresholds"
    reports_presets: ClassVar[bool] = False  # whether JSON output lists the preset strategies without a request

    # Phrases of the Methods and Results paragraphs.
    auc_name: ClassVar[str]
    tie_breaker: ClassVar[str]
    resampling_scheme: ClassVar[str]
    deferred_case_name: ClassVar[str]  # a case that the rule leaves open; "" if there can be none
    interval_sentences: ClassVar[tuple[str, ...]] = ()

    panel_template: ClassVar[str]
    mark_spacing_factor: ClassVar[float] = 1  # larger for a shorter slider, of which a label covers more

    # The data

    @abstractmethod
    def describe_subject(self) -> str:
        """Return a phrase that names the score and the label, for use in a title."""

    def format_title(self) -> str:
        """Return the first line of a study's summary."""
        return f"Study of {self.describe_subject()}, in {self.cases.name}"

    @abstractmethod
    def describe_columns(self) -> str:
        """Describe which columns hold the score or prediction, and the true label."""

    @abstractmethod
    def build_class_headings(self) -> list[Cell]:
        """Build a row heading for each class."""

    @abstractmethod
    def describe_auc(self, study: StudyContext) -> str:
        """Describe how well the score of `study` separates the classes, or return "" if that is undefined."""

    @abstractmethod
    def build_direction_warning(self) -> str:
        """Return a warning if the scores or predictions perform below chance, otherwise ""."""

    # A cut

    @abstractmethod
    def describe_rule(self, cut: Cut) -> str:
        """Return the rule of `cut` in the data's column and class names, such as "sick when score >= 5"."""

    @abstractmethod
    def format_headline(self, cut: Cut) -> str:
        """Summarize the result of `cut` in one line."""

    def describe_strategy(self, cut: Cut) -> str:
        """Return the sentence that names `cut` and its objective, or "" if there was nothing to select."""
        if cut.strategy and cut.strategy.name:
            return f"{cut.name}: {describe_objective(cut.strategy.objective)}."
        return f"{cut.name}."

    def build_deferral_notes(self, cut: Cut) -> list[str]:
        """Return notes on how the metrics and the cost of `cut` count its grey-zone or undecided cases."""
        return get_rule_presenter(cut.rule).build_deferral_notes(cut)

    def build_cut_notes(self, outcome: StrategyOutcome) -> list[str]:
        """Return the notes shown with `outcome`, or the reason why it is infeasible."""
        if not isinstance(outcome, Cut):
            return [outcome.reason]
        notes = [
            *self.build_deferral_notes(outcome),
            *get_rule_presenter(outcome.rule).build_comparison_notes(outcome),
            *outcome.notes,
            *map(messages.describe_forecast, outcome.forecasts),
        ]
        if outcome.tied_thresholds:
            notes.append(f"Equally good: {', '.join(map(outcome.rule.format_threshold, outcome.tied_thresholds))}.")
        if warning := self.cases.row_summary.format_censoring_warning(*outcome.rule.thresholds.values()):
            notes.append(warning)
        return notes

    # Sections

    @abstractmethod
    def build_result_boxes(self, cut: Cut) -> list[FlowBox]:
        """Build the flow diagram's box for each result that `cut` can give."""

    def build_flow_legend(self, cut: Cut) -> list[str]:
        """Return the flow diagram's legend entries for `cut`."""
        return []

    def build_cut_sections(self, study: StudyContext, cut: Cut) -> list[Section]:
        """Build the task's own sections on the chosen `cut` of `study`, which follow the flow diagram."""
        return []

    def build_strategy_sections(self, study: StudyContext) -> list[Section]:
        """Build the report's sections that compare the outcomes of `study`."""
        return [*self.build_comparison_sections(study), self.build_charts_section(study, study.reported_cuts)]

    def build_comparison_sections(self, study: StudyContext) -> list[Section]:
        """Build the sections whose tables compare the reported outcomes of `study`."""
        outcomes = study.reported_outcomes
        sections = (self.build_comparison_section(study, outcomes), self.build_cheapest_section(study, outcomes))
        return [section for section in sections if section]

    @abstractmethod
    def build_comparison_section(self, study: StudyContext, outcomes: Mapping[str, StrategyOutcome]) -> Section:
        """Build the section that compares `outcomes`, keyed by letter, with the baselines of `study`."""

    def build_cheapest_section(self, study: StudyContext, outcomes: Mapping[str, StrategyOutcome]) -> Section | None:
        """Build the section on the cheapest of `outcomes` by cost ratio, or return None if `study` has no ratio."""
        return None

    def build_charts_section(self, study: StudyContext, marked_cuts: MarkedCuts) -> Section:
        """Build the section with the charts of `study`, showing `marked_cuts` by their letters."""

        def get_figures() -> list[Figure]:
            arguments = (self.cases, get_axis(study), study.setting, tuple(marked_cuts.items()), study.auc)
            return study.cache(_build_charts, self.build_curves, *arguments, max_entries=2)

        legend = "; ".join(f"{letter}: {cut.name}{_describe_chart_points(cut)}" for letter, cut in marked_cuts.items())
        return Section("Charts", notes=[legend] if legend else [], figures=get_figures)

    @staticmethod
    @abstractmethod
    def build_curves(
        axis: Axis, score_name: str, marked_cuts: MarkedCuts, setting: Setting, auc: AucEstimate
    ) -> list[Figure]:
        """Build the curves of `score_name` along `axis` under `setting`, showing `marked_cuts` and `auc`."""

    @abstractmethod
    def compute_baselines(self) -> dict[str, Counts]:
        """Return the counts of each baseline classifier, keyed by its name in the JSON report."""

    @abstractmethod
    def find_best_baseline(self, setting: Setting) -> tuple[str, float]:
        """Return the class that is the most accurate constant prediction under `setting`, and that accuracy."""

    @abstractmethod
    def build_baseline_section(self, study: StudyContext) -> Section:
        """Build the section with the metrics of the baseline classifiers for `study`."""

    def list_main_metric_keys(self, setting: Setting) -> list[str]:
        """Return those of `main_metric_keys` that are available under `setting`."""
        available_keys = {metric.key for metric in list_available_metrics(setting)}
        return [key for key in self.main_metric_keys if key in available_keys]

    @abstractmethod
    def build_count_cells(self, cut: Cut) -> list[Cell]:
        """Build the cells of `cut` under `count_headings`."""

    def list_matrices(self, cuts: Iterable[Cut]) -> list[Counts]:
        """Return the two-by-two matrices to show with `cuts`: one for each, or none."""
        return []

    def build_matrix_notes(self) -> list[str]:
        """Return the sentences that explain the matrices of `list_matrices`."""
        return []

    def has_different_class_sizes(self, cuts: Iterable[Cut]) -> bool:
        """Return whether `cuts` count different cases, so that their totals cannot be compared."""
        return False

    def label_pinned_cuts(self, cuts: Sequence[Cut]) -> list[tuple[str, str]]:
        """Return the column heading of each of the pinned `cuts`, with the key of its buttons."""
        return [(str(cut.rule), cut.id) for cut in cuts]

    # The Methods and Results paragraphs

    @abstractmethod
    def describe_index_test(self) -> str:
        """Return the opening of the Methods paragraph: what was evaluated, against which label."""

    def is_selected_on_data(self, cut: Cut) -> bool:
        """Return whether selecting `cut` on these cases can have made its metrics optimistic."""
        return True

    @abstractmethod
    def describe_sample(self) -> str:
        """Return the clause on the class sizes that opens the Results paragraph."""

    def describe_weighting(self) -> list[str]:
        """Return the Results sentences on sampling weights."""
        return []

    def format_rule_phrase(self, rule: DecisionRule) -> str:
        """Return the noun phrase for `rule` that follows "The"."""
        return f"rule {self.cases.score_name} {rule.format_rule()}"

    @abstractmethod
    def describe_performance(self, cut: Cut) -> str:
        """Return the verb phrase on the main metrics of `cut` that follows "The rule"."""

    def describe_results(self, study: StudyContext, cut: Cut) -> str:
        """Return the Results sentences on the chosen `cut` of `study`."""
        return f"The {self.format_rule_phrase(cut.rule)} {self.describe_performance(cut)}."

    # JSON and tables

    def serialize_class_sizes(self) -> JsonObject:
        """Return the numbers of positive and negative rows, which are null unless there are two classes."""
        return {"positive": None, "negative": None}

    def serialize_average_precision(self) -> JsonObject:
        """Return the average precision, which is null where it is undefined, and its binning error bound."""
        return {"value": None, "error_bound": 0.0}

    def serialize_classes(self) -> JsonObject:
        """Return the task's own top-level fields of the JSON report."""
        return {}

    @abstractmethod
    def serialize_counts(self, counts: Counts) -> JsonObject:
        """Return `counts`, which may hold arrays, by their names in JSON and CSV output."""

    def serialize_cut_counts(self, counts: Counts) -> JsonObject:
        """Return `counts` as the columns of the table of cuts."""
        return self.serialize_counts(counts)

    @abstractmethod
    def serialize_cut(self, cut: Cut, metric_keys: tuple[str, ...] | None = None) -> JsonObject:
        """Serialize the rule, counts and metrics of `cut`, limited to `metric_keys` if given."""

    def serialize_outcome(self, outcome: StrategyOutcome, sweep: Sweep) -> JsonObject:
        """Serialize `outcome`, feasible or not, with the comparison operator of `sweep`."""
        record = {
            "name": outcome.name,
            "strategy": outcome.strategy and str(outcome.strategy.objective),
            "feasible": outcome.feasible,
            "rule": sweep.comparison_operator,
            "notes": self.build_cut_notes(outcome),
        }
        if not isinstance(outcome, Cut):
            return record | {"threshold": None, "counts": None, "metrics": None}
        forecasts = [
            {
                "floor": str(forecast.constraint),
                "expected": forecast.expected_value,
                "at_least": forecast.lower_confidence_bound,
                "chance": forecast.satisfaction_probability,
            }
            for forecast in outcome.forecasts
        ]
        return (
            record
            | {
                "equally_good": outcome.tied_thresholds,
                "nearly_as_good": outcome.near_optimal_range,
                "promises": forecasts,
            }
            | self.serialize_cut(outcome)
        )

    def build_class_columns(self, cut: Cut | None) -> dict[str, Any]:
        """Return the columns of the table of classes at `cut`, or raise `InputError` if there is no such table."""
        raise InputError("The table of classes is for more than two classes. For two classes, use the table of cuts.")

    @abstractmethod
    def format_decision_rule(self, rule: DecisionRule) -> str:
        """Format `rule` for the "rule" column of the table of cases."""

    @abstractmethod
    def build_decision_columns(self, rule: DecisionRule, row_slice: slice) -> dict[str, Any]:
        """Return the Arrow columns with the decision of `rule` for each row in `row_slice`."""

    @abstractmethod
    def compute_cell_mask(self, rule: DecisionRule, cell_key: str) -> Array | None:
        """Return a mask of the rows that `rule` assigns to the matrix cell `cell_key`; None if it does not exist."""

    def build_derived_columns(self, row_indices: Array) -> dict[str, Any]:
        """Return the values that the rule reads at `row_indices`, if they are not a column of the data."""
        return {}

    # The interactive panel

    def build_panel_context(self, study: StudyContext) -> dict[str, Any]:
        """Return the task's variables for the panel macros on `study`: the score's figure, or else static texts."""
        cases = self.cases
        figure = study.cache(figures.build_distribution_figure, get_axis(study), cases.score_name, cases.class_names)
        return {"static_texts": {}, "distribution": figure}

    @abstractmethod
    def build_explore_context(self, study: StudyContext) -> dict[str, Any]:
        """Return the further variables that `panel_template` needs for `study`."""

    @abstractmethod
    def build_slider_columns(self, study: StudyContext, thresholds: Array | None = None) -> dict[str, list[Any]]:
        """Return the slider table of `study` at the ascending `thresholds`, or the cached one at the default stops."""
