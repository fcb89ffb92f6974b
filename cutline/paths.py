"""Locations of the app's files, which a checkout keeps beside the package and a wheel keeps inside it."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parent
_BUNDLED_DIRECTORY = PACKAGE_DIRECTORY / "_app"  # see force-include in pyproject.toml
APP_DIRECTORY = _BUNDLED_DIRECTORY if _BUNDLED_DIRECTORY.is_dir() else PACKAGE_DIRECTORY.parent
APP_SCRIPT = APP_DIRECTORY / "app.py"
EXAMPLES_DIRECTORY = APP_DIRECTORY / "data"
