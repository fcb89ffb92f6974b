"""Benchmarks of the app in headless Chromium."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.tools import format_duration, format_relative_duration, make_binary_sample, write_binary_csv
from tests.browser.driver import APP_COMMAND, enter_text, get_slider_point, launch_browser, run_server, wait_until_idle

# Playwright holds the mouse button down; the script then dispatches one pointermove per frame, as a mouse would.
DRAG_SCRIPT = """async (watched) => {
    const track = document.querySelector('.rail .draggable'), box = track.getBoundingClientRect();
    const count = document.querySelector(watched), start = performance.now();
    let updates = 0;
    for (let step = 0; performance.now() - start < 3000; step++) {
        const before = count.textContent, share = 0.3 + Math.abs((step % 60) - 30) / 100;
        track.dispatchEvent(new PointerEvent('pointermove', { pointerId: 1, clientX: box.x + share * box.width }));
        await new Promise(requestAnimationFrame);
        updates += count.textContent !== before;
    }
    return 1000 * updates / (performance.now() - start);
}"""
# Measures the milliseconds from the next pointerup until `condition` is true on a painted frame.
LATENCY_SCRIPT = """(condition) => {
    const holds = new Function(`return ${condition}`);
    window.elapsed = new Promise((resolve) => addEventListener('pointerup', async (event) => {
        do await new Promise(requestAnimationFrame); while (!holds());
        resolve(performance.now() - event.timeStamp);
    }, { once: true, capture: true }));
}"""
# Measures the largest vertical shift of an element in any frame, in pixels. A replaced element counts as shifted.
LAYOUT_SHIFT_SCRIPT = """async () => {
    const parts = [...document.querySelectorAll('.stage, .numbers, .overlay svg')];
    const tops = parts.map((part) => part.getBoundingClientRect().top), start = performance.now();
    let farthest = 0;
    while (performance.now() - start < 600) {
        await new Promise(requestAnimationFrame);
        const moves = parts.map((part, at) => Math.abs(part.getBoundingClientRect().top - tops[at]));
        farthest = Math.max(farthest, ...moves);
    }
    return farthest;
}"""
IDLE_CONDITION = "!document.querySelector('[aria-busy=true]')"
PAGE_READY_CONDITIONS = {
    "Strategies": "document.querySelector('.icons')",
    "Export": "document.querySelector('.prose p')?.textContent.includes('We evaluated')",
    "Explore": "document.querySelector('.stage .xtitle')",
}


def open_page(browser: Browser, url: str) -> Page:
    """Open `url` in a new context of `browser`, and wait for the file input."""
    page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
    page.set_default_timeout(180_000)
    page.goto(url)
    page.locator("input[type=file]").wait_for(state="attached")
    return page


def time_upload(page: Page, path: Path, ready_text: str) -> float:
    """Upload `path` to `page`, and return the seconds until `ready_text` appears."""
    start_time = time.perf_counter()
    page.locator("input[type=file]").set_input_files(path)
    page.wait_for_function("(text) => document.body.textContent.includes(text)", arg=ready_text, polling=20)
    return time.perf_counter() - start_time


def get_expected_headline(row_count: int, seed: int = 0) -> str:
    """Return a substring of the app's headline for the sample with `row_count` rows and `seed`."""
    return f" of {make_binary_sample(row_count, seed=seed)[0].sum():,} positive;"


def time_action(page: Page, action: Callable[[], object], condition: str) -> float:
    """Call `action`, and return the seconds from its pointerup until the JavaScript `condition` holds in `page`."""
    wait_until_idle(page)
    page.evaluate(LATENCY_SCRIPT, condition)
    action()
    return page.evaluate("window.elapsed") / 1000


def time_slider_release(page: Page, fraction: float) -> tuple[float, float]:
    """Click at `fraction` of the slider in `page`; return the latency in seconds and the layout shift in pixels."""
    page.mouse.move(*get_slider_point(page, fraction))
    page.mouse.down()
    page.evaluate(f"() => {{ window.moved = ({LAYOUT_SHIFT_SCRIPT})(); }}")
    return time_action(page, page.mouse.up, IDLE_CONDITION), page.evaluate("window.moved")


def measure_drag_rate(page: Page, selector: str) -> float:
    """Drag the slider in `page`, and return the updates per second of the element that matches `selector`."""
    page.mouse.move(*get_slider_point(page, 0.3))
    page.mouse.down()
    update_rate = page.evaluate(DRAG_SCRIPT, selector)
    page.mouse.up()
    return update_rate


def measure_grey_zone(page: Page) -> str:
    """Enable the grey zone in `page`, and return its drag rate and median release latency as text."""
    wait_until_idle(page)
    page.get_by_role("button", name="Grey zone").click()
    enter_text(page, "Rule-in value", "4")
    wait_until_idle(page)
    update_rate = measure_drag_rate(page, "[data-count=gn]")
    elapsed_seconds = statistics.median(time_slider_release(page, 0.3 + step / 30)[0] for step in range(7))
    return f"{update_rate:.0f} updates/s, {format_duration(elapsed_seconds)}"


def time_strategy_edit(page: Page, recall_percent: int) -> float:
    """Set a preset's bound to `recall_percent` in `page`, and return the seconds until the table updates."""
    page.get_by_role("button", name="Edit Miss no one").click()
    enter_text(page, "Find at least", str(recall_percent))
    page.get_by_role("dialog").get_by_text(f"at least {recall_percent}%").wait_for()
    elapsed_seconds = time_action(
        page,
        page.get_by_role("button", name="Save").click,
        f"document.querySelector('.grid').textContent.includes('least {recall_percent}% of the')",
    )
    page.get_by_role("dialog").wait_for(state="detached")
    return elapsed_seconds


