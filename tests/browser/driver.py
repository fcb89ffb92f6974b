"""Helpers that start the app and drive it with Playwright. The benchmarks also use them."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.helpers import ROOT

expect.set_options(timeout=20_000)
APP_COMMAND = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py")]


def launch_browser(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chromium-browser"))


def find_free_port():
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        return probe_socket.getsockname()[1]


def wait_for_server(url, process):
    deadline, proxyless_opener = time.monotonic() + 60, urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        try:
            return proxyless_opener.open(url, timeout=5).close()
        except OSError:
            assert process.poll() is None, "the server stopped"
            assert time.monotonic() < deadline, "the server did not start"
            time.sleep(0.02)


@contextmanager
def run_server(
    command=APP_COMMAND,
    port_option="--server.port",
    working_directory=ROOT,
    log_file=subprocess.DEVNULL,
    port=0,
    **environment,
):
    """Run `command` in `working_directory`, and yield the server's base URL and process once it responds."""
    port = port or find_free_port()
    environment = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"} | environment
    process = subprocess.Popen(
        [*command, f"{port_option}={port}"], cwd=working_directory, env=environment, stdout=log_file, stderr=log_file
    )
    base_url = f"http://127.0.0.1:{port}"
    try:
        wait_for_server(f"{base_url}/_stcore/health", process)
        yield base_url, process
    finally:
        process.kill()
        process.wait()


def wait_until_idle(page):
    """Wait until the Streamlit script run has finished and every visible chart on `page` is rendered."""
    page.wait_for_function(
        """() => document.querySelector('[data-test-script-state=notRunning]') && document.querySelector('.cutline')
            && !document.querySelector(`.cutline[aria-busy=true], [data-stale=true], [data-testid=stSkeleton],
                                        .stBidiComponent:not(:has(.cutline), .st-key-tab *, .st-key-keep *)`)
            && [...document.querySelectorAll('.canvas')]
                .every((canvas) => !canvas.offsetWidth || canvas.querySelector('.main-svg'))"""
    )


def open_page(page, page_name):
    page.get_by_role("link", name=page_name, exact=True).click()
    expect(page).to_have_title(f"{page_name} · Cutline")
    wait_until_idle(page)


def upload_file(page, file_name, content, input_index=0):
    content_bytes = content.encode() if isinstance(content, str) else content
    page.locator("input[type=file]").nth(input_index).set_input_files(
        {"name": file_name, "mimeType": "text/csv", "buffer": content_bytes}
    )


def select_option(page, label, option):
    wait_until_idle(page)
    page.get_by_role("combobox", name=label).first.click()
    page.get_by_role("option", name=option).first.click()
    if page.get_by_role("listbox").is_visible():
        page.keyboard.press("Tab")


def enter_text(page, label, text):
    textbox = page.get_by_role("textbox", name=label).first
    textbox.fill(text)
    textbox.press("Enter")


def get_slider_point(page, fraction):
    """Return the viewport coordinates (x, y) at `fraction` of the first slider's width."""
    bounding_box = page.get_by_role("slider").first.bounding_box()
    return bounding_box["x"] + fraction * bounding_box["width"], bounding_box["y"] + bounding_box["height"] / 2


def read_displayed_values(page):
    """Return the threshold and the counts (TP, FP, FN, TN) that `page` displays, read atomically."""
    threshold, counts = page.evaluate(
        """() => [document.querySelector('.typed').value,
            ['tp', 'fp', 'fn', 'tn'].map((cell) => document.querySelector(`[data-count=${cell}]`).textContent)]"""
    )
    return float(threshold), tuple(int(count.replace(",", "")) for count in counts)


def get_table_row(page, row_header):
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=row_header)).first


def download_file(page, button):
    with page.expect_download() as download_info:
        button.click()
    return download_info.value


def drag_panel_slider(page, panel):
    """Drag the slider of `panel` to three positions, and return the (threshold, headline) at each."""
    panel.get_by_role("slider").scroll_into_view_if_needed()
    bounding_box, samples = panel.get_by_role("slider").bounding_box(), []
    page.mouse.move(bounding_box["x"] + 20, bounding_box["y"] + 9)
    page.mouse.down()
    for fraction in (0.7, 0.2, 0.45):
        page.mouse.move(bounding_box["x"] + fraction * bounding_box["width"], bounding_box["y"] + 9, steps=2)
        samples.append((float(panel.locator(".typed").input_value()), panel.locator(".headline").text_content()))
    page.mouse.up()
    return samples
