"""HTTP routes for uploads and downloads, and the background task that evicts expired sessions.

These routes replace Streamlit's own, whose uploads pass through a temporary file and whose downloads stay in memory.
"""

import asyncio
import functools
import gc
import importlib
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import quote, unquote

import pyarrow as pa
import streamlit as st
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from streamlit import net_util

from cutline.exceptions import InputError
from cutline.io import limits
from cutline.io.sources.base import FileSource
from cutline.report.writers.html import get_plotly_script_path
from cutline.ui.components import rendering
from cutline.ui.handlers import downloads
from cutline.ui.server import launch
from cutline.ui.server.memory import release_memory
from cutline.ui.server.session_store import SESSION_STORE

_UNKNOWN_SESSION_MESSAGE = "The connection to Cutline was lost. Reload the page, and try again."


def disable_external_ip_lookup() -> None:
    """Disable Streamlit's lookup of this machine's public IP address.

    Streamlit queries an external service for it when a cross-origin page tries to connect.
    """
    assert callable(net_util.get_external_ip)  # private API: if it is removed, fail instead of starting unpatched
    net_util.get_external_ip = functools.cache(lambda: None)


def get_max_upload_bytes() -> int:
    """Return the upload size limit: the smaller of Streamlit's `server.maxUploadSize` and Cutline's limit."""
    return min(int(st.get_option("server.maxUploadSize")) * 2**20, limits.MAX_FILE_BYTES)


def _serve_plotly(_: Request) -> Response:
    """Serve plotly.js from the installed package, so that the page needs no other host."""
    return FileResponse(
        get_plotly_script_path(), media_type="text/javascript", headers={"Cache-Control": "max-age=86400"}
    )


async def _handle_upload(request: Request) -> Response:
    workspace, size_header = (
        SESSION_STORE.get_workspace(request.headers.get("x-tab", "")),
        request.headers.get("x-size", ""),
    )
    if not workspace or not size_header.isdecimal():
        return PlainTextResponse(_UNKNOWN_SESSION_MESSAGE, 403)
    if len(size_header) > 15 or int(size_header) > get_max_upload_bytes():
        return PlainTextResponse("The file is past the limit.", 413)
    buffer, received_bytes = pa.allocate_buffer(int(size_header)), 0
    try:
        async for chunk in request.stream():
            memoryview(buffer).cast("B")[received_bytes : received_bytes + len(chunk)] = chunk
            received_bytes += len(chunk)
    except ClientDisconnect, ValueError:
        received_bytes = -1
    if received_bytes != len(buffer):
        return PlainTextResponse("The upload was cut off. Try again.", 400)
    upload_id = secrets.token_hex(8)
    workspace.received_files = {upload_id: FileSource(unquote(request.headers.get("x-name", "")) or "data", buffer)}
    return PlainTextResponse(upload_id)


def _handle_download(request: Request) -> Response:
    workspace, download_name = (
        SESSION_STORE.get_workspace(request.headers.get("x-tab", "")),
        request.query_params.get("file", ""),
    )
    if not workspace or workspace.needs_data_file or not downloads.is_download_name(download_name):
        return PlainTextResponse(_UNKNOWN_SESSION_MESSAGE, 403)
    try:
        file_name, content = downloads.build_download(workspace, download_name)
    except InputError as error:
        return PlainTextResponse(str(error), 400)
    return Response(
        content,
        headers={"X-Name": quote(file_name), "Cache-Control": "no-store"},
        media_type="application/octet-stream",
    )


def _handle_tab_close(request: Request) -> Response:
    SESSION_STORE.mark_closed(request.headers.get("x-tab", ""))
    return Response(status_code=204)


def build_routes() -> list[Route]:
    """Return Cutline's HTTP routes, under Streamlit's `server.baseUrlPath`."""
    base_path = f"/{str(st.get_option('server.baseUrlPath')).strip('/')}".rstrip("/")
    return [
        Route(f"{base_path}/plotly.min.js", _serve_plotly),
        Route(f"{base_path}/cutline-upload", _handle_upload, methods=["POST"]),
        Route(f"{base_path}/cutline-download", _handle_download, methods=["POST"]),
        Route(f"{base_path}/cutline-leave", _handle_tab_close, methods=["POST"]),
    ]


async def _prepare_first_request() -> None:
    await asyncio.to_thread(rendering.prepare_caches)
    await asyncio.sleep(1)  # let the first page load, then import scipy.special so that the first upload need not
    await asyncio.to_thread(importlib.import_module, "scipy.special")


async def _run_eviction_loop() -> None:
    timeout_seconds = st.get_option("server.disconnectedSessionTTL")
    while True:
        await asyncio.sleep(max(1, min(30, timeout_seconds)))
        try:
            await asyncio.to_thread(SESSION_STORE.evict_expired, timeout_seconds)
            release_memory()
        except Exception:  # log the failure and keep the loop running
            logging.getLogger(__name__).exception("Could not evict expired sessions.")


@asynccontextmanager
async def run_lifespan(_: st.App) -> AsyncIterator[None]:
    """Publish the app's URL at startup, and run the background tasks until the server shuts down."""
    launch.publish_url()
    gc.freeze()  # imported modules are never freed, so exclude them from garbage collection
    tasks = [asyncio.create_task(coroutine) for coroutine in (_prepare_first_request(), _run_eviction_loop())]
    yield
    for task in tasks:
        task.cancel()
