"""Test the generated code for a rule, on the Export page and in the HTML report."""

import pytest
from playwright.sync_api import expect

from cutline import explore
from tests.browser.driver import open_page, upload_file, wait_until_idle
from tests.support.helpers import ACCURACY_TRAP

pytestmark = pytest.mark.browser


def copy_code_block(page, title):
    page.get_by_role("button", name=f"Copy {title}", exact=True).click()
    return page.evaluate("navigator.clipboard.readText()")


def test_each_code_block_has_a_copy_button(open_app):
    page = open_app("export?data=trap", permissions=["clipboard-read"])
    page.get_by_role("tab", name="The rule as code").click()
    page.get_by_role("radio", name="DuckDB").click()
    expect(page.get_by_text("TRY_CAST").first).to_be_visible()
    wait_until_idle(page)
    expected_code = explore(ACCURACY_TRAP, at=550, dialect="duckdb").code()
    assert len(expected_code) == 4
    assert {title: copy_code_block(page, title) for title in expected_code} == expected_code


def test_the_report_has_copy_buttons(browser, tmp_path):
    study = explore(ACCURACY_TRAP, at=550, output=(report_path := tmp_path / "report.html"))
    with browser.new_context(permissions=["clipboard-read"]) as context:
        page = context.new_page()
        page.goto(report_path.as_uri())
        assert {title: copy_code_block(page, title) for title in study.code()} == study.code()


def test_a_withheld_code_form_shows_its_reason_and_no_code(open_app):
    page = open_app()
    upload_file(page, "titres.csv", "titre,label\n" + "1:10,0\n1:20,0\n1:40,0\n1:40,1\n1:80,1\n1:160,1\n" * 5)
    expect(page.locator(".headline")).to_contain_text("of 15 positive")
    open_page(page, "Export")
    page.get_by_role("tab", name="The rule as code").click()
    expect(page.get_by_text("Withheld. A spreadsheet converts titres")).to_have_count(2)
    expect(page.locator("pre")).to_have_count(2)
    expect(page.get_by_role("button", name="Copy Spreadsheet")).to_have_count(0)
