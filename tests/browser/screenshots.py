"""Regenerate the screenshots in docs/images. Run it with `python -m tests.browser.screenshots`."""

from playwright.sync_api import sync_playwright

from tests.browser.driver import launch_browser, run_server, wait_until_idle
from tests.support.helpers import ROOT

SCREENSHOTS = (
    ("explore", "", "light", 675),
    ("strategies", "strategies", "dark", 850),
    ("classes", "?data=digits", "light", 660),
)

if __name__ == "__main__":
    with sync_playwright() as playwright, run_server() as (base_url, _):
        browser = launch_browser(playwright)
        for image_name, url_path, color_scheme, height in SCREENSHOTS:
            page = browser.new_page(viewport={"width": 1366, "height": max(768, height)}, color_scheme=color_scheme)
            page.goto(f"{base_url}/{url_path}")
            wait_until_idle(page)
            clip = {"x": 0, "y": 0, "width": 1366, "height": height}
            page.screenshot(path=ROOT / "docs" / "images" / f"{image_name}.png", clip=clip, animations="disabled")
