import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import confusion_matrix

from tests.browser.driver import (
    download_file,
    enter_text,
    get_slider_point,
    get_table_row,
    open_page,
    select_option,
    upload_file,
    wait_until_idle,
)
from tests.support.multiclass_data import DIGITS, build_pet_frame, predict_top_class

pytestmark = pytest.mark.browser

DIGITS_FRAME = pd.read_csv(DIGITS)


def assert_matrix_and_get_threshold(page):
    """Assert that the confusion matrix on `page` matches its threshold, and return that threshold.

    Both are read atomically.
    """
    threshold, cell_counts = page.evaluate(
        """() => [Number(document.querySelector('.typed').value),
            [...document.querySelectorAll('[data-square]')].map((square) => Number(square.textContent))]"""
    )
    scores = DIGITS_FRAME.iloc[:, 1:].to_numpy()
    predictions = pd.Series(scores.argmax(axis=1)).where(scores.max(axis=1) >= threshold, 10)
    assert cell_counts == confusion_matrix(DIGITS_FRAME.digit, predictions, labels=range(11))[:10].ravel().tolist()
    return threshold


def test_multiclass_matrix_updates_during_a_drag_and_opens_cell_and_class_views(open_app):
    page, thresholds = open_app("?data=digits"), set()
    page.mouse.move(*get_slider_point(page, 0.1))
    page.mouse.down()
    for fraction in (0.8, 0.5, 0.05, 0.15):
        page.mouse.move(*get_slider_point(page, fraction), steps=3)
        thresholds.add(threshold := assert_matrix_and_get_threshold(page))
    page.mouse.up()
    assert len(thresholds) == 4
    cell_count = page.get_by_title("8, taken for 1").text_content()
    page.get_by_title("8, taken for 1").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"8, taken for 1: {cell_count} cases")
    cell_rows = pd.read_csv(download_file(page, page.get_by_role("button", name="Download", exact=True)).path())
    assert (len(cell_rows), set(cell_rows.digit)) == (int(cell_count), {8})
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Open 8 against the rest").click()
    expect(page.locator(".headline")).to_contain_text("of 174 class 8")
    enter_text(page, "Threshold value", "0.123")
    open_page(page, "Strategies")
    expect(get_table_row(page, "Miss no one")).to_be_visible()
    page.get_by_role("button", name="All classes").click()
    expect(get_table_row(page, "Sure calls only")).to_contain_text("99.0%")
    open_page(page, "Explore")
    page.reload()
    wait_until_idle(page)
    assert assert_matrix_and_get_threshold(page) == threshold
    page.get_by_role("button", name="Open 8 against the rest").click()
    expect(page.get_by_role("textbox", name="Threshold value")).to_have_value("0.123")
    open_page(page, "Export")
    page.get_by_role("button", name="Save the study").click()
    study_bytes = download_file(page, page.get_by_role("button", name="Without the data")).path().read_bytes()
    upload_file(second_session := open_app(), "digits.cutline", study_bytes)
    second_session.get_by_role("button", name="All classes").click()
    expect(second_session.locator(".heat")).to_be_visible()
    assert assert_matrix_and_get_threshold(second_session) == threshold


def test_typed_count_matrix_supports_pins_prevalence_adjustment_and_link_sharing(open_app):
    page = open_app()
    select_option(page, "Example", "Type four counts")
    expect(get_table_row(page, "macro mean")).to_contain_text("0.656")
    page.get_by_role("button", name="Pin this matrix").click()
    tp_input = page.get_by_role("textbox", name="TP")
    tp_input.fill("")
    tp_input.press_sequentially("27")
    expect(page.locator(".headline")).to_have_text("Finds 27 of 28 positive; 3 false alarms")
    enter_text(page, "FN", "many")
    expect(page.get_by_role("alert")).to_contain_text("FN must be a number")
    enter_text(page, "FN", "3")
    enter_text(page, "Prevalence", "50")
    expect(get_table_row(page, "positive")).to_contain_text("96.7%")
    second_session = open_app(page.url[page.url.index("?") :])
    expect(get_table_row(second_session, "Recall of positive")).to_contain_text("90.0%")
    expect(get_table_row(second_session, "Recall of positive")).to_contain_text("50.0%")
    for page_name in ("Strategies", "Validate", "Compare", "Data", "Export"):
        open_page(second_session, page_name)
    expect(second_session.get_by_text("We analysed a two-by-two table")).to_be_visible()


def test_column_form_switches_from_class_scores_to_predicted_labels(open_app):
    page, frame = open_app(), build_pet_frame()
    upload_file(page, "calls.csv", frame.assign(pred=predict_top_class(frame)).to_csv(index=False))
    expect(page.get_by_role("slider")).to_be_visible()
    expect(page.locator(".headline")).to_contain_text("Decides all cases")
    page.get_by_role("button", name="Change columns").click()
    page.get_by_role("radio", name="Predicted labels").click()
    expect(page.get_by_role("combobox", name="as predicted in")).to_be_visible()
    submit_button = page.get_by_role("button", name="Use these columns")
    wait_until_idle(page)
    expect(submit_button).to_have_count(1)  # the previous form's button stays until the script run ends
    submit_button.click()
    expect(
        page.get_by_text(f"Calls {(predict_top_class(frame) == frame.label).mean():.1%} of cases rightly")
    ).to_be_visible()
    expect(page.get_by_role("slider")).to_have_count(0)
    page.get_by_role("button", name="Open cat against the rest").click()
    expect(page.locator("[data-count=tp]")).to_have_text(
        str(((predict_top_class(frame) == "cat") & (frame.label == "cat")).sum())
    )


def test_count_inputs_stay_consistent_with_the_results(open_app):
    page = open_app("?data=counts")
    tp_input, fn_input = (page.get_by_role("textbox", name=cell) for cell in ("TP", "FN"))
    page.get_by_role("button", name="Pin this matrix").click()
    enter_text(page, "TP", "7")
    expect(page.locator(".headline")).to_contain_text("Finds 7 of 8")
    tp_input.select_text()
    tp_input.press_sequentially("7")  # the value is unchanged, so no change event fires
    page.get_by_role("button", name="Show Pin 1").click()
    expect(page.locator(".headline")).to_contain_text("Finds 1 of 2")
    expect(tp_input).to_have_value("1")
    enter_text(page, "FN", "0")
    enter_text(page, "TP", "0")
    expect(page.get_by_role("alert")).to_contain_text("both 0")
    fn_input.select_text()
    fn_input.press_sequentially("12")
    expect(page.locator(".headline")).to_contain_text("Finds 0 of 12")
    expect(tp_input).to_have_value("0")
