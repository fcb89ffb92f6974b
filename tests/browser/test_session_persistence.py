"""Test that session state survives a reload, a lost connection and a restart, and is private to its user."""

import re
import time

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.driver import (
    download_file,
    enter_text,
    find_free_port,
    get_table_row,
    open_page,
    read_displayed_values,
    run_server,
    select_option,
    upload_file,
    wait_until_idle,
)
from tests.browser.relay import TcpProxy
from tests.support.helpers import CLINIC, format_scores_csv, sample_binormal

pytestmark = pytest.mark.browser

PRIVATE_CSV = format_scores_csv(*sample_binormal(200)).replace("score,", "troponin,")


def get_threshold_input(page):
    return page.get_by_role("textbox", name="Threshold value")


def upload_and_pin_threshold(page):
    upload_file(page, "secret.csv", PRIVATE_CSV)
    expect(page.locator(".sentence")).to_contain_text("troponin")
    enter_text(page, "Threshold value", "0.777")
    page.get_by_role("button", name="Pin this threshold").click()
    expect(page).to_have_url(re.compile("pin=0.777"))
    return page


def assert_state_restored(page):
    expect(page.locator(".sentence")).to_contain_text("troponin")
    expect(get_threshold_input(page)).to_have_value("0.777")
    expect(page.locator(".pins button")).to_have_text(["0.777"])


def test_reload_and_back_navigation_keep_the_file_and_a_shared_link_exposes_no_data(open_app):
    page = upload_and_pin_threshold(open_app())
    page.reload()
    assert_state_restored(page)
    open_page(page, "Export")
    select_option(page, "Threshold to export", "Miss no one")
    expect(page).to_have_url(re.compile("chosen=Miss"))
    lead_text = page.locator("p.lead").inner_text()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("p.lead")).to_have_text(lead_text)
    page.go_back()
    assert_state_restored(page)
    wait_until_idle(page)
    assert not re.search("secret|troponin", page.url)

    second_session = open_app(page.url.split("/", 3)[3])
    expect(second_session.get_by_text("Links never hold data")).to_be_visible()
    expect(second_session.locator("[data-count]")).to_have_count(0)
    upload_file(second_session, "their copy.csv", PRIVATE_CSV)
    assert_state_restored(second_session)


def test_a_duplicated_tab_has_independent_state(open_app):
    page = upload_and_pin_threshold(open_app())
    with page.expect_popup() as popup_info:
        page.evaluate("() => { window.open(location.href) }")  # the new tab gets a copy of sessionStorage
    assert_state_restored(popup_info.value)
    enter_text(popup_info.value, "Threshold value", "0.1")
    expect(popup_info.value).to_have_url(re.compile("threshold=0.1$"))
    page.reload()
    assert_state_restored(page)


def test_state_survives_a_lost_connection(open_app):
    with run_server(STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="1") as (base_url, _), TcpProxy(base_url) as proxy:
        page = upload_and_pin_threshold(open_app("?data=clinic&threshold=400", proxy.base_url))
        select_option(page, "Example", "Clinic")
        expect(get_threshold_input(page)).to_have_value("400")
        enter_text(page, "Threshold value", "780")
        expect(page).to_have_url(re.compile("threshold=780"))
        proxy.disconnect_all()
        disconnect_time = page.evaluate("Date.now()")
        expect(page.get_by_test_id("stApp")).not_to_have_attribute("data-test-connection-state", "CONNECTED")
        page.get_by_role("button", name="Pin this threshold").click(force=True)
        # Wait until Streamlit's session has expired.
        page.wait_for_function("(since) => Date.now() - since > 3000", arg=disconnect_time)
        proxy.is_online = True
        expect(page.locator(".pins button:not(.landmark)")).to_have_text(["780"])
        open_page(page, "Export")
        expect(page.locator("p.lead")).to_contain_text("cell_count >= 780")
        report_html = (
            download_file(page, page.get_by_role("button", name="Download the report"))
            .path()
            .read_text(encoding="utf-8")
        )
        assert "<h1>sick when cell_count &gt;= 780</h1>" in report_html
        select_option(page, "Example", "secret.csv")
        open_page(page, "Explore")
        assert_state_restored(page)


def test_a_server_restart_keeps_the_plan_and_requests_the_file_by_name(open_app):
    port = find_free_port()
    with run_server(port=port) as (base_url, _):
        page = upload_and_pin_threshold(open_app(base_url=base_url))
        wait_until_idle(page)
    with run_server(port=port):
        for _ in range(2):
            expect(page.get_by_text("Upload secret.csv to go on")).to_be_visible()
            expect(page.locator("[data-count], .loaded")).to_have_count(0)
            page.reload()
        wait_until_idle(page)
        upload_file(page, "secret.csv", PRIVATE_CSV)
        assert_state_restored(page)


def test_typed_input_is_applied_before_an_immediate_click(open_app):
    page = open_app()
    get_threshold_input(page).fill("620")
    page.get_by_role("button", name="Pin this threshold").click()
    expect(page.locator(".pins button:not(.landmark)")).to_have_text(["620"])
    open_page(page, "Strategies")
    page.get_by_role("textbox", name="A miss costs").fill("€1,250.50")
    page.get_by_role("textbox", name="Prevalence").fill("2")
    page.get_by_role("link", name="Export").click()
    expect(page.get_by_text("Costs were €1,250.50 per false negative")).to_contain_text("a prevalence of 2%")


