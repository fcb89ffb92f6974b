"""Test the example notebook in a real JupyterLab. Run it with `make test-notebook`."""

import os
import secrets
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.driver import drag_panel_slider, find_free_port, wait_for_server
from tests.support.helpers import ROOT

pytestmark = pytest.mark.browser


def test_two_notebook_outputs_are_draggable_before_and_after_saving_and_reopening(browser, tmp_path):
    shutil.copy(ROOT / "docs" / "example.ipynb", notebook_path := tmp_path / "example.ipynb")
    port, token = find_free_port(), secrets.token_hex(16)
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    offline_options = [
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    directory_variables = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    process = subprocess.Popen(
        [*command, *offline_options], cwd=tmp_path, env=os.environ | directory_variables | {"JUPYTER_TOKEN": token}
    )
    try:
        wait_for_server(f"http://127.0.0.1:{port}/api", process)
        page = browser.new_page(viewport={"width": 1366, "height": 2400})
        page.goto(f"http://127.0.0.1:{port}/lab/tree/example.ipynb?token={token}")
        page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        for is_reopened in (False, True):
            expect(panels := page.locator("[data-panel]")).to_have_count(2, timeout=60_000)
            second_headline = panels.last.locator(".headline").text_content()
            assert len(set(drag_panel_slider(page, panels.first))) > 2
            assert panels.last.locator(".headline").text_content() == second_headline
            last_sample = drag_panel_slider(page, panels.last)[-1]
            page.keyboard.press("ArrowUp")
            assert float(panels.last.locator(".typed").input_value()) > last_sample[0]
            page.screenshot(path=tmp_path / "notebook.png")
            if not is_reopened:
                with page.expect_response(
                    lambda response: response.request.method == "PUT" and "ipynb" in response.url
                ):
                    page.get_by_title("Save and create checkpoint").click()
                page.reload()
        assert 100_000 < notebook_path.stat().st_size < 500_000
    finally:
        process.terminate()
        process.wait()
