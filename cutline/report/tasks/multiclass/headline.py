"""The one-line summary of a multiclass confusion matrix."""

from collections.abc import Callable

from cutline.metrics.curves.threshold_sweep import Sweep
from cutline.metrics.decision.multiclass_matrix import compute_margins, find_most_common_error
from cutline.utils.arrays import Array
from cutline.utils.number_format import format_percent, format_probability


def describe_coverage(matrix: Array) -> str:
    """Describe the fraction of the cases of `matrix` that are decided, and the accuracy on those."""
    correct_count, decided_count, total_count = (float(margin.sum()) for margin in compute_margins(matrix))
    coverage_text = (
        f"{format_probability(decided_count / total_count)} of cases" if matrix[:, -1].any() else "all cases"
    )
    return f"Decides {coverage_text}, and {format_percent(correct_count / decided_count)} of those rightly"


def describe_accuracy(matrix: Array) -> str:
    """Describe the accuracy of `matrix`, which has no undecided cases."""
    correct_count, decided_count, _ = (float(margin.sum()) for margin in compute_margins(matrix))
    return f"Calls {format_percent(correct_count / decided_count)} of cases rightly"


def format_matrix_headline(matrix: Array, sweep: Sweep, describe_result: Callable[[Array], str]) -> str:
    """Summarize `matrix`, on the classes of `sweep`: the clause from `describe_result`, and the most common error."""
    if not matrix[:, :-1].any():
        return "Decides no case"
    text = describe_result(matrix) + (", weighted" if sweep.is_weighted else "")
    if not (most_common_error := find_most_common_error(matrix)):
        return text
    return f"{text}; most often takes {' for '.join(sweep.class_names[code] for code in most_common_error)}"
