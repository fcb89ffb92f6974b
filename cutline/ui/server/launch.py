"""Print and open the app's URL. Only a browser with the access key is served the file from the command line."""

import os
import secrets
import sys
import threading
import webbrowser
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs

import click
import streamlit as st

from cutline.api.app_process import FROM_PARENT_FLAG, URL_MESSAGE_PREFIX
from cutline.io.sources.base import FileSource, open_source_path
from cutline.io.sources.lazy import LazySource

# The argument after "--" in `streamlit run app.py -- FILE`. Under any other server, sys.argv is not Cutline's.
_STARTUP_PATH = Path(sys.argv[1]) if sys.argv[0].endswith("app.py") and sys.argv[1:] else None
_ACCESS_KEY = secrets.token_urlsafe(24)
_single_use_keys: set[str] = set()


@cache
def _read_parent_study() -> FileSource:
    """Read the study that the parent process writes to stdin, and exit when the parent closes that pipe."""

    def exit_on_eof() -> None:
        sys.stdin.buffer.read()
        os._exit(0)

    content = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
    threading.Thread(target=exit_on_eof, daemon=True).start()
    return FileSource("the study from Python", content)


def publish_url() -> None:
    """Print the app's URL, and open it in a browser unless the server is headless."""
    if str(_STARTUP_PATH) == FROM_PARENT_FLAG:
        _read_parent_study()
    host, base_path = st.get_option("server.address"), str(st.get_option("server.baseUrlPath")).strip("/")
    host = "localhost" if host in (None, "", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    url = f"{scheme}://{host}:{st.get_option('server.port')}/{base_path}"
    click.echo(URL_MESSAGE_PREFIX + (f"{url}?key={_ACCESS_KEY}" if _STARTUP_PATH else url))
    if st.get_option("server.headless"):
        return
    if _STARTUP_PATH:  # other users can read the browser's command line, so the key in it is single-use
        _single_use_keys.add(key := secrets.token_urlsafe(24))
        url += f"?key={key}"
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def verify_access_key(query: str) -> bool:
    """Return whether `query` has a valid access key for the startup file. A single-use key is consumed."""
    key = parse_qs(query.removeprefix("?")).get("key", [""])[0]
    is_valid = key in _single_use_keys or secrets.compare_digest(key.encode(), _ACCESS_KEY.encode())
    _single_use_keys.discard(key)
    return bool(_STARTUP_PATH and is_valid)


def load_startup_file() -> tuple[FileSource | LazySource, Path | None]:
    """Return the source named on the command line, and the directory to search for a study file's data."""
    assert _STARTUP_PATH
    return (
        (_read_parent_study(), None)
        if str(_STARTUP_PATH) == FROM_PARENT_FLAG
        else (open_source_path(_STARTUP_PATH), _STARTUP_PATH.parent)
    )
