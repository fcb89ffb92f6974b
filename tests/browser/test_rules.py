import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.driver import (
    enter_text,
    get_slider_point,
    get_table_row,
    open_page,
    select_option,
    upload_file,
    wait_until_idle,
)
from tests.support.helpers import CLINIC
from tests.support.visit_data import make_visits_frame

pytestmark = pytest.mark.browser

CLINIC_FRAME = pd.read_csv(CLINIC)


def assert_zone_counts_and_get_thresholds(page):
    """Assert that the six counts on `page` match the grey zone's two thresholds, and return the thresholds.

    The counts and thresholds are read atomically.
    """
    thresholds, counts = page.evaluate(
        """() => [[...document.querySelectorAll('.typed')].map((field) => Number(field.value)),
            [...document.querySelectorAll('[data-count]')].map((cell) => Number(cell.textContent.replace(',', '')))]"""
    )
    zone_codes = 2 - np.digitize(CLINIC_FRAME.cell_count, thresholds)
    assert counts == np.bincount(3 * (CLINIC_FRAME.diagnosis != "sick") + zone_codes, minlength=6).tolist()
    return thresholds


def test_each_grey_zone_threshold_responds_to_the_mouse_and_the_keyboard(open_app):
    page = open_app()
    page.get_by_role("button", name="Grey zone").click()
    expect(page.locator(".headline")).to_contain_text("missing 14 sick; rules in 24%, with 9 false alarms")
    wait_until_idle(page)
    for dragged_index, fractions in ((0, (0.24, 0.1, 0.3)), (1, (0.47, 0.7, 0.4, 0.05))):
        initial_thresholds, threshold_history = assert_zone_counts_and_get_thresholds(page), []
        page.mouse.move(*get_slider_point(page, fractions[0]))
        page.mouse.down()
        for fraction in fractions:
            page.mouse.move(*get_slider_point(page, fraction), steps=3)
            threshold_history.append(assert_zone_counts_and_get_thresholds(page))
        page.mouse.up()
        page.wait_for_function(
            "() => !cutline.pendingEvents.length && "
            "document.querySelector('.panel').parentNode.slider.handles.every((handle) => !handle.isStale)"
        )
        assert len({thresholds[dragged_index] for thresholds in threshold_history}) == len(fractions)
        assert {thresholds[1 - dragged_index] for thresholds in threshold_history} == {
            initial_thresholds[1 - dragged_index]
        }
    rule_out, rule_in = assert_zone_counts_and_get_thresholds(page)
    assert rule_out == rule_in  # the thresholds cannot cross
    page.get_by_role("slider", name="Rule-in line").press("PageUp")
    assert (thresholds := assert_zone_counts_and_get_thresholds(page))[1] > rule_in
    page.get_by_role("button", name="Keep this grey zone").click()
    expect(page.get_by_text("Added this grey zone")).to_be_visible()
    page.reload()
    wait_until_idle(page)
    assert assert_zone_counts_and_get_thresholds(page) == thresholds
    open_page(page, "Export")
    page.get_by_role("tab", name="The rule as code").click()
    expect(page.locator("code").first).to_contain_text("return 'grey'")


def test_each_numeric_band_gets_its_own_threshold(open_app):
    page, data = open_app(), make_visits_frame(1500)
    upload_file(page, "visits.csv", data.to_csv(index=False))
    expect(page.locator(".headline")).to_contain_text(f"of {data.label.sum()} positive")
    open_page(page, "Compare")
    page.get_by_role("tab", name="Subgroups").click()
    select_option(page, "Group by", "seen")
    expect(page.get_by_text("Recall over time")).to_be_visible()
    select_option(page, "Group by", "age")
    enter_text(page, "Bands start at", "50, 75")
    expect(get_table_row(page, "50 to under 75")).to_be_visible()
    page.get_by_role("button", name="Give each group its own").click()
    expect(page.get_by_text("Balanced, by group: each group")).to_be_visible()
    cells, oldest_band = get_table_row(page, "75 and over").get_by_role("cell"), data[data.age >= 75]
    threshold = float(cells.first.inner_text().removeprefix(">="))
    expect(cells.nth(1)).to_have_text(str(oldest_band.label[oldest_band.score >= threshold].sum()))
