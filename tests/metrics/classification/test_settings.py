"""Tests of the validation of `Setting`."""

import math

import pytest

from cutline import InputError
from cutline.metrics import Setting


@pytest.mark.parametrize("tail", [7, 0.6, 0, -0.1, math.nan, "wide", None])
def test_an_invalid_tail_probability_is_rejected(tail):
    with pytest.raises(InputError, match="tail probability"):
        Setting(tail=tail)
