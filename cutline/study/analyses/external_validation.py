"""External validation: evaluate fixed rules on a validation file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, override

from cutline.exceptions import AmbiguousInputError, InputError, quote_value
from cutline.io.datasets.copied_rows import estimate_copied_fraction
from cutline.io.datasets.dataset import Dataset, load_dataset, match_class_labels
from cutline.io.formats.detection import open_table
from cutline.io.options import ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import Source
from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.inference.holdout import HoldoutSet, estimate_overlap, evaluate_on_holdout
from cutline.metrics.strategies.base import filter_feasible
from cutline.options import get_options
from cutline.study.analyses.holdout import (
    DISTINCT_CLUSTERS_FIX,
    HoldoutAnalysis,
    HoldoutEvaluation,
    build_cluster_ambiguity,
    describe_excluded_clusters,
    describe_infeasible_outcomes,
    list_outcomes_to_test,
)
from cutline.study.context import StudyContext
from cutline.tasks import Capability
from cutline.utils.number_format import format_count_with_noun
from cutline.utils.text import normalize_name

_MAX_SCALE_RATIO = 20


def format_validation_overrides(values: Mapping[str, Any]) -> tuple[str, ...]:
    """Format the read options in `values` as the OPTION=VALUE strings that `validate_with` takes."""
    texts = ReadOptions(**values).to_texts()
    return tuple(f"{name}={text}" for name in values for text in texts.get(name, [""]))


def read_validation_data(
    main_cases: Dataset, source: Source, overrides: tuple[tuple[str, object], ...] = ()
) -> Dataset:
    """Read `source` with the column names and classes of `main_cases`, and the read options in `overrides`.

    The file format of `source` is detected separately, as it may differ from that of the main data.
    """
    override_values: dict[str, Any] = dict(overrides)
    read_options = replace(
        ReadOptions().merge_options(main_cases.column_options.adapt_to_new_data()), **override_values
    )
    try:
        validation_cases = _read_with_options(source, read_options, set(override_values))
    except AmbiguousInputError as ambiguity:  # the main file's format options may resolve the ambiguity
        try:
            validation_cases = _read_with_options(
                source, replace(main_cases.read_options, **override_values), set(override_values)
            )
        except InputError:
            raise ambiguity from None
    return validation_cases


def check_validation_data(main_cases: Dataset, validation_cases: Dataset) -> float:
    """Raise `InputError` if `validation_cases` cannot test a rule selected on `main_cases`.

    Otherwise, return the estimated fraction of cases that are in both.
    """
    main_cases.check_score_unit(validation_cases.scale)
    if main_cases.task is not validation_cases.task:
        raise InputError("It must have the same kind of scores and of classes as the first file.")
    if main_cases.supports(Capability.SCORE) and _has_scale_mismatch(main_cases.sweep, validation_cases.sweep):
        raise InputError("Its scores seem to be on another scale, such as percent, where the threshold means nothing.")
    test_set = _exclude_shared_clusters(main_cases, validation_cases)
    overlap_statement = (
        f"It shares {format_count_with_noun(test_set.shared_cluster_count, 'patient')} with the "
        f"first file, by {validation_cases.cluster_column}"
    )
    if not test_set.sweep.is_usable:
        raise InputError(f"{overlap_statement}, so it would test nothing.", fixes=[DISTINCT_CLUSTERS_FIX])
    if (
        test_set.shared_cluster_count
        and "patients" not in validation_cases.column_options.as_is
        and validation_cases.has_restarted_numbering(main_cases)
    ):
        raise build_cluster_ambiguity(overlap_statement, validation_cases.column_options)
    if (fraction := _estimate_overlap(main_cases, validation_cases, test_set)) > 0.5:
        raise InputError("It holds mostly the same cases as chose the thresholds, so it would test nothing.")
    return fraction


def _has_scale_mismatch(*sweeps: Sweep) -> bool:
    """Return whether both the spread and the largest magnitude of two `sweeps` differ by `_MAX_SCALE_RATIO`."""
    (smaller_spread, smaller_magnitude), (larger_spread, larger_magnitude) = sorted(
        (sweep.interquartile_span, max(map(abs, sweep.finite_range))) for sweep in sweeps
    )
    return bool(
        smaller_spread
        and larger_spread > _MAX_SCALE_RATIO * smaller_spread
        and larger_magnitude > _MAX_SCALE_RATIO * smaller_magnitude
    )


def _exclude_shared_clusters(main_cases: Dataset, validation_cases: Dataset) -> HoldoutSet:
    """Return `validation_cases` without the clusters that also occur in `main_cases`."""
    shared_row_mask, shared_cluster_count = validation_cases.find_shared_clusters(main_cases) or (None, 0)
    if not shared_cluster_count or shared_row_mask is None:
        return HoldoutSet(validation_cases.sweep, validation_cases.select_unresolved(), 0)
    return HoldoutSet(
        validation_cases.build_sweep(~shared_row_mask),
        validation_cases.select_unresolved(~shared_row_mask),
        shared_cluster_count,
    )


def _estimate_overlap(main_cases: Dataset, validation_cases: Dataset, test_set: HoldoutSet) -> float:
    """Return the fraction of the smaller file's cases that are in both. `test_set` excludes shared clusters."""
    copied_fraction = 0.0 if test_set.shared_cluster_count else estimate_copied_fraction(main_cases, validation_cases)
    return max(copied_fraction, estimate_overlap(main_cases.sweep, test_set.sweep))


