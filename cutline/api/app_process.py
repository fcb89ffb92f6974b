"""Start the app in a subprocess. The study is sent through a pipe, so its rows are never written to disk."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

from cutline.exceptions import InputError
from cutline.paths import APP_SCRIPT
from cutline.study import study_file
from cutline.study.study_file import StudyFile

FROM_PARENT_FLAG = "--from-parent"  # read the study from stdin: one line with its byte count, then its bytes
URL_MESSAGE_PREFIX = "Cutline is at "
_RUNNING_APPS: set[RunningApp] = set()  # garbage collection would close an app's pipe, which terminates it


@dataclass(frozen=True, repr=False)
class RunningApp:
    """A handle to an app subprocess, with the URL that it serves in `address`."""

    address: str
    process: subprocess.Popen[bytes]

    def __repr__(self) -> str:
        return URL_MESSAGE_PREFIX + self.address

    def stop(self) -> None:
        """Terminate the app's process and wait for it to exit."""
        self.process.kill()
        self.process.communicate()
        _RUNNING_APPS.discard(self)


def start_app_process(saved_study: StudyFile, port: int | None, open_browser: bool) -> RunningApp:
    """Start the app on `saved_study`, and return once it has printed its URL.

    If `port` is None, Streamlit selects one. If `open_browser` is true, the app opens in the default browser.
    """
    study_bytes = study_file.serialize_study(saved_study, with_data=True)
    server_options = [f"--server.headless={not open_browser}", *([f"--server.port={int(port)}"] if port else [])]
    command = [sys.executable, "-m", "streamlit", "run", os.fspath(APP_SCRIPT), *server_options, "--", FROM_PARENT_FLAG]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin
    assert process.stdout
    with suppress(BrokenPipeError):
        process.stdin.writelines([b"%d\n" % len(study_bytes), study_bytes])
        process.stdin.flush()
    for line in map(bytes.decode, process.stdout):
        if line.startswith(URL_MESSAGE_PREFIX):
            _RUNNING_APPS.add(app := RunningApp(line.removeprefix(URL_MESSAGE_PREFIX).strip(), process))
            return app
    process.communicate()
    raise InputError(f"The app could not start. Check that {f'port {port}' if port else 'its port'} is free.")
