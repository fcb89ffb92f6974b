"""Refine the score bins of out-of-core data until every result that a study shows is exact."""

from collections import defaultdict
from collections.abc import Callable

from cutline.exceptions import InputError
from cutline.io.sources.base import Source
from cutline.io.sources.lazy import LazySource
from cutline.metrics.curves.score_bins import BinRequests, collect_bin_requests
from cutline.study.plan import Plan
from cutline.utils.text import normalize_name


def register_group_columns(plan: Plan, *sources: Source | None) -> list[LazySource]:
    """Register the group and split columns of `plan` with each lazy source in `sources`, and return those.

    The engine must aggregate by these columns as well as by score and label.
    """
    bands_by_column: dict[str, tuple[str | None, ...]] = defaultdict(tuple)
    for column, bands in ((plan.group, plan.bands), (plan.rule_group, plan.rule_bands), (plan.split, None)):
        if column:
            bands_by_column[normalize_name(column)] += (bands,)
    lazy_sources = [source for source in sources if isinstance(source, LazySource)]
    for lazy_source in lazy_sources:
        lazy_source.extra_columns = dict(bands_by_column)
    return lazy_sources


def _refine_histograms(lazy_source: LazySource, requests: BinRequests) -> bool:
    """Replace the cached histograms of `lazy_source` that have bins in `requests`, and return whether there was one."""
    refined_histograms = {
        cache_key: histogram.refine(requested_bins)
        for cache_key, histogram in lazy_source.histograms.copy().items()
        if (requested_bins := requests.get(histogram.table.unresolved_bins))
    }
    lazy_source.histograms.update(refined_histograms)
    return bool(refined_histograms)


def refine_until_exact[Result](lazy_sources: list[LazySource], compute: Callable[[], Result]) -> Result:
    """Call `compute` and refine the bins that it requests from `lazy_sources`, until it requests none.

    `compute` must reload its dataset and calculate everything that has to be exact. An `InputError` from it propagates
    only if no bins were requested, because it may be an artifact of coarse bins.
    """
    while True:
        with collect_bin_requests() as requests:
            try:
                result = compute()
                if not requests:
                    return result
            except InputError:
                if not requests:
                    raise
        were_refined = [_refine_histograms(lazy_source, requests) for lazy_source in lazy_sources]
        if not any(were_refined):  # the bins are of no cached histogram, so raise if exact counts depend on them
            return compute()
