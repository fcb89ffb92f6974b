"""The Streamlit entry point and page navigation. Start it with `cutline` or `streamlit run app.py`."""

import streamlit as st

from cutline.ui.server import page_layout, routes

PAGE_NAMES = ("explore", "strategies", "validate", "compare", "export", "data", "learn")


def main() -> None:
    """Register the pages and run the selected one."""
    pages = [st.Page(f"pages/{name}.py", title=name.title(), default=name == PAGE_NAMES[0]) for name in PAGE_NAMES]
    page_layout.run_page(st.navigation(pages, position="top"))


routes.disable_external_ip_lookup()
app = st.App(main, routes=routes.build_routes(), lifespan=routes.run_lifespan)
