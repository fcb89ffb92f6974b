"""An uploaded file whose read options the user has not yet confirmed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cutline.exceptions import AmbiguousInputError, InputError
from cutline.io.datasets.dataset import Dataset, load_dataset
from cutline.io.detection.column_roles import infer_column_roles
from cutline.io.formats.detection import open_table
from cutline.io.formats.excel import AmbiguousSheetError
from cutline.io.options import SCORE_PARSING_OPTIONS, ColumnOptions, FormatOptions, ReadOptions
from cutline.io.sources.base import Source
from cutline.io.tables.base import Table
from cutline.io.tables.row_filter import filter_table, split_condition
from cutline.metrics.inputs.labels import LabelCount, drop_missing_labels, find_known_labels, normalize_label
from cutline.options import OptionFlag
from cutline.ui.state.snapshot import DatasetState
from cutline.utils.cache import ResultCache

CLASS_OPTIONS = ("positive", "negative")
_SCORE_OPTIONS = ("score", "predicted", "class_score")  # mutually exclusive
_INFERRED_OPTIONS = ("label", *_SCORE_OPTIONS)
# These have no field in the file form: only a suggested fix sets them.
FIX_ONLY_OPTIONS = (*SCORE_PARSING_OPTIONS, "as_is", "class_column", "skip_unreadable")


@dataclass(frozen=True, eq=False)
class PendingUpload:
    """A source with its provisional read options, and the error or ambiguity that blocks loading it."""

    source: Source
    base_state: DatasetState  # the state whose plan the upload inherits
    read_options: ReadOptions  # as displayed in the file form
    base_key: str | None = None  # the key of base_state in the application state
    is_validation: bool = False  # True for a validation source, False for a main dataset
    table: Table | None = None
    error: InputError | None = None
    is_form_expanded: bool = False
    inferred_options: frozenset[str] = frozenset()  # options that the form displays, but that the user has not chosen
    cache: ResultCache = field(default_factory=ResultCache)

    @property
    def explicit_options(self) -> ReadOptions:
        """The read options without the inferred ones."""
        return self.read_options.without_options(*self.inferred_options)

    def load_dataset(self) -> Dataset:
        """Load the table with the explicit column options. The result is cached."""
        assert self.table
        return self.cache(load_dataset, self.table, self.explicit_options.extract_options(ColumnOptions))

    @property
    def sheet_names(self) -> list[str]:
        """The workbook's sheet names, or only the requested sheet if they are unknown."""
        sheet_names = (
            self.error.sheets
            if isinstance(self.error, AmbiguousSheetError)
            else self.table.metadata.sheet_names
            if self.table
            else ()
        )
        return [*sheet_names] or [*filter(None, [self.read_options.sheet])]

    def _filter_rows(self, table: Table) -> Table:
        return filter_table(table, self.read_options)

    def count_values(self, column: str | None) -> dict[str, LabelCount]:
        """Return the distinct values of `column` in the filtered rows, with counts; empty if it is unreadable."""
        try:
            return self._filter_rows(self.table).read_categories(column).count_labels() if self.table and column else {}
        except InputError:
            return {}  # load_dataset() reports the error

    @property
    def labels(self) -> dict[str, LabelCount]:
        """The class labels by normalized key."""
        if self.read_options.class_column:
            return {normalize_label(name): LabelCount(name, 0) for name in self.read_options.class_column}
        return drop_missing_labels(
            self.count_values(self.read_options.label),
            self.read_options.positive + self.read_options.negative + self.read_options.as_is,
        )

    @property
    def can_be_multiclass(self) -> bool:
        """Whether the data can be read as multiclass, without a positive class."""
        read_options = self.read_options
        return bool(
            read_options.class_score
            or ((read_options.predicted or read_options.confidence_in) and len(self.labels) > 2)
        )

    def open_source(self) -> PendingUpload:
        """Return a copy with the source's table opened and its columns inferred, or with `error` set."""
        try:
            return self.with_table(open_table(self.source, self.read_options.extract_options(FormatOptions)))
        except InputError as error:
            return replace(self, table=None, error=error)

    def with_table(self, table: Table) -> PendingUpload:
        """Return a copy for `table`. Column options whose columns it lacks are inferred again."""
        explicit_options = self.explicit_options.extract_options(ColumnOptions)
        unmatched_options = [
            name
            for name, value in explicit_options.get_values_with_flag(OptionFlag.COLUMN).items()
            if not all(map(table.has_column, filter(None, value if isinstance(value, tuple) else [value])))
        ]
        if explicit_options.class_score and (
            "label" in unmatched_options or not all(map(table.has_column, explicit_options.class_scores.values()))
        ):
            unmatched_options.append("class_score")
        if not all(table.has_column(split_condition(pair, table)[0]) for pair in explicit_options.where):
            unmatched_options.append("where")
        explicit_options = explicit_options.without_options(
            *unmatched_options, *(CLASS_OPTIONS if {"label", "class_column"} & set(unmatched_options) else ())
        )
        if "score" in unmatched_options and not self.is_validation:
            explicit_options = explicit_options.without_options("lower_is_positive", *SCORE_PARSING_OPTIONS)
        try:
            column_options, ambiguity = infer_column_roles(table, explicit_options)
        except InputError as error:
            return replace(self, table=None, error=error)
        if unmatched_options and not ambiguity:
            ambiguity = AmbiguousInputError(
                f"It has no column like the earlier {' or '.join(unmatched_options).replace('_', ' ')}. Is this right?",
                "label",
            )
        inferred_options = frozenset(
            name for name in _INFERRED_OPTIONS if getattr(column_options, name) and not getattr(explicit_options, name)
        )
        return replace(
            self,
            table=table,
            read_options=self.read_options.merge_options(column_options),
            error=ambiguity,
            inferred_options=inferred_options,
        )

    def with_default_classes(self) -> PendingUpload:
        """Return a copy with the positive and negative labels for the form to display.

        They are the chosen labels that occur in the column, or else those inferred from well-known label names.
        """
        if not self.table or self.can_be_multiclass:
            return self
        labels, explicit_options = self.labels, self.explicit_options

        def select_labels(
            requested: tuple[str, ...], is_positive: bool, excluded: tuple[str, ...] = ()
        ) -> tuple[str, ...]:
            keys = [key for key in map(normalize_label, requested) if key in labels] or find_known_labels(
                labels, is_positive
            )
            return tuple(labels[key].text for key in keys if labels[key].text not in excluded)

        positive = select_labels(explicit_options.positive, True)
        negative = select_labels(explicit_options.negative, False, positive) if len(labels) > 2 else ()
        inferred_options = self.inferred_options | {
            name for name in CLASS_OPTIONS if not getattr(explicit_options, name)
        }
        return replace(
            self,
            read_options=replace(self.read_options, positive=positive, negative=negative),
            inferred_options=inferred_options,
        )

    def with_options(self, options: Mapping[str, Any]) -> PendingUpload:
        """Return a copy with the user's `options` set, and with the options that depend on them reset."""
        read_options = self.read_options
        if "class_column" in options:
            read_options = read_options.without_options("score", "label", "count", *CLASS_OPTIONS)
        if options.get("label", read_options.label) != read_options.label:
            read_options = read_options.without_options(*CLASS_OPTIONS, "class_score")
        if score_option := next((name for name in _SCORE_OPTIONS if options.get(name)), None):
            read_options = read_options.without_options(*(name for name in _SCORE_OPTIONS if name != score_option))
            if score_option != "score" or "confidence_in" in options:
                inferred_classes = self.inferred_options & set(CLASS_OPTIONS)
                read_options = read_options.without_options(
                    "lower_is_positive", "confidence_in", "element", "order", *inferred_classes
                )
        if options.get("score") and options["score"] != read_options.score:
            restored_options = (*SCORE_PARSING_OPTIONS, *(() if self.is_validation else ("lower_is_positive",)))
            read_options = replace(
                read_options, **self.base_state.get_column_options(options["score"]).get_values(*restored_options)
            )
        read_options = replace(read_options, **options)
        if read_options.class_score:  # the positive class determines the score column
            read_options = read_options.without_options(
                "score", "element", "negative", *(() if read_options.positive else ["lower_is_positive"])
            )
        if "positive" in options:
            read_options = replace(
                read_options,
                negative=tuple(text for text in read_options.negative if text not in read_options.positive),
            )
        pending_upload = replace(
            self, read_options=read_options, inferred_options=self.inferred_options - options.keys()
        )
        return (
            pending_upload.open_source()
            if read_options.extract_options(FormatOptions) != self.read_options.extract_options(FormatOptions)
            else pending_upload
        )
