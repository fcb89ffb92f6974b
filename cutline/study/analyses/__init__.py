"""The registry of the analyses that a plan can request, in report order.

To add one, write a module here, list it in `ANALYSES`, and write its presenter in a module of the same name in
`cutline.report.analyses`.
"""

from typing import Any

from cutline.study.analyses.base import Analysis
from cutline.study.analyses.bootstrap import BOOTSTRAP
from cutline.study.analyses.calibration import CALIBRATION
from cutline.study.analyses.external_validation import EXTERNAL_VALIDATION
from cutline.study.analyses.score_comparison import SCORE_COMPARISON
from cutline.study.analyses.split_validation import SPLIT_VALIDATION
from cutline.study.analyses.subgroups import SUBGROUPS
from cutline.study.plan import Plan

ANALYSES: tuple[Analysis[Any], ...] = (
    BOOTSTRAP,
    EXTERNAL_VALIDATION,
    SPLIT_VALIDATION,
    SCORE_COMPARISON,
    SUBGROUPS,
    CALIBRATION,
)


def list_requested_analyses(plan: Plan) -> list[Analysis[Any]]:
    """Return the analyses that `plan` requests, in report order."""
    return [analysis for analysis in ANALYSES if analysis.is_requested(plan)]
