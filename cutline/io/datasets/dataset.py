"""Load validated scores and labels from a table, with a summary of the rows used and excluded."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline import tasks
from cutline.exceptions import AmbiguousInputError, InputError, quote_value
from cutline.io import count_matrix
from cutline.io.datasets.binary_loader import BinaryLoader, BinaryPredictedLabelLoader
from cutline.io.datasets.loader import Loader
from cutline.io.datasets.multiclass_loader import MulticlassLoader, MulticlassPredictedLabelLoader
from cutline.io.detection.column_roles import infer_column_roles, infer_task
from cutline.io.detection.groups import MAX_GROUPS, RowGroups, build_too_many_groups_error, group_rows
from cutline.io.formats.detection import open_table
from cutline.io.options import ColumnOptions, FormatOptions, ReadOptions
from cutline.io.outcomes.base import Outcome
from cutline.io.parsing.numeric_affixes import normalize_unit
from cutline.io.scores.base import ScoreExpression
from cutline.io.sources.base import Source
from cutline.io.tables.arrow import wrap_arrow_table
from cutline.io.tables.base import Table
from cutline.io.tables.long_format import LongFormatTable
from cutline.io.tables.row_filter import filter_table
from cutline.metrics.inference.holdout import SplitMasks
from cutline.metrics.inference.labeled_scores import LabeledScores
from cutline.metrics.inputs import labels
from cutline.metrics.inputs.labels import ClassSplit
from cutline.metrics.inputs.score_scale import ScoreScale
from cutline.tasks import Capability, Task
from cutline.utils.arrays import Array

_LOADER_BY_TASK: dict[Task, type[Loader[Any]]] = {
    tasks.BINARY: BinaryLoader,
    tasks.BINARY_PREDICTED_LABELS: BinaryPredictedLabelLoader,
    tasks.MULTICLASS: MulticlassLoader,
    tasks.MULTICLASS_PREDICTED_LABELS: MulticlassPredictedLabelLoader,
}


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(LabeledScores):
    """Labeled scores, with the table and options that they were loaded from."""

    table: Table
    column_options: ColumnOptions  # fully resolved: nothing remains to be inferred
    outcome: Outcome
    score_expression: ScoreExpression
    preprocessing_notes: tuple[str, ...]  # how the score cells were converted to numbers
    cluster_column: str | None  # set even if its values never repeat

    @property
    def task(self) -> Task:
        """The kind of problem that these cases pose."""
        return self.column_options.task

    def supports(self, capability: Capability) -> bool:
        """Return whether the data has every flag in `capability`. Out-of-core data has no single rows."""
        if self.unresolved_bins and Capability.SINGLE_ROWS in capability:
            return False
        return self.task.supports(capability)

    @property
    def classes(self) -> ClassSplit:
        """The labels of the positive and the negative class. They are empty for multiclass data."""
        return self.outcome.classes

    @property
    def source(self) -> Source:
        """The file, DataFrame or lazy frame that the table was read from."""
        return self.table.source

    @property
    def name(self) -> str:
        """The display name of the source."""
        return self.source.name

    @property
    def read_options(self) -> ReadOptions:
        """The format and column options that reproduce this dataset."""
        return ReadOptions().merge_options(self.table.format_options).merge_options(self.column_options)

    def reload_if_stale(self) -> Dataset:
        """Return a reloaded dataset if its out-of-core histogram was refined since loading, otherwise `self`."""
        original_table = self.table.original_table
        is_stale = self.unresolved_bins and original_table.aggregate_rows(self.column_options) is not self.table
        return load_dataset(original_table, self.column_options) if is_stale else self

    def with_score(self, score: str, lower_is_positive: bool) -> Dataset:
        """Load the same rows with the column `score` and the direction `lower_is_positive`.

        The options `missing`, `highest` and `lowest` also apply to a different column, but `order`, `element` and
        `confidence_in` do not.
        """
        main_score_options = ("confidence_in", "element", "order")
        column_options = (
            self.column_options
            if score == self.score_name
            else self.column_options.without_options(*main_score_options, "class_score")
        )
        if not self.supports(Capability.SCORE | Capability.TWO_CLASSES):
            raise InputError("Scores can be compared only with one score of two classes.")
        if self.column_options.class_column:
            raise InputError("With a column for each class, there is only one score.")
        try:
            new_dataset = load_dataset(
                self.table,
                replace(
                    column_options,
                    score=score,
                    lower_is_positive=lower_is_positive,
                    as_is=(*column_options.as_is, "count"),
                ),
            )
        except AmbiguousInputError as ambiguity:
            if ambiguity.option not in main_score_options:
                raise
            raise InputError(f"{ambiguity} That can be said only of the main score.") from None
        return replace(
            new_dataset,
            row_attributes=replace(new_dataset.row_attributes, groups=self.row_attributes.groups),
            grouping=self.grouping,
        )

    def compute_groups(self, column: str, bands: str | None) -> RowGroups:
        """Group the rows by `column`, binned by `bands` if set. Raise `InputError` for too many groups."""
        row_groups = group_rows(self.table, column, bands)
        group_count = int(np.count_nonzero(np.bincount(row_groups.codes)))
        # Grouping by an identifier column would also leak the identifiers into reports.
        if group_count > MAX_GROUPS or group_count > max(10, self.row_summary.used_count / 2):
            raise build_too_many_groups_error(row_groups.grouping.column, group_count)
        return row_groups

    def with_groups(self, row_groups: RowGroups) -> Dataset:
        """Return a copy with `row_groups` attached, for per-group rules.

        Groups slow down the sweep, so they are attached only when needed.
        """
        return replace(
            self, row_attributes=replace(self.row_attributes, groups=row_groups.codes), grouping=row_groups.grouping
        )

    def find_shared_clusters(self, other_dataset: Dataset) -> tuple[Array, int] | None:
        """Return a mask of the rows whose cluster is also in `other_dataset`, and the number of such clusters.

        Return None if the two datasets have no comparable cluster identifiers.
        """
        if not (self.cluster_column and other_dataset.cluster_column) or self.column_options.other_people:
            return None
        clusters, other_clusters = (
            self.table.read_clusters(self.cluster_column),
            other_dataset.table.read_clusters(other_dataset.cluster_column),
        )
        has_repeated_clusters = any(
            dataset.row_summary.cluster_column
            or dataset.column_options.cluster
            or dataset.column_options.first_row_only
            for dataset in (self, other_dataset)
        )
        if clusters.is_possible_row_index and not has_repeated_clusters:
            return None
        return clusters.find_overlap(other_clusters, other_dataset.counted_mask)

    def has_restarted_numbering(self, reference_dataset: Dataset) -> bool:
        """Return whether the cluster identifiers are serial numbers that start near those of `reference_dataset`."""
        assert self.cluster_column
        assert reference_dataset.cluster_column
        serial_range = self.table.read_clusters(self.cluster_column).find_serial_range()
        reference_range = reference_dataset.table.read_clusters(reference_dataset.cluster_column).find_serial_range()
        return bool(
            reference_range and serial_range and serial_range[0] <= reference_range[0] + np.ptp(reference_range) / 10
        )

    def has_restarted_numbering_in_split(self, masks: SplitMasks) -> bool:
        """Return whether the train and test sets in `masks` each have unique serial numbers with the same start."""
        cluster_codes, subset_masks = self.row_attributes.clusters, (masks.is_train, masks.is_test)
        if (
            cluster_codes is None
            or not self.cluster_column
            or any(np.bincount(cluster_codes[subset_mask]).max(initial=0) > 1 for subset_mask in subset_masks)
        ):
            return False
        train_range, test_range = map(self.table.read_clusters(self.cluster_column).find_serial_range, subset_masks)
        return bool(train_range and test_range and train_range[0] == test_range[0])

    def check_score_unit(self, new_scale: ScoreScale) -> None:
        """Raise `InputError` if `new_scale.unit` differs from this dataset's unit. A missing unit matches any."""
        if self.scale.unit and new_scale.unit and normalize_unit(self.scale.unit) != normalize_unit(new_scale.unit):
            raise InputError(
                f"Its scores are in {quote_value(new_scale.unit)}, but the threshold is in "
                f"{quote_value(self.scale.unit)}."
            )