def _read_with_options(source: Source, read_options: ReadOptions, overridden_names: set[str]) -> Dataset:
    table, column_options = (
        open_table(source, read_options.extract_options(FormatOptions)),
        read_options.extract_options(ColumnOptions),
    )
    if "positive" not in overridden_names:
        return load_dataset(table, match_class_labels(table, column_options))
    return load_dataset(
        table, column_options if "negative" in overridden_names else column_options.without_options("negative")
    )


class ExternalValidationAnalysis(HoldoutAnalysis):
    """Holdout validation on the separate dataset that `plan.validate` names."""

    key, title, option_names = "validation", "the test on a second file", ("validate", "validate_with")

    def load_validation_data(self, study: StudyContext) -> Dataset:
        """Read and check the validation data of `study`.

        The suggested fixes of an `InputError` are rewritten as values of `validate_with`.
        """
        if not study.plan.validate:
            raise InputError("The option validate_with does not apply: there is no second file.", "validate")
        if not study.validation_source:
            raise InputError(f"The second file, {quote_value(study.plan.validate)}, is not at hand.", "validate")
        try:
            overrides = tuple(study.plan.validation_overrides.items())
            validation_cases = study.attach_rule_groups(
                study.cache(read_validation_data, study.cases, study.validation_source, overrides)
            )
            study.cache(check_validation_data, study.cases, validation_cases)
            return validation_cases
        except InputError as error:
            option = "validate_with" if error.option in get_options(ReadOptions) or error.fixes else error.option
            fixes = [
                replace(
                    fix,
                    option_values={
                        "validate_with": (*study.plan.validate_with, *format_validation_overrides(fix.option_values))
                    },
                )
                for fix in error.fixes
            ]
            raise InputError(f"In {quote_value(study.validation_source.name)}: {error}", option, fixes) from None

    @override
    def check_preconditions(self, study: StudyContext) -> None:
        self.load_validation_data(study)

    @override
    def compute_result(self, study: StudyContext) -> HoldoutEvaluation:
        validation_cases = self.load_validation_data(study)
        test_set = study.cache(_exclude_shared_clusters, study.cases, validation_cases)
        sweep, shared_cluster_count = test_set.sweep, test_set.shared_cluster_count
        notes = (
            *describe_excluded_clusters(shared_cluster_count),
            *validation_cases.row_summary.details,
            *describe_infeasible_outcomes(list_outcomes_to_test(study), study.cases.name),
        )
        if study.cases.row_summary.cluster_column and not validation_cases.cluster_column:
            notes += (
                f"It has no {study.cases.cluster_column}, so its rows are taken as independent, and as "
                "other patients'.",
            )
        if overlap_fraction := study.cache(check_validation_data, study.cases, validation_cases):
            notes += (
                f"About {overlap_fraction:.0%} of its cases seem to be in {study.cases.name} too. Those are not "
                f"unseen.",
            )
        cut_results = tuple(
            evaluate_on_holdout(test_set, cut.id, cut) for cut in filter_feasible(list_outcomes_to_test(study))
        )
        auc = study.estimate_auc(sweep)
        has_same_columns = (
            normalize_name(validation_cases.score_name),
            normalize_name(validation_cases.label_name),
        ) == (
            normalize_name(study.cases.score_name),
            normalize_name(study.cases.label_name),
        )
        test_description = (
            validation_cases.name
            if has_same_columns
            else f"{validation_cases.name}, with {validation_cases.score_name} as the score and "
            f"{validation_cases.label_name} as the truth"
        )
        return HoldoutEvaluation(
            study.cases.name, test_description, validation_cases, sweep, auc, cut_results, notes, shared_cluster_count
        )


EXTERNAL_VALIDATION = ExternalValidationAnalysis()
