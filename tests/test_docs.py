"""The documentation's examples run, and its reference lists are complete."""

import doctest
import re
import shlex
import shutil

import pytest

from cutline.cli import main, report
from cutline.metrics import METRICS
from cutline.metrics.strategies.presets import PRESETS
from tests.support.helpers import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md"))}
COMMANDS = [
    sample
    for path in PAGES.values()
    for block in re.findall(r"```console\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)
    for sample in block.split("$ cutline ")[1:]
]


@pytest.mark.parametrize("sample", COMMANDS)
def test_a_documented_command_prints_its_documented_output(sample, capsys, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    arguments, *expected_lines = sample.splitlines()
    status, (output, error) = main(shlex.split(arguments)), capsys.readouterr()
    assert (status, error) == (0, "")
    assert set(expected_lines) <= set(output.splitlines())


@pytest.mark.parametrize(
    "page", [name for name, path in PAGES.items() if "```pycon" in path.read_text(encoding="utf-8")]
)
def test_library_doctests_pass(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    failure_count, attempt_count = doctest.testfile(str(PAGES[page]), module_relative=False, encoding="utf-8")
    assert attempt_count
    assert not failure_count


def test_every_option_metric_and_preset_is_documented():
    options_page, strategies_page = (
        PAGES[name].read_text(encoding="utf-8") for name in ("command-line.md", "strategies.md")
    )
    assert [
        name
        for parameter in report.params
        for name in parameter.opts
        if name[0] == "-" and f"`{name}" not in options_page
    ] == []
    assert [key for key in METRICS if f"`{key}`" not in strategies_page] == []
    assert [
        name
        for name, preset in PRESETS.items()
        if f"| {name} | `{preset.build_strategy().objective}` |" not in strategies_page
    ] == []


@pytest.mark.parametrize("path", PAGES.values(), ids=PAGES)
def test_relative_link_targets_exist(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []
