import re

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect
from sklearn.metrics import confusion_matrix

from tests.browser.driver import (
    enter_text,
    get_slider_point,
    open_page,
    read_displayed_values,
    run_server,
    select_option,
    upload_file,
    wait_until_idle,
)
from tests.support.helpers import CLINIC, format_scores_csv, sample_binormal

pytestmark = pytest.mark.browser

CLINIC_FRAME = pd.read_csv(CLINIC)
CLINIC_LABELS_AND_SCORES = (CLINIC_FRAME.diagnosis == "sick", CLINIC_FRAME.cell_count)

MARKER_DISTANCES_SCRIPT = """() => [...document.querySelectorAll('.marker')].map((marker) => {
    const box = marker.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
    const plot = marker.closest('.plot'), index = [...plot.querySelectorAll('.marker')].indexOf(marker);
    const path = plot.querySelectorAll('path[stroke]')[index], screenMatrix = path.getScreenCTM();
    let minDistance = Infinity;
    for (let offset = 0; offset < path.getTotalLength(); offset += 1) {
        const point = path.getPointAtLength(offset).matrixTransform(screenMatrix);
        minDistance = Math.min(minDistance, Math.hypot(point.x - x, point.y - y));
    }
    return minDistance;
})"""


def assert_counts_and_get_threshold(page, labels, scores):
    threshold, counts = read_displayed_values(page)
    tn, fp, fn, tp = confusion_matrix(labels, scores >= threshold).ravel()
    assert counts == (tp, fp, fn, tn)
    expect(page.locator("[data-live=recall]")).to_have_text(re.compile(rf"^{100 * tp / (tp + fn):.1f}%|99\.9"))
    return threshold


def get_center_x(locator):
    bounding_box = locator.bounding_box()
    return bounding_box["x"] + bounding_box["width"] / 2


def test_counts_markers_and_slider_update_during_a_drag(open_app):
    page, (labels, scores) = open_app(), sample_binormal(5000)
    scores = np.exp(2 * scores)
    upload_file(page, "mine.csv", format_scores_csv(labels, scores))
    expect(page.locator(".headline")).to_contain_text(f"of {labels.sum():,} positive")
    wait_until_idle(page)
    page.mouse.move(*get_slider_point(page, 0.3))
    page.mouse.down()
    thresholds = []
    for fraction in (0.35, 0.5, 0.7):
        page.mouse.move(*get_slider_point(page, fraction), steps=3)
        thresholds.append(assert_counts_and_get_threshold(page, labels, scores))
        distances = page.evaluate(MARKER_DISTANCES_SCRIPT)
        assert len(distances) == 5
        assert max(distances) < 2.5
        for selector in (".thumb", ".stage .cutting-line"):
            assert get_center_x(page.locator(selector)) == pytest.approx(get_slider_point(page, fraction)[0], abs=2)
    page.mouse.up()
    assert thresholds == sorted(set(thresholds))
    expect(page).to_have_url(re.compile(f"threshold={thresholds[-1]:g}"))
    assert read_displayed_values(page)[0] == thresholds[-1]


def test_threshold_is_set_by_chart_drag_keyboard_touch_typing_and_pins(open_app):
    page = open_app(has_touch=True)
    page.mouse.move(get_center_x(page.locator(".stage .cutting-line")), 350)
    page.mouse.down()
    page.mouse.move(get_center_x(page.locator(".stage .ticks.x span", has_text="800")), 330, steps=4)
    assert assert_counts_and_get_threshold(page, *CLINIC_LABELS_AND_SCORES) == pytest.approx(800, abs=3)
    page.mouse.up()
    previous_values = read_displayed_values(page)
    page.keyboard.press("ArrowLeft")
    assert assert_counts_and_get_threshold(page, *CLINIC_LABELS_AND_SCORES) < previous_values[0]
    assert read_displayed_values(page)[1] != previous_values[1]
    page.touchscreen.tap(*get_slider_point(page, 0.2))
    assert assert_counts_and_get_threshold(page, *CLINIC_LABELS_AND_SCORES) < 400
    enter_text(page, "Threshold value", "612.345678901")
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", "612.345678901")
    assert assert_counts_and_get_threshold(page, *CLINIC_LABELS_AND_SCORES) == 612.345678901
    page.get_by_role("button", name="Pin this threshold").click()
    expect(page.get_by_role("button", name="Remove >= 612.345678901")).to_be_visible()
    page.get_by_role("button", name="Go to 335").click()
    assert assert_counts_and_get_threshold(page, *CLINIC_LABELS_AND_SCORES) == 335
    enter_text(page, "Threshold value", "many")
    expect(page.get_by_role("alert")).to_contain_text("must be a number")
    expect(page.get_by_role("textbox", name="Threshold value")).to_have_value("335")
    open_page(page, "Learn")
    page.mouse.click(*get_slider_point(page, 0.9))
    open_page(page, "Explore")
    assert assert_counts_and_get_threshold(page, *CLINIC_LABELS_AND_SCORES) == 335
    expect(page.locator(".pins button")).to_have_count(4)
    page.get_by_role("button", name="95% intervals").click()
    expect(page.locator("[data-live=recall_interval]")).to_contain_text(" to ")


def drag_slider_by_pixels(page, start_fraction, end_fraction):
    """Drag the slider from `start_fraction` to `end_fraction`, and return the threshold after each pixel."""
    (start_x, y), (end_x, _) = get_slider_point(page, start_fraction), get_slider_point(page, end_fraction)
    page.evaluate(
        """() => { window.thresholds = []; addEventListener('pointermove',
            (event) => event.buttons && thresholds.push(Number(document.querySelector('.typed').value))); }"""
    )
    page.mouse.move(round(start_x), y)
    page.mouse.down()
    for x in range(round(start_x) + 1, round(end_x)):
        page.mouse.move(x, y)
    page.mouse.up()
    return page.evaluate("thresholds")


@pytest.mark.parametrize("is_uploaded", [False, True])
def test_a_slow_drag_passes_through_every_round_value(open_app, is_uploaded):
    page = open_app()
    if is_uploaded:  # the same data, without the example's preset thresholds
        upload_file(page, "mine.csv", CLINIC_FRAME[["cell_count", "diagnosis"]].to_csv(index=False))
        expect(page.locator(".pins")).to_have_count(0)
        wait_until_idle(page)
    thresholds = drag_slider_by_pixels(page, 0.2, 0.47)
    assert set(range(310, 721, 5)) <= set(thresholds)
    assert thresholds == sorted(thresholds)
    assert len(set(thresholds)) > 0.95 * len(thresholds)


def test_clinic_preset_thresholds_are_slider_stops_but_not_fixed_strategies(open_app):
    page = open_app()
    expect(page.locator(".pins button")).to_have_text(["335", "550", "700"])
    for start_value, key in (("330", "ArrowRight"), ("340", "ArrowLeft")):
        enter_text(page, "Threshold value", start_value)
        expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", start_value)
        thresholds = [page.get_by_role("slider").press(key) or read_displayed_values(page)[0] for _ in range(6)]
        assert 335 in thresholds
        expect(page).to_have_url(re.compile(f"threshold={thresholds[-1]:g}"))
        wait_until_idle(page)
    open_page(page, "Strategies")
    expect(page.get_by_text("Fixed at")).to_have_count(0)


def test_a_drag_reaches_a_pin_that_is_not_round(open_app):
    assert 620.25 in drag_slider_by_pixels(open_app("?pin=620.25&threshold=400"), 0.39, 0.42)


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_results_fit_the_viewport_and_charts_use_the_theme_color(open_app, color_scheme):
    page = open_app("?data=trap", color_scheme=color_scheme)
    assert read_displayed_values(page) == (550, (1, 3, 1, 95))
    expect(page.locator(".verdict")).to_contain_text("96.0% does not beat the 98.0%")
    for selector in (".stage", ".matrix", ".per-class", ".verdict"):
        expect(page.locator(selector).first).to_be_in_viewport(ratio=1)
    assert page.locator(".three path[stroke]").first.evaluate(
        "(curve) => getComputedStyle(curve).stroke === getComputedStyle(curve.closest('.cutline')).color"
    )
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.querySelector('.stage svg').clientWidth < 400")
    assert page.get_by_test_id("stMain").evaluate("(main) => main.scrollWidth <= main.clientWidth")


def test_rapid_clicks_are_all_handled(open_app):
    page = open_app("?data=trap")
    page.evaluate(
        "() => document.querySelectorAll('[data-action=pin], [data-action=intervals]').forEach((b) => b.click())"
    )
    expect(page.locator(".pins button")).to_have_text(["550"])
    expect(page.locator("[data-live=recall_interval]")).to_be_visible()