def read_dataset(source: Source, read_options: ReadOptions) -> Dataset:
    """Open `source` and load it as a dataset according to `read_options`."""
    if read_options.matrix:
        return _load_count_matrix(read_options.extract_options(ColumnOptions))
    return load_dataset(
        open_table(source, read_options.extract_options(FormatOptions)), read_options.extract_options(ColumnOptions)
    )


def _load_count_matrix(user_options: ColumnOptions) -> Dataset:
    """Load the counts in `user_options.matrix`. Its `positive` and `negative`, if set, name the classes."""
    assert user_options.matrix
    if inapplicable_options := user_options.without_options("matrix", "positive", "negative").to_texts():
        raise InputError(
            f"Four counts have no columns, so {next(iter(inapplicable_options)).replace('_', ' ')} does not apply."
        )
    [positive, *_], [negative, *_] = user_options.positive or ["positive"], user_options.negative or ["negative"]
    count_table = count_matrix.build_count_table(count_matrix.parse_matrix(user_options.matrix), positive, negative)
    column_options = replace(user_options, positive=(positive,), negative=(negative,))
    table_options = replace(column_options, matrix=None, label="truth", predicted="prediction", count="cases")
    return replace(
        load_dataset(wrap_arrow_table(count_matrix.MATRIX_SOURCE, FormatOptions(), count_table), table_options),
        column_options=column_options,
    )


