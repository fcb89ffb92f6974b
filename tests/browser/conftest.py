import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driver import launch_browser, run_server, wait_until_idle


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    log_path = tmp_path_factory.mktemp("server") / "log"
    with log_path.open("w") as log_file, run_server(log_file=log_file) as (base_url, process):
        yield base_url, process, log_path


@pytest.fixture
def open_app(browser, server):
    """Yield a function that opens the app in a new browser context, and so in a new session.

    Any JavaScript error, server traceback or request to another host fails the test.
    """
    contexts, errors, log_path = [], [], server[2]
    log_offset = len(log_path.read_text(encoding="utf-8"))

    def open_session(path="", base_url=server[0], **context_options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | context_options))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on(
            "request",
            lambda request: request.url.startswith((base_url, "blob:", "data:")) or errors.append(request.url),
        )
        page.goto(f"{base_url}/{path}")
        wait_until_idle(page)
        return page

    yield open_session
    for context in contexts:
        context.close()
    assert errors == []
    assert "Traceback" not in log_path.read_text(encoding="utf-8")[log_offset:]