def time_navigation(page: Page, page_name: str) -> float:
    """Click the link to `page_name` in `page`, and return the seconds until its content appears."""
    return time_action(
        page, page.get_by_role("link", name=page_name, exact=True).click, PAGE_READY_CONDITIONS[page_name]
    )


def benchmark_interactions(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield the latencies of UI interactions at each of `row_counts`, with files in `data_directory`."""
    with sync_playwright() as playwright, run_server() as (url, _):
        browser = launch_browser(playwright)
        for row_count in row_counts:
            page = open_page(browser, f"{url}/?cost_fn=10&cost_fp=1")
            time_upload(page, write_binary_csv(data_directory, row_count), get_expected_headline(row_count))
            page.get_by_role("button", name="95% intervals").click()
            wait_until_idle(page)
            update_rate = measure_drag_rate(page, "[data-count=fp]")
            release_latencies, layout_shifts = zip(
                *(time_slider_release(page, 0.3 + step / 20) for step in range(7)), strict=True
            )
            navigation_rounds = [
                {name: time_navigation(page, name) for name in PAGE_READY_CONDITIONS} for _ in range(5)
            ]
            grey_zone_timings = measure_grey_zone(page)
            time_navigation(page, "Strategies")
            yield {
                "rows": f"{row_count:,}",
                "drag": f"{update_rate:.0f} updates/s",
                "release": format_duration(statistics.median(release_latencies)),
                "grey zone: drag, release": grey_zone_timings,
                "layout moves": f"{max(layout_shifts):g} px",
                "edit a strategy": format_duration(
                    statistics.median(map(partial(time_strategy_edit, page), range(80, 85)))
                ),
                **{
                    f"to {name}": format_duration(statistics.median(timings[name] for timings in navigation_rounds))
                    for name in PAGE_READY_CONDITIONS
                },
                "slowest first visit": format_duration(max(navigation_rounds[0].values())),
            }
            page.context.close()


def benchmark_amount_costs(_: list[int], __: Path) -> Iterator[dict[str, str]]:
    """Yield the drag rate on the fraud example, whose costs are proportional to amounts."""
    with sync_playwright() as playwright, run_server() as (url, _):
        wait_until_idle(page := open_page(launch_browser(playwright), f"{url}/?data=fraud"))
        yield {
            "drag, with costs as shares of an amount": f"{measure_drag_rate(page, '[data-live=cost]'):.0f} updates/s"
        }


def benchmark_uploads(row_counts: list[int], data_directory: Path) -> Iterator[dict[str, str]]:
    """Yield upload times against a plain Streamlit app at each of `row_counts`, with files in `data_directory`."""
    baseline_command = [*APP_COMMAND[:-1], str(Path(__file__).with_name("plain_app.py")), "--server.maxUploadSize=1024"]
    with (
        sync_playwright() as playwright,
        run_server() as (cutline_url, _),
        run_server(baseline_command) as (baseline_url, _),
    ):
        browser = launch_browser(playwright)

        def measure_median_upload(url: str, row_count: int, ready_text: str) -> float:
            timings = []
            for _ in range(3):
                page = open_page(browser, url)
                if url == cutline_url:
                    wait_until_idle(page)
                timings.append(time_upload(page, write_binary_csv(data_directory, row_count), ready_text))
                page.context.close()
            return statistics.median(timings)

        for row_count in row_counts:
            cutline_seconds, baseline_seconds = (
                measure_median_upload(cutline_url, row_count, get_expected_headline(row_count)),
                measure_median_upload(baseline_url, row_count, "average precision"),
            )
            yield {
                "rows": f"{row_count:,}",
                "Cutline": format_duration(cutline_seconds),
                "plain Streamlit page": format_relative_duration(cutline_seconds, baseline_seconds),
            }


def benchmark_startup(_: list[int], __: Path) -> Iterator[dict[str, str]]:
    """Yield the time from launch until a slider appears, in an already running browser with an empty cache."""
    with sync_playwright() as playwright:
        browser = launch_browser(playwright)

        def time_startup(command: list[str], port_option: str, slider_selector: str) -> float:
            page, start_time = browser.new_context().new_page(), time.perf_counter()
            with run_server(command, port_option) as (url, _):
                page.goto(url)
                page.wait_for_function("(slider) => document.querySelector(slider)", arg=slider_selector, polling=10)
                elapsed_seconds = time.perf_counter() - start_time
                page.context.close()
            return elapsed_seconds

        cutline_arguments = [str(Path(sys.executable).with_name("cutline"))], "--port", "[role=slider][aria-valuenow]"
        baseline_arguments = (
            [*APP_COMMAND[:-1], str(Path(__file__).with_name("one_line_app.py"))],
            "--server.port",
            ".stSlider",
        )
        rounds = [(time_startup(*cutline_arguments), time_startup(*baseline_arguments)) for _ in range(5)]
        cutline_seconds, baseline_seconds = map(statistics.median, zip(*rounds, strict=True))
        yield {
            "Cutline": format_duration(cutline_seconds),
            "one line of Streamlit": format_duration(baseline_seconds),
            "times as long": f"{cutline_seconds / baseline_seconds:.2f}",
        }