def test_strategies_page_view_state_survives_a_reload(open_app):
    page = open_app("strategies")
    for interval_method in ("Exact", "Wilson"):
        page.get_by_role("button", name="More").click()
        page.get_by_role("radio", name=interval_method).check()
        page.keyboard.press("Escape")
        expect(page).to_have_url(re.compile("interval=exact" if interval_method == "Exact" else "/strategies$"))
    page.get_by_role("button", name="Remove Miss no one").click()
    expect(page.locator("p.lead")).to_contain_text(re.compile("Balanced.*Waste no money"))
    page.get_by_text("Per 1,000").click()
    select_option(page, "and", "Treat no one")
    expect(page.locator("p.lead")).to_contain_text("Treat no one")
    lead_text = page.locator("p.lead").inner_text()
    open_page(page, "Data")
    page.reload()
    open_page(page, "Strategies")
    expect(page.locator("p.lead")).to_have_text(lead_text)
    expect(page.locator(".caption span").first).to_have_text("Per 1,000 people")


def test_the_strategy_form_keeps_later_constraints_and_renames_the_strategy(open_app):
    page = open_app("strategies?strategy=Balanced+2:+max+f1")
    page.get_by_role("button", name="Edit Balanced 2").click()
    page.get_by_text("Build my own").click()
    for label, metric, bound in (("as long as", "Recall", "80%"), ("and", "Precision", "70%")):
        page.get_by_role("dialog").get_by_role("combobox", name=label).first.click()
        page.get_by_role("option", name=metric, exact=True).click()
        expect(page.get_by_role("textbox", name="Level").last).to_have_value("")
        page.get_by_role("textbox", name="Level").last.fill(bound)
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text(f"{metric.lower()} >= {bound}")
    page.get_by_role("combobox", name="as long as").fill("no cond")
    page.get_by_role("option", name="no condition").click()
    expect(page.get_by_role("dialog")).to_contain_text("max f1 if precision >= 70%")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Edit My strategy").click()
    page.get_by_text("Type it").click()
    enter_text(page, "Strategy", "Ours: max mcc")
    expect(page.get_by_role("dialog")).to_contain_text("max mcc")
    page.get_by_role("button", name="Save").click()
    expect(get_table_row(page, "Ours")).to_contain_text("max mcc")


def test_case_list_updates_with_the_threshold_and_a_cell_download_has_all_its_rows(open_app):
    page, frame = open_app("export?threshold=900"), pd.read_csv(CLINIC)
    false_negatives = frame[(frame.diagnosis == "sick") & (frame.cell_count < 900)]
    page.get_by_role("tab", name="The cases").click()
    expect(page.get_by_role("combobox", name="Cell of the matrix")).to_have_value(
        f"sick, missed ({len(false_negatives)})"
    )
    downloaded_rows = pd.read_csv(download_file(page, page.get_by_role("button", name="This cell's rows")).path())
    assert sorted(downloaded_rows.patient_id) == sorted(false_negatives.patient_id)
    select_option(page, "Threshold to export", "Miss no one")
    expect(page.get_by_role("combobox", name="Cell of the matrix")).to_have_value("sick, missed (14)")


def test_a_saved_study_restores_the_state_in_another_session(open_app):
    page = upload_and_pin_threshold(open_app())
    open_page(page, "Export")
    page.get_by_role("button", name="Save the study").click()
    study_without_data, study_with_data = (
        download_file(page, page.get_by_role("button", name=button_name))
        for button_name in ("Without the data", "With every row")
    )
    assert study_without_data.suggested_filename == "secret.cutline"
    second_session = open_app()
    upload_file(second_session, "secret.cutline", study_without_data.path().read_bytes())
    expect(second_session.get_by_text("Upload secret.csv to go on")).to_be_visible()
    upload_file(second_session, "secret.csv", PRIVATE_CSV)
    assert_state_restored(second_session)
    third_session = open_app()
    upload_file(third_session, "secret.cutline", study_with_data.path().read_bytes())
    assert_state_restored(third_session)
    open_page(page, "Explore")
    assert read_displayed_values(third_session) == read_displayed_values(second_session) == read_displayed_values(page)


def test_rejected_pasted_text_stays_in_the_text_area(open_app):
    page = open_app("data")
    page.get_by_role("button", name="Paste from a spreadsheet").click()
    page.get_by_role("textbox").fill("a\tb\n1\tx\n2\ty\n")
    page.get_by_role("button", name="Use this text").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Paste from a spreadsheet").click()
    expect(page.get_by_role("textbox")).to_have_value("a\tb\n1\tx\n2\ty\n")


def test_memory_is_freed_on_request_and_when_the_tab_closes(open_app):
    with run_server(STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="1") as (base_url, process):
        page, get_memory_info = open_app(base_url=base_url), psutil.Process(process.pid).memory_info

        def click_forget_button():
            open_page(page, "Data")
            page.get_by_role("button", name="Forget my data").click()
            expect(page.get_by_text("no longer in memory")).to_be_visible()

        for release_data in (click_forget_button, page.close):
            upload_file(page, "big.csv", "score,label\n" + "0.25,0\n0.75,1\n" * 3_000_000)
            expect(page.locator(".loaded")).to_contain_text("6,000,000 rows")
            wait_until_idle(page)
            rss_with_data, deadline = get_memory_info().rss, time.monotonic() + 60
            release_data()
            # The file, its scores and their sorted copy take 138 MB.
            while get_memory_info().rss > rss_with_data - 110e6:
                assert time.monotonic() < deadline
                time.sleep(0.2)
