"""The outcome of a label column with a positive and a negative class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from cutline.exceptions import join_truncated
from cutline.io.options import ColumnOptions
from cutline.io.outcomes.base import Outcome
from cutline.io.parsing.column_names import extract_event_name
from cutline.io.tables.base import Table
from cutline.metrics.inference.labeled_scores import NEGATIVE, POSITIVE
from cutline.metrics.inputs.labels import LabelCount, normalize_label, split_classes


class BinaryOutcome(Outcome):
    """A label that is in the positive class, in the negative class, or in neither."""

    @classmethod
    def from_labels(
        cls, table: Table, column: str, label_counts: dict[str, LabelCount], column_options: ColumnOptions
    ) -> Self:
        """Split the `label_counts` of `column` in `table` into two classes, as `column_options` specifies."""
        value_labels = table.metadata.value_labels.get(column, {})
        positive = _resolve_value_labels(column_options.positive, value_labels)
        negative = _resolve_value_labels(column_options.negative, value_labels)
        classes = split_classes(label_counts, positive, negative, column_options.as_is)
        classes = replace(classes, event_name=extract_event_name(column))
        notes, warnings = (
            _describe_merged_labels("positive", classes.positive),
            _describe_merged_labels("negative", classes.negative),
        )
        if column_options.negative or column_options.class_score or column_options.predicted:
            notes, warnings = notes + warnings, ()  # the options imply that the other labels are negative
        return cls(
            label_column=column,
            weight_column=column_options.weight,
            class_names=frozendict(zip((POSITIVE, NEGATIVE), classes.class_names, strict=True)),
            class_code_by_key=frozendict(
                dict.fromkeys(classes.positive, POSITIVE) | dict.fromkeys(classes.negative, NEGATIVE)
            ),
            classes=classes,
            notes=notes,
            warnings=warnings,
        )


def _describe_merged_labels(class_name: str, class_labels: Mapping[str, LabelCount]) -> tuple[str, ...]:
    if len(class_labels) < 2:
        return ()
    return (f"Counted as {class_name}: {join_truncated(list(map(str, class_labels.values())), 30)}.",)


def _resolve_value_labels(requested_labels: tuple[str, ...], value_labels: Mapping[float, str]) -> list[str]:
    """Replace each numeric code in `requested_labels` with its entry in `value_labels`, if it has one."""
    label_by_code = {normalize_label(code): text for code, text in value_labels.items()}
    label_keys = set(map(normalize_label, label_by_code.values()))
    return [
        text if normalize_label(text) in label_keys else label_by_code.get(normalize_label(text), text)
        for text in requested_labels
    ]
