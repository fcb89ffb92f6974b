"""Benchmark of ten concurrent sessions: correctness of their results, and memory release after they close."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.page import get_expected_headline, open_page
from benchmarks.tools import make_binary_sample, write_binary_csv
from tests.browser.driver import launch_browser, read_displayed_values, run_server, wait_until_idle

SESSION_COUNT, MAX_ROW_COUNT = 10, 100_000
SESSION_TTL_SECONDS = 5  # how long a disconnected session may reconnect; Streamlit's default is 120


def benchmark_sessions(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield the number of correct sessions and the server's RSS, for three rounds of concurrent uploads.

    The file size is limited by the last of `row_counts`, and the files are written to `data_directory`.
    """
    row_count = min(MAX_ROW_COUNT, row_counts[-1])
    with (
        sync_playwright() as playwright,
        run_server(STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL=str(SESSION_TTL_SECONDS)) as (url, server),
    ):
        browser = launch_browser(playwright)

        def format_server_memory() -> str:
            return f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB"

        for round_index in range(3):
            pages = {
                round_index * SESSION_COUNT + session_index: open_page(browser, url)
                for session_index in range(SESSION_COUNT)
            }
            for page in pages.values():
                wait_until_idle(page)
            memory_before = format_server_memory()
            for seed, page in pages.items():
                page.locator("input[type=file]").set_input_files(write_binary_csv(data_directory, row_count, seed))
            correct_count = 0
            for seed, page in pages.items():
                page.get_by_text(get_expected_headline(row_count, seed)).wait_for()
                (y_true, scores), (threshold, counts) = (
                    make_binary_sample(row_count, seed=seed),
                    read_displayed_values(page),
                )
                predicted_positive = scores >= threshold
                correct_count += counts == tuple(
                    (prediction_mask & class_mask).sum()
                    for prediction_mask in (predicted_positive, ~predicted_positive)
                    for class_mask in (y_true, ~y_true)
                )
            memory_during = format_server_memory()
            for page in pages.values():
                page.context.close()
            time.sleep(4 * SESSION_TTL_SECONDS)
            yield {
                "wave": str(round_index + 1),
                "right": f"{correct_count} of {SESSION_COUNT}",
                "before uploads": memory_before,
                "with uploads": memory_during,
                "after leaving": format_server_memory(),
            }
