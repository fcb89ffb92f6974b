"""Track the score bins of out-of-core data whose individual scores are unknown.

An unresolved bin holds several distinct scores, all represented by its lowest oriented score, so confusion counts are
exact only between bins. Inside `collect_bin_requests`, a request for a score in a bin is recorded, so that the caller
can split the bin and repeat the computation. Anywhere else, the request fails and changes nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cutline.exceptions import InputError
from cutline.utils.arrays import Array, Numeric

type BinRequests = dict[UnresolvedBins, set[int]]  # the indices of the bins to split
_REQUESTS: ContextVar[BinRequests | None] = ContextVar("bin_requests", default=None)


@contextmanager
def collect_bin_requests() -> Iterator[BinRequests]:
    """Yield a dictionary that collects the bins requested in the `with` block.

    A worker thread contributes only if it runs in a copy of the current context.
    """
    requests: BinRequests = {}
    with _REQUESTS.set(requests):
        yield requests


def format_needs_rows_message(feature: str) -> str:
    """Return the message that `feature` needs individual rows, which out-of-core data does not provide."""
    return f"{feature} needs single rows, and these were counted where they lie. Bring a sample into memory for that."


@dataclass(frozen=True, eq=False)
class UnresolvedBins:
    """Score bins of out-of-core data that hold more than one distinct score."""

    lower_edges: Array  # the lowest oriented score in each bin, ascending
    upper_edges: Array

    def __post_init__(self) -> None:
        self.lower_edges.flags.writeable = self.upper_edges.flags.writeable = False

    def _locate_bins(self, oriented_scores: Numeric, search_side: Literal["left", "right"]) -> tuple[Array, Array]:
        """Return the index of the last bin that starts below each of `oriented_scores`, and whether it contains it.

        If `search_side` is "right", a bin that starts exactly at the score counts too.
        """
        oriented_scores = np.atleast_1d(oriented_scores)
        bin_indices: Any = self.lower_edges.searchsorted(oriented_scores, search_side) - 1
        return bin_indices, (bin_indices >= 0) & (
            oriented_scores <= np.concatenate((self.upper_edges, [-np.inf]))[bin_indices]
        )

    def is_inside_bin(self, oriented_scores: Numeric) -> Array:
        """Return a mask of the `oriented_scores` at which a threshold would split an unresolved bin."""
        return self._locate_bins(oriented_scores, "left")[1]

    def contains_scores(self, oriented_scores: Numeric) -> Array:
        """Return a mask of the `oriented_scores` that are in an unresolved bin, including at its lower edge."""
        return self._locate_bins(oriented_scores, "right")[1]

    def get_upper_edge(self, oriented_score: float) -> float:
        """Return the upper edge of the bin that contains `oriented_score`, or the score itself if no bin does."""
        bin_indices, is_inside = self._locate_bins(oriented_score, "right")
        return float(self.upper_edges[bin_indices[0]]) if is_inside[0] else oriented_score

    def request_refinement(self, oriented_scores: Numeric) -> bool:
        """Request that the bins that contain `oriented_scores` be split.

        Return False if there is such a bin, but no `collect_bin_requests` block to record it.
        """
        bin_indices, is_inside = self._locate_bins(oriented_scores, "right")
        if not is_inside.any():
            return True
        if (requests := _REQUESTS.get()) is None:
            return False
        requests.setdefault(self, set()).update(bin_indices[is_inside].tolist())
        return True

    def require_exact_counts(self, oriented_scores: Numeric) -> None:
        """Request the bins that contain `oriented_scores`, and raise `InputError` if they cannot be split."""
        if not self.request_refinement(oriented_scores):
            raise InputError(
                "Cannot compute exact counts: the rows were counted in bins, and this threshold is inside one. "
                "Pass it to explore() as at=, or select it with strategy=."
            )
