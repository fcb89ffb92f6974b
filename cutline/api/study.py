"""`Study`: a dataset with a plan. The app, the command line and the library all present this object."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, override

lazy import pandas as pd
lazy import pyarrow as pa
lazy from plotly.graph_objects import Figure

from cutline.api.app_process import RunningApp, start_app_process
from cutline.exceptions import InputError, quote_value
from cutline.io.datasets.dataset import Dataset
from cutline.io.datasets.prediction import predict_classes, predict_decisions
from cutline.io.datasets.saved_data import read_saved_dataset
from cutline.io.options import ReadOptions
from cutline.io.sources.base import Source
from cutline.metrics.decision.rules import PREDICTED_POSITIVE, UNDECIDED
from cutline.pickling import Picklable, Record
from cutline.report.analyses import get_presenter
from cutline.report.codegen import CodeForms
from cutline.report.document.json_records import to_json_safe
from cutline.report.figures.theme import JOURNAL_COLUMN_WIDTH
from cutline.report.sections.outline import build_report_sections
from cutline.report.writers import output
from cutline.report.writers.json import build_json_report
from cutline.report.writers.rule_code import generate_rule_code
from cutline.report.writers.text import render_summary
from cutline.study import study_file
from cutline.study.analyses import list_requested_analyses
from cutline.study.analyses.base import DroppedOption
from cutline.study.bin_refinement import refine_until_exact, register_group_columns
from cutline.study.compatibility import drop_inapplicable_options
from cutline.study.context import StudyContext
from cutline.study.plan import Plan
from cutline.study.saved_rule import build_saved_rule
from cutline.study.study_file import DataReference, StudyFile
from cutline.tasks import Capability
from cutline.utils.cache import ResultCache
lazy from cutline.report.rules.grey_zone import to_zone_names
lazy from cutline.report.writers.standalone import render_standalone_panel
lazy from cutline.report.writers.tables import TABLE_BUILDERS


@dataclass(frozen=True, eq=False, repr=False)
class Study(StudyContext, Picklable):
    """The results of applying a plan to a dataset. Create one with `cutline.explore`."""

    @classmethod
    def from_dataset(
        cls,
        cases: Dataset,
        plan: Plan,
        validation_source: Source | None = None,
        cache: ResultCache | None = None,
        explicit_options: Collection[str] = (),
    ) -> tuple[Self, list[DroppedOption]]:
        """Return a study of `cases` with the applicable options of `plan`, and the options that were dropped.

        An inapplicable option named in `explicit_options` raises `InputError` instead, as the user has just set it.
        `validation_source` is the data that `plan.validate` names. `cache` is reused unless the data is out-of-core.
        """
        if not (lazy_sources := register_group_columns(plan, cases.source, validation_source)):
            return cls._from_applicable_options(
                cases, plan, validation_source, cache or ResultCache(), explicit_options
            )

        def build_and_evaluate_study() -> tuple[Self, list[DroppedOption]]:
            study, dropped_options = cls._from_applicable_options(
                cases.reload_if_stale(), plan, validation_source, ResultCache(), explicit_options
            )
            _ = study.reported_outcomes, study.slider_cut, study.to_dict()
            return study, dropped_options

        return refine_until_exact(lazy_sources, build_and_evaluate_study)

    @classmethod
    def _from_applicable_options(
        cls,
        cases: Dataset,
        plan: Plan,
        validation_source: Source | None,
        cache: ResultCache,
        explicit_options: Collection[str],
    ) -> tuple[Self, list[DroppedOption]]:
        plan, dropped_options = drop_inapplicable_options(plan, cases, validation_source, cache)
        for dropped_option in dropped_options:
            if dropped_option.changes.keys() & set(explicit_options):
                raise dropped_option.error
        return cls(cases, plan, validation_source if plan.validate else None, cache), dropped_options

    def __repr__(self) -> str:
        return render_summary(self)

    def _repr_html_(self) -> str:
        """Render the Explore view for a notebook."""
        return render_standalone_panel(self)

    @override
    def to_record(self) -> Record:
        return {
            "study": study_file.to_record(self._to_study_file()),
            "data": self.cases.source,
            "second": self.validation_source,
            "notes": self.notes,
        }

    @classmethod
    @override
    def from_record(cls, record: Record) -> Self:
        plan = Plan.from_record(dict(study_file.from_record(record["study"]).options))
        return cls.from_saved_plan(record["data"], plan, record["second"], record["notes"])

    @classmethod
    def from_saved_plan(
        cls, source: Source, plan: Plan, validation_source: Source | None, notes: tuple[str, ...]
    ) -> Self:
        """Rebuild the study that had `source`, `plan`, `validation_source` and `notes` when it was stored."""
        register_group_columns(plan, source)
        cases = read_saved_dataset(source, plan.extract_options(ReadOptions))
        return replace(cls.from_dataset(cases, plan, validation_source)[0], notes=notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report as a dictionary."""
        return build_json_report(self)

    def report(self, format: str = "text", table: str | None = None) -> str:
        """Return the text that `cutline report` prints, with `format` as --format and `table` as --table."""
        return b"".join(output.render_output(self, format, table)).decode()

    def table(self, name: str = "cuts") -> pd.DataFrame:
        """Return the table called `name` as a DataFrame.

        `name` is "cuts", "thresholds", "cases", "classes", or the key of a requested analysis, such as "bootstrap".
        """
        if name in TABLE_BUILDERS:
            frame: pd.DataFrame = pa.concat_tables(TABLE_BUILDERS[name](self)).to_pandas()
            return frame
        analyses = {analysis.key: analysis for analysis in list_requested_analyses(self.plan)}
        if name not in analyses:
            raise InputError(
                f"This study has no table {quote_value(name)}. It has {', '.join([*TABLE_BUILDERS, *analyses])}."
            )
        analysis = analyses[name]
        return pd.json_normalize(to_json_safe(get_presenter(analysis).to_records(self, analysis.compute_result(self))))

    def figures(self) -> dict[str, Figure]:
        """Return the report's Plotly figures, keyed by name."""
        sections = build_report_sections(self)
        return {
            figure.name: Figure(figure.traces, figure.build_export_layout(2 * JOURNAL_COLUMN_WIDTH))
            for section in sections
            for figure in section.figures()
        }

    def predict(self, data: Any) -> pd.Series[Any]:
        """Apply the chosen rule to `data`, which is a table with the score column or an array of scores.

        The decisions are booleans; "out", "grey" or "in" for a grey zone; or class names for multiclass data. A missing
        score or an undecided multiclass case gives NA.
        """
        if not self.cases.supports(Capability.SCORE):
            raise InputError("The study has predicted labels and no score, so there is no rule to apply to new cases.")
        index = data.index if isinstance(data, pd.Series | pd.DataFrame) else None
        if self.cases.predictions:
            return pd.Series(pd.array(predict_classes(data, self.cases, self.rule), "string"), index, name="call")
        decisions = predict_decisions(data, self.cases, self.rule)
        if self.rule.has_grey_zone:
            return pd.Series(pd.array(to_zone_names(decisions), "string"), index, name="zone")
        is_positive = pd.arrays.BooleanArray(decisions == PREDICTED_POSITIVE, decisions == UNDECIDED)
        return pd.Series(is_positive, index, name="flagged")

    def code(self) -> CodeForms:
        """Return the chosen rule as Python, SQL and spreadsheet formulas, keyed by title.

        A form that cannot reproduce the app's decision for every row is omitted, and the result's `withheld` has the
        reason.
        """
        return generate_rule_code(self)

    def app(self, port: int | None = None, browser: bool = True) -> RunningApp:
        """Start the app on this study, in a subprocess that ends with the current process.

        The app listens on `port`, or on a free port if it is None. If `browser` is true, it opens in the default
        browser.
        """
        return start_app_process(self._to_study_file(), port, browser)

    def write(self, path: str | PathLike[str], format: str | None = None, table: str | None = None) -> None:
        """Write the report to `path` atomically.

        `format` and `table` are as in `report`. By default, `format` is inferred from the extension of `path`.
        """
        self._check_output_path(path)
        study_file.check_overwrite(Path(path), is_saving_study=False)
        output.write_atomically(
            output.render_output(self, format or output.infer_output_format(path), table), Path(path)
        )

    def _check_output_path(self, path: str | PathLike[str]) -> None:
        output.check_output_path(
            path, *(source.path for source in (self.cases.source, self.validation_source) if source)
        )

    def save(self, path: str | PathLike[str], with_data: bool = False) -> None:
        """Write the study file to `path`. It contains no data rows unless `with_data` is true."""
        self._check_output_path(path)
        study_file.check_overwrite(Path(path), is_saving_study=True, with_data=with_data)
        output.write_atomically([study_file.serialize_study(self._to_study_file(), with_data)], Path(path))

    def _to_study_file(self) -> StudyFile:
        data_reference, validation_reference = (
            DataReference.from_source(self.cases.source),
            DataReference.from_source(self.validation_source) if self.validation_source else None,
        )
        return StudyFile(
            self.plan.to_keywords(), data_reference, validation_reference, saved_rule=build_saved_rule(self)
        )
