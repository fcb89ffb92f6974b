"""Test the interactive panel without a server, in a report and a notebook, and the app started from Python."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from cutline import explore
from tests.browser.driver import drag_panel_slider, find_free_port, read_displayed_values
from tests.support.helpers import CLINIC, sample_binormal
from tests.support.multiclass_data import DIGITS

pytestmark = pytest.mark.browser


def test_report_slider_works_offline_and_embeds_no_individual_score(browser, tmp_path):
    labels, scores = sample_binormal(300)
    explore({"score": scores, "label": labels}, at=0.5, output=(report_path := tmp_path / "report.html"), format="html")
    page = browser.new_context(offline=True).new_page()
    page.goto(report_path.as_uri())
    samples = drag_panel_slider(page, page.locator("[data-panel]"))
    assert len(set(samples)) == 3
    for threshold, headline in samples:
        assert headline.startswith(f"Finds {np.sum(scores[labels] >= threshold)} of {labels.sum()}")
    assert not [score for score in scores if f"{score:.8f}"[:-1] in report_path.read_text(encoding="utf-8")]
    page.get_by_role("textbox").fill("1,001")
    page.keyboard.press("Enter")
    expect(page.get_by_role("textbox")).to_have_value("1")


def test_several_notebook_outputs_work_on_one_page_and_each_is_small(browser):
    column_name = "</script><img src=x onerror=alert(1)>'"
    studies = [
        explore(pd.read_csv(CLINIC).rename(columns={"cell_count": column_name})),
        explore(DIGITS),
        explore(matrix="tp=1,fp=3,fn=1,tn=95"),
    ]
    outputs, page, errors = [study._repr_html_() for study in studies], browser.new_page(), []
    page.on("pageerror", errors.append)
    page.set_content("".join(outputs))
    panels = page.locator("[data-panel]")
    assert [len(set(drag_panel_slider(page, panels.nth(index)))) for index in (0, 1)] == [3, 3]
    expect(panels.first.locator(".sentence")).to_contain_text(column_name)
    expect(panels.last.locator("[data-count=tn]")).to_have_text("95")
    assert (errors, page.locator("img").count(), max(map(len, outputs)) < 300_000) == ([], 0, True)


def test_a_study_opens_the_app(open_app):
    labels, scores = sample_binormal(300)
    app = explore({"score": scores, "label": labels}, at=0.5).app(port=find_free_port(), browser=False)
    try:
        base_url, _, key_query = app.address.rpartition("/")
        page = open_app(key_query, base_url)
        expect(page.locator(".loaded")).to_contain_text("300 rows")
        assert read_displayed_values(page)[1][0] == np.sum(scores[labels] >= 0.5)
        app.process.stdin.close()  # simulates the exit of the parent Python process
        assert app.process.wait(20) == 0
    finally:
        app.process.kill()
