"""Summarize which rows were used, which were excluded, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cutline.utils.arrays import Array
from cutline.utils.number_format import format_count_with_noun, format_exact


@dataclass(frozen=True)
class Exclusion:
    """The cases that were excluded for one reason."""

    case_count: int
    reason: str  # completes "3 rows have ..."
    class_name: str | None = None
    class_size: int = 0  # before any exclusion
    first_rows: tuple[int, ...] = ()

    def format_sentence(self, unit: str) -> str:
        """Return a sentence that gives the case count and the reason; `unit` is "row" or "case"."""
        subject = (
            f"{self.case_count:,} of {self.class_size:,} {self.class_name} {unit}s"
            if self.class_name
            else format_count_with_noun(self.case_count, unit)
        )
        return f"{subject} {'has' if self.case_count == 1 else 'have'} {self.reason}."


@dataclass(frozen=True, eq=False)
class CensoredScores:
    """Scores such as "<0.01", known only to be above or below a detection limit.

    The arrays have one entry for each censored value, in ascending order. `imputed_scores` are just beyond their
    `limits`.
    """

    limits: Array
    imputed_scores: Array
    case_counts: Array

    def __len__(self) -> int:
        return len(self.limits)

    def format_entry(self, index: int) -> str:
        """Return the censored value at `index` as text, such as "<0.01"."""
        operator = ">" if self.imputed_scores[index] > self.limits[index] else "<"
        return operator + format_exact(self.limits[index].item())

    @cached_property
    def _entries_by_direction(self) -> list[tuple[Array, Array, Array]]:
        """For the ">" entries and then the "<" entries: indices, imputed scores and cumulative case counts."""
        index_arrays = (
            np.flatnonzero(compare(self.imputed_scores, self.limits)) for compare in (np.greater, np.less_equal)
        )
        return [
            (indices, self.imputed_scores[indices], np.cumulative_sum(self.case_counts[indices], include_initial=True))
            for indices in index_arrays
        ]

    def find_undecidable(self, thresholds: Sequence[float], max_entries: int) -> tuple[int, list[int]]:
        """Find the censored cases whose true score could be on either side of one of `thresholds`.

        Return the number of these cases, and the indices of at most `max_entries` of their entries.
        """
        (above_indices, above_scores, above_cumulative), (below_indices, below_scores, below_cumulative) = (
            self._entries_by_direction
        )
        stop, start = above_scores.searchsorted(max(thresholds)), below_scores.searchsorted(min(thresholds), "right")
        indices = sorted([*above_indices[:stop][:max_entries].tolist(), *below_indices[start:][:max_entries].tolist()])
        return int(above_cumulative[stop] + below_cumulative[-1] - below_cumulative[start]), indices[:max_entries]


@dataclass(frozen=True)
class RowSummary:
    """The rows that were used and excluded, with the notes and warnings from reading the data."""

    class_sizes: tuple[int, ...]  # with two classes, the positive class comes first
    class_names: tuple[str, ...]
    unit: str  # "row", or "case" if the data has a count column
    exclusions: tuple[Exclusion, ...]
    censored: CensoredScores | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]  # notes that suggest that the data may have been misread
    cluster_column: str | None = None  # the column of cluster identifiers, such as patient IDs
    cluster_count: int = 0

    @property
    def used_count(self) -> int:
        """The number of cases used, over all classes."""
        return sum(self.class_sizes)

    @property
    def excluded_count(self) -> int:
        """The number of cases excluded, for any reason."""
        return sum(exclusion.case_count for exclusion in self.exclusions)

    @property
    def summary(self) -> str:
        """One sentence that gives the numbers of used and excluded cases."""
        used_text = format_count_with_noun(self.used_count, self.unit)
        if self.cluster_column:
            used_text += f" of {self.cluster_count:,} patients (by {self.cluster_column})"
        excluded_text = f"{self.excluded_count:,}" if self.exclusions else "none"
        if len(self.class_names) > 2:
            return f"{used_text} used, in {len(self.class_names)} classes; {excluded_text} left out."
        classes_text = ", ".join(
            f"{size:,} {name}" for size, name in zip(self.class_sizes, self.class_names, strict=True)
        )
        return f"{used_text} used: {classes_text}; {excluded_text} left out."

    @property
    def details(self) -> list[str]:
        """One message for each exclusion, followed by the warnings and the notes."""
        return [
            *(f"Left out: {exclusion.format_sentence(self.unit)}" for exclusion in self.exclusions),
            *self.warnings,
            *self.notes,
        ]

    def format_censoring_warning(self, *thresholds: float) -> str:
        """Return a warning if censored scores could be on either side of one of `thresholds`, otherwise ""."""
        if not self.censored:
            return ""
        case_count, indices = self.censored.find_undecidable(thresholds, max_entries=4)
        if not indices:
            return ""
        examples = ", ".join([*map(self.censored.format_entry, indices[:3]), *("…" for _ in indices[3:])])
        return (
            f"{format_count_with_noun(case_count, 'result')} given as {examples} cannot be decided at this threshold; "
            "each is counted as just beyond its limit."
        )