def test_an_unknown_action_shows_an_error_and_is_acknowledged(open_app):
    page = open_app("?data=trap")
    page.evaluate("() => cutline.sendEvent('no_such_action', '')")
    expect(page.get_by_role("alert")).to_contain_text("Unknown action")
    page.wait_for_function("() => !cutline.pendingEvents.length")
    page.get_by_role("button", name="Pin this threshold").click()
    expect(page.locator(".pins button")).to_have_text(["550"])


def test_an_ambiguous_file_prompts_for_columns_and_an_inverted_score_can_be_flipped(open_app):
    page = open_app()
    upload_file(page, "stages.csv", "ferritin,stage\n" + "5,late\n9,early\n40,well\n80,well\n12,unsure\n" * 3)
    expect(page.get_by_text("Which column holds the true label?")).to_be_visible()
    expect(page.locator("[data-count]")).to_have_count(0)
    page.get_by_role("button", name="stage").click()
    select_option(page, "the class to find", "late")
    select_option(page, "the class to find", "early")
    expect(page.get_by_text('Will be left out: "unsure" (3).')).to_be_visible()
    page.get_by_role("button", name="Use these columns").click()
    expect(page.locator(".loaded")).to_contain_text("6 positive, 6 well; 3 left out")
    page.get_by_role("button", name="Flip the rule").click()
    expect(page.locator(".sentence")).to_contain_text("ferritin <=")
    expect(page.get_by_text("AUC 1.000")).to_be_visible()


def test_an_invalid_upload_keeps_the_data_and_an_edited_file_replaces_it(open_app):
    page, second_session, (labels, scores) = open_app(), open_app(), sample_binormal(60_000)
    upload_file(page, "mine.csv", format_scores_csv(labels, scores))
    expect(page.locator(".headline")).to_contain_text(f"of {labels.sum():,} positive")
    for content, expected_message in (
        ("score,label\n", "no rows"),
        ("score,label\n1,1\n2,1\n", "one class"),
        (format_scores_csv(labels, scores) + "x,1\n", '"x" in row'),
    ):
        wait_until_idle(page)
        upload_file(page, "bad.csv", content)
        expect(page.get_by_role("alert")).to_contain_text(expected_message)
        assert_counts_and_get_threshold(page, labels, scores)
    page.get_by_role("button", name="Leave those rows out").click()
    expect(page.locator(".loaded")).to_contain_text("1 left out")
    labels[30_000:30_005] = True
    wait_until_idle(page)
    upload_file(page, "mine.csv", format_scores_csv(labels, scores))
    expect(page.locator(".headline")).to_contain_text(f"of {labels.sum():,} positive")
    assert_counts_and_get_threshold(page, labels, scores)
    second_session.reload()
    wait_until_idle(second_session)
    assert_counts_and_get_threshold(second_session, *CLINIC_LABELS_AND_SCORES)


def test_user_text_is_escaped_on_every_page(open_app):
    page = open_app()
    score_column, positive_label = '<a href="//x">a</a> $b$ **c**', "![i](//x/i) :smile:"
    labels, scores = sample_binormal(300)
    frame = pd.DataFrame(
        {score_column: scores, "label": np.where(labels, positive_label, "no"), "<i>g": np.arange(300) % 3 * 2}
    )
    upload_file(page, "*a* `b`.csv", frame.to_csv(index=False))
    expect(page.get_by_text("*a* `b`.csv: Which")).to_be_visible()
    page.get_by_role("button", name=score_column).click()
    page.get_by_role("button", name=positive_label).click()
    expect(page.locator(".sentence")).to_contain_text(f"{positive_label} when {score_column}")
    expect(page.locator(".stage .xtitle")).to_have_text(score_column)
    for page_name in ("Strategies", "Export", "Data", "Explore"):
        open_page(page, page_name)
        expect(page.get_by_test_id("stMain").locator("a[href*='//x'], img, .katex")).to_have_count(0)


def test_a_new_server_opens_a_deep_link_and_uses_only_loopback(open_app, tmp_path):
    with run_server(working_directory=tmp_path) as (base_url, process):
        page = open_app("strategies", base_url)
        expect(page.get_by_role("rowheader", name="A Miss no one")).to_be_visible()
        expect(page.get_by_role("link", name="Learn")).to_be_visible()
        connections = psutil.Process(process.pid).net_connections()
        assert {
            endpoint.ip for connection in connections for endpoint in (connection.laddr, connection.raddr) if endpoint
        } == {"127.0.0.1"}
