"""The outcome of a label column with several classes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.io.options import ColumnOptions
from cutline.io.outcomes.base import Outcome
from cutline.io.scores.label_matching import match_predicted_labels
from cutline.io.tables.base import Table
from cutline.metrics.classification.multiclass import MAX_CLASSES
from cutline.metrics.inputs.labels import (
    ClassSplit,
    LabelCount,
    drop_missing_labels,
    normalize_label,
    sort_naturally,
)


@dataclass(frozen=True, kw_only=True)
class MulticlassOutcome(Outcome):
    """A label that is one of several classes, which include those that are only scored or predicted.

    `class_code_by_key` has only the true labels.
    """

    class_code_by_predicted_key: frozendict[str, int]  # empty if the predictions come from class scores

    @classmethod
    def from_labels(
        cls, table: Table, column: str, label_counts: dict[str, LabelCount], column_options: ColumnOptions
    ) -> Self:
        """Collect the classes from the `label_counts` of `column`, and from the predictions in `table`.

        `column_options` names the class scores or the column of predicted labels.
        """
        true_labels = drop_missing_labels(label_counts, [*column_options.class_scores, *column_options.as_is])
        true_key_by_predicted_key: dict[str, str] = {}
        if column_options.class_score:
            name_by_key = {normalize_label(name): name for name in column_options.class_scores}
            unscored_labels = {key: true_labels[key] for key in sort_naturally(true_labels.keys() - name_by_key.keys())}
            _check_unscored_labels(unscored_labels, len(true_labels), column_options)
            absent_classes = [quote_value(name) for key, name in name_by_key.items() if key not in true_labels]
            notes = _describe_labels("With a score, but no true case", absent_classes)
            warnings = _describe_labels("With no score of its own, so never predicted", unscored_labels.values())
            name_by_key |= {key: label.text for key, label in unscored_labels.items()}
        else:
            true_key_by_predicted_key, unmatched_labels = match_predicted_labels(
                table, column_options.predicted or column_options.confidence_in or "", true_labels, column_options
            )
            notes, warnings = _describe_labels("Predicted, but with no true case", unmatched_labels), ()
            all_labels = true_labels | {normalize_label(label.text): label for label in unmatched_labels}
            name_by_key = {key: all_labels[key].text for key in sort_naturally(all_labels)}
        if len(name_by_key) > MAX_CLASSES:
            raise InputError(
                f"There are {len(name_by_key):,} classes, past the limit of {MAX_CLASSES}. Take one against the rest.",
                "positive",
            )
        code_by_key = {key: code for code, key in enumerate(name_by_key)}
        return cls(
            label_column=column,
            weight_column=column_options.weight,
            class_names=frozendict(enumerate(name_by_key.values())),
            class_code_by_key=frozendict({key: code_by_key[key] for key in true_labels}),
            class_code_by_predicted_key=frozendict(
                {key: code_by_key[true_key] for key, true_key in true_key_by_predicted_key.items()}
            ),
            classes=ClassSplit({}, {}, {}),
            notes=notes,
            warnings=warnings,
        )


def _describe_labels(description: str, labels: Collection[object]) -> tuple[str, ...]:
    return (f"{description}: {join_truncated(list(map(str, labels)))}.",) if labels else ()


def _check_unscored_labels(
    unscored_labels: Mapping[str, LabelCount], true_label_count: int, column_options: ColumnOptions
) -> None:
    """Raise an ambiguity about `unscored_labels`, unless `column_options` accepts them and another label is scored."""
    has_scored_label = len(unscored_labels) < true_label_count
    if not unscored_labels or (has_scored_label and "classes" in column_options.as_is):
        return
    fix = SuggestedFix(
        "The model does not know it", column_options.build_appended_option("as_is", "classes"), "it is always missed"
    )
    raise AmbiguousInputError(
        f"The true label {join_truncated(list(map(str, unscored_labels.values())))} has no score: the scores are for "
        f"{join_truncated(list(map(quote_value, column_options.class_scores)))}. Is one misnamed?",
        "class_score",
        [fix] if has_scored_label else [],
    )
