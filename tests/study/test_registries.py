"""The lists that `study` declares agree with their implementations in `report`."""

import pytest

from cutline.report.analyses import get_presenter
from cutline.report.analyses.base import Presenter
from cutline.report.codegen.writers.dialects import DIALECTS
from cutline.study.analyses import ANALYSES
from cutline.study.options import DIALECT_NAMES


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.key)
def test_every_analysis_has_a_presenter(analysis):
    assert isinstance(get_presenter(analysis), Presenter)


def test_the_dialect_option_lists_every_sql_dialect():
    assert tuple(DIALECTS) == DIALECT_NAMES