def match_class_labels(table: Table, column_options: ColumnOptions) -> ColumnOptions:
    """Return `column_options` from another dataset with its class labels mapped to those of `table`.

    A class whose labels are all absent is mapped to synonyms, such as "yes" for "1".
    """
    if not column_options.label:
        return column_options
    table_labels = table.read_categories(column_options.label).count_labels()

    def match_labels(texts: tuple[str, ...]) -> tuple[str, ...]:
        keys = [labels.normalize_label(text) for text in texts]
        polarities = set(map(labels.infer_polarity, keys)) - {None}
        matched_keys = [key for key in keys if key in table_labels] or [
            key for key in table_labels if {labels.infer_polarity(key)} == polarities
        ]
        return tuple(table_labels[key].text for key in matched_keys) or texts

    return replace(
        column_options, positive=match_labels(column_options.positive), negative=match_labels(column_options.negative)
    )


def load_dataset(table: Table, user_options: ColumnOptions) -> Dataset:
    """Load a dataset from `table`, inferring whatever `user_options` omits.

    Raise `AmbiguousInputError` if the data has more than one plausible interpretation.
    """
    if user_options.matrix:
        return _load_count_matrix(user_options)
    table = filter_table(table.original_table, user_options)
    column_options, role_ambiguity = infer_column_roles(table, user_options)
    if role_ambiguity:
        raise role_ambiguity
    effective_options = column_options
    table = table.aggregate_rows(column_options)
    if column_options.class_column:
        table = stacked_table = LongFormatTable(table, column_options)
        score, count = (
            (column_options.score, stacked_table.value_column)
            if column_options.score
            else (stacked_table.value_column, None)
        )
        effective_options = replace(
            column_options,
            score=score,
            label=stacked_table.label_column,
            count=count,
            as_is=(*column_options.as_is, "count"),
        )
    effective_options = replace(
        effective_options,
        score=effective_options.score
        or effective_options.predicted
        or next(iter(column_options.class_scores.values())),
    )
    assert effective_options.score
    assert effective_options.label
    used_columns = [
        name
        for name in (
            effective_options.score,
            effective_options.label,
            effective_options.count,
            effective_options.confidence_in,
        )
        if name
    ]
    used_columns += [name for name in dict.fromkeys((effective_options.weight, effective_options.cluster)) if name]
    if len(set(used_columns)) < len(used_columns):
        raise InputError("The score, the label and the other roles must be different columns.")
    task = infer_task(table, effective_options)
    loader = _LOADER_BY_TASK[task](table, effective_options, effective_options.score, effective_options.label)
    row_summary, classes = loader.exclude_unusable_rows(), loader.outcome.classes
    positive, negative = (
        tuple(label.text for label in class_labels.values()) for class_labels in (classes.positive, classes.negative)
    )
    dataset = Dataset(
        score_name=loader.score_expression.name,
        label_name=effective_options.label,
        scores=loader.scores.values,
        class_codes=loader.compute_sweep_class_codes(),
        predictions=loader.build_predictions(),
        unresolved_bins=table.unresolved_bins,
        unresolved_cases=loader.unresolved_cases,
        weights_by_class=column_options.weights_by_class,
        has_score=task.supports(Capability.SCORE),
        row_attributes=loader.row_attributes,
        lower_is_positive=column_options.lower_is_positive,
        scale=loader.scores.scale,
        row_summary=row_summary,
        table=table,
        column_options=replace(column_options, positive=positive, negative=negative),
        outcome=loader.outcome,
        score_expression=loader.score_expression,
        cluster_column=loader.cluster_column,
        preprocessing_notes=loader.scores.notes,
    )
    if ambiguity := loader.find_ambiguity(dataset, user_options) or loader.cluster_ambiguity:
        raise ambiguity
    return dataset
