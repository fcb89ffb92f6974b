import re

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from statsmodels.stats.proportion import proportion_confint

from tests.browser.driver import (
    download_file,
    enter_text,
    get_slider_point,
    get_table_row,
    open_page,
    read_displayed_values,
    select_option,
    upload_file,
    wait_until_idle,
)
from tests.support.helpers import CLINIC, FRAUD, ROOT, extract_command
from tests.support.real_world_files import AMBIGUOUS_FILES, AUC, IS_POSITIVE, RISK_GRADE

pytestmark = pytest.mark.browser


def test_an_edited_strategy_survives_a_reload_and_opens_in_explore(open_app):
    page = open_app("strategies")
    page.get_by_role("button", name="Edit Miss no one").click()
    enter_text(page, "Find at least", "120")
    expect(page.get_by_role("alert")).to_contain_text("cannot be 120%")
    enter_text(page, "Find at least", "90")
    expect(page.get_by_role("dialog")).to_contain_text("Find at least 90%")
    page.get_by_role("textbox", name="Name").fill("Our policy")
    page.get_by_role("button", name="Save").click()
    expect(get_table_row(page, "Our policy")).to_contain_text("at least 90%")
    expect(page.get_by_role("dialog")).to_have_count(0)
    enter_text(page, "A miss costs", "lots")
    expect(page.get_by_role("alert")).to_contain_text("must be a number")
    enter_text(page, "A miss costs", "750")
    enter_text(page, "Prevalence", "2")
    expect(page).to_have_url(re.compile("cost_fn=750.*prevalence=0.02"))
    page.reload()
    expect(get_table_row(page, "Our policy")).to_contain_text("at least 90%")
    expect(page.get_by_role("textbox", name="A miss costs")).to_have_value("750")
    expect(page.get_by_text("restated for a prevalence of 2%")).to_be_visible()
    page.get_by_role("button", name="Remove Balanced").click()
    expect(get_table_row(page, "Weigh misses")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(get_table_row(page, "Weigh misses")).to_be_visible()
    page.get_by_role("button", name="Explore Our policy").click()
    expect(page.locator("[data-live=recall]")).to_have_text(re.compile(r"^90\.\d%"))
    initial_cost = page.locator("[data-live=cost]").inner_text()
    page.mouse.move(*get_slider_point(page, 0.6))
    page.mouse.down()
    expect(page.locator("[data-live=cost]")).not_to_have_text(initial_cost)
    page.mouse.up()
    wait_until_idle(page)
    page.go_back()
    expect(page).to_have_title("Strategies · Cutline")


def test_a_cost_strategy_built_in_the_form_shows_the_default_cost_input(open_app):
    page = open_app("strategies?data=cancer")
    page.get_by_role("button", name="Add a strategy").click()
    page.get_by_text("Build my own").click()
    select_option(page, "Goal", "Minimise")
    page.get_by_role("combobox", name="Metric").fill("Cost")
    page.get_by_role("option", name="Cost", exact=True).click()
    select_option(page, "as long as", "Recall")
    enter_text(page, "Level", "98%")
    expect(page.get_by_role("dialog")).to_contain_text("min cost if recall >= 98%")
    page.get_by_role("button", name="Save").click()
    expect(get_table_row(page, "My strategy")).to_contain_text(">=")
    expect(page.get_by_role("textbox", name="A miss costs")).to_have_value("10")


def test_an_invalid_link_shows_an_error_and_uses_the_defaults(open_app):
    page = open_app("?threshold=600&strategy=max+recal")
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "recall"')
    assert read_displayed_values(page)[0] == 550


def test_validate_page_shows_bootstrap_external_and_split_validation(open_app):
    page = open_app("validate?pin=550")
    lead_text = page.locator(".lead").inner_text()
    assert lead_text.startswith("On cases it has not seen")
    page.get_by_text("Put this in the report").click()
    expect(page).to_have_url(re.compile("bootstrap="))
    expect(page.locator(".lead")).to_have_text(lead_text)
    page.get_by_role("tab", name="Unseen data").click()
    expect(page.locator("input[type=file]")).to_have_count(2)
    validation_frame = pd.read_csv(CLINIC)[:500].eval("cell_count = cell_count - 150").drop(columns="patient_id")
    upload_file(page, "later.csv", validation_frame.to_csv(index=False), input_index=1)
    expect(page.locator(".lead")).to_contain_text("On later.csv (500 cases), “Miss no one” breached recall >= 99.0%")
    expected_tp = ((validation_frame.diagnosis == "sick") & (validation_frame.cell_count >= 550)).sum()
    expect(get_table_row(page, "Fixed at 550").get_by_role("cell").first).to_have_text(str(expected_tp))
    page.get_by_text("Rows of this file").click()
    select_option(page, "Split by", "site")
    expect(page.get_by_role("combobox", name="Test rows")).to_be_enabled()
    select_option(page, "Test rows", "north")
    expect(page.locator(".lead")).to_contain_text("the rows where site is north")


def test_compare_page_results_appear_in_an_offline_reproducible_report(open_app, browser, cli, tmp_path, monkeypatch):
    page = open_app("?data=fraud")
    _, counts = read_displayed_values(page)
    open_page(page, "Compare")
    expect(page.locator(".lead")).to_contain_text("new_model has the highest AUC")
    get_table_row(page, "old_model").get_by_role("button", name="Compare").click()
    expect(page.locator(".lead").last).to_contain_text("new_model separates the classes better than old_model")
    page.get_by_role("tab", name="Subgroups").click()
    expect(page.locator(".lead").last).to_contain_text("for phone")
    page.get_by_text("Put this in the report").click()
    expect(page).to_have_url(re.compile("group=segment"))
    subgroup_summary = page.locator(".lead").inner_text()
    page.get_by_role("tab", name="Calibration").click()
    page.get_by_text("This score is a probability").click()
    expect(page.get_by_text("Brier score")).to_be_visible()
    open_page(page, "Export")
    download_file(page, page.get_by_role("button", name="Download the report")).save_as(
        report_path := tmp_path / "downloaded.html"
    )

    with browser.new_context(offline=True) as context:
        report_page, request_urls = context.new_page(), []
        report_page.on("request", lambda request: request_urls.append(request.url))
        report_page.goto(report_path.as_uri())
        expect(report_page.locator("h1")).to_have_text("fraud when new_model >= 0.1")
        expect(report_page.locator("header .cell b")).to_have_text([f"{counts[index]:,}" for index in (0, 2, 1, 3)])
        expect(report_page.locator(".lead", has_text=subgroup_summary)).to_be_visible()
        expect(report_page.locator(".canvas:has(.trace)")).to_have_count(11)
        assert request_urls == [report_path.as_uri()]
    report_html = report_path.read_text(encoding="utf-8")
    # The report's command runs from the repository root if `cutline` is not on the PATH.
    monkeypatch.chdir(ROOT if "own folder" in report_html else FRAUD.parent)
    assert cli(*extract_command(report_html)[2:-2])[1] == report_html


def test_export_page_provides_code_row_decisions_and_figures(open_app):
    page = open_app("export?data=trap")
    page.get_by_role("tab", name="The rule as code").click()
    expect(page.get_by_text("AS DOUBLE PRECISION) >= 550")).to_be_visible()
    page.get_by_role("tab", name="The cases").click()
    expect(page.get_by_role("gridcell", name="480", exact=True, include_hidden=True)).to_be_attached()
    decisions = pd.read_csv(download_file(page, page.get_by_role("button", name="Every row")).path())
    assert decisions["outcome"].value_counts().to_dict() == {"cleared": 95, "false alarm": 3, "found": 1, "missed": 1}
    page.get_by_role("tab", name="Tables and figures").click()
    expect(page.locator(".canvas:has(svg)")).to_have_count(4)
    svg_path, png_path = (
        download_file(page, page.get_by_role("button", name=f"Scores of each class as {image_format}")).path()
        for image_format in ("SVG", "PNG")
    )
    assert "D 550" in svg_path.read_text(encoding="utf-8")
    assert Image.open(png_path).info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_a_table_is_copied_in_publication_format(open_app):
    page = open_app("export?data=trap", permissions=["clipboard-read"])
    page.get_by_role("button", name="Copy the table").first.click()
    low, high = proportion_confint(95, 98, method="wilson")
    assert f"96.9 ({100 * low:.1f}–{100 * high:.1f})\t95/98" in page.evaluate("navigator.clipboard.readText()")
    assert "text/html" in page.evaluate("async () => (await navigator.clipboard.read())[0].types")


@pytest.mark.parametrize("example", ["clinic", "trap", "cancer", "fraud", "digits", "counts"])
def test_validate_and_compare_pages_open_with_a_result_table(open_app, example):
    page = open_app(f"validate?data={example}")
    expect(page.locator(".cutline table").first).to_be_visible()
    open_page(page, "Compare")
    expect(page.locator(".cutline table").first).to_be_visible()


def test_the_sidebar_closes_after_navigation_on_a_phone(open_app):
    page = open_app(viewport={"width": 390, "height": 800})
    page.get_by_test_id("stExpandSidebarButton").click()
    open_page(page, "Learn")
    expect(page.get_by_role("link", name="Learn")).not_to_be_in_viewport()


def test_focus_moves_to_another_element_when_a_row_is_removed(open_app):
    page = open_app("strategies")
    page.get_by_role("button", name="Remove Balanced").press("Enter")
    expect(get_table_row(page, "Weigh misses")).to_have_count(0)
    expect(page.locator(".cutline :focus")).to_have_count(1)


def test_data_page_loads_pasted_text_and_resolves_an_ambiguous_decimal_separator(open_app):
    page = open_app("data")
    page.get_by_role("button", name="Paste from a spreadsheet").click()
    page.get_by_role("textbox").fill("score\tlabel\n1,286\ttak\n950\tnie\n\ttak\n")
    page.get_by_role("button", name="Use this text").click()
    expect(page.get_by_text("could mean 1.286 or 1286")).to_be_visible()
    page.get_by_role("button", name="It means 1286").click()
    expect(page.get_by_text("could mean")).to_have_count(0)
    expect(page.get_by_text("1 of 2 positive rows has no score. See row 4.")).to_be_visible()


def test_learn_page_updates_the_dot_plot_and_its_text_matches_its_metrics(open_app):
    page = open_app("learn")
    page.mouse.move(*get_slider_point(page, 0.5))
    page.mouse.down()
    page.mouse.move(*get_slider_point(page, -0.01))
    expect(page.locator(".crowd .dot.tp")).to_have_count(20)
    expect(page.locator(".crowd .dot.fp")).to_have_count(80)
    expect(page.locator("[data-live=f1]").first).to_have_text("0.333")
    page.mouse.up()
    for metric_name, expected_text in (("macro_f1", "0.656"), ("f1_of_macros", "0.672")):
        expect(page.locator(f"[data-live={metric_name}]")).to_have_text(expected_text)
        expect(page.locator(".prose p", has_text=expected_text)).to_be_visible()


def test_ambiguities_are_resolved_in_sequence_and_ordinal_levels_label_the_slider(open_app):
    page = open_app()
    upload_file(page, "pycaret.csv", AMBIGUOUS_FILES["PyCaret 2"][0])
    for button_name in ("Survived", "The confidence in Label"):
        page.get_by_role("button", name=button_name).click()
    expect(page.get_by_text(f"AUC {AUC:.3f}")).to_be_visible()
    upload_file(page, "dipstick.csv", AMBIGUOUS_FILES["grades alone"][0])
    page.get_by_role("button", name="neg < trace").click()
    enter_text(page, "Threshold value", "trace")
    expect(page).to_have_url(re.compile("threshold=1$"))
    page.get_by_role("slider").press("ArrowRight")
    expect(page.get_by_role("textbox", name="Threshold value")).to_have_value("1+")
    expect(page.locator("[data-count=tp]")).to_have_text(str((IS_POSITIVE & (RISK_GRADE > 1)).sum()))
