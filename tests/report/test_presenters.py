"""Every task, objective and dash style has a presentation."""

import inspect

import pytest

import cutline
from cutline import tasks
from cutline.metrics.strategies import objectives
from cutline.report.document.templating import get_template_environment
from cutline.report.figures import theme
from cutline.report.figures.svg import SvgFigure
from cutline.report.interactive.panel import select_explore_template
from cutline.report.rules.selection import describe_selection
from cutline.report.tasks import get_task_presenter
from cutline.report.writers.row_decisions import select_cell_rows

TRUE_CLASSES, PREDICTED_CLASSES = list("aabbcc" * 5), list("abbbca" * 5)
CONFIDENCES = [index / 30 for index in range(30)]
BINARY_DATA = {"label": [0, 0, 1, 1] * 5, "guess": [0, 1, 1, 1] * 5, "score": [0.1, 0.6, 0.4, 0.9] * 5}
MULTICLASS_DATA = {"label": TRUE_CLASSES, "guess": PREDICTED_CLASSES, "score": CONFIDENCES}
STUDY_FACTORIES = {
    tasks.BINARY: lambda: cutline.explore(BINARY_DATA, label="label", score="score", at=0.5),
    tasks.BINARY_PREDICTED_LABELS: lambda: cutline.explore(BINARY_DATA, label="label", predicted="guess"),
    tasks.COUNT_MATRIX: lambda: cutline.explore(matrix="tp=5,fp=2,fn=1,tn=9"),
    tasks.MULTICLASS: lambda: cutline.explore(MULTICLASS_DATA, label="label", score="score", confidence_in="guess"),
    tasks.MULTICLASS_PREDICTED_LABELS: lambda: cutline.explore(MULTICLASS_DATA, label="label", predicted="guess"),
}
TASK_NAMES = [name for name, value in inspect.getmembers(tasks) if isinstance(value, tasks.Task)]


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_every_task_has_a_presenter_and_a_panel(task_name):
    task = getattr(tasks, task_name)
    study = STUDY_FACTORIES[task]()
    assert study.cases.task is task
    assert get_task_presenter(study).format_headline(study.chosen) in study.report()
    template_name, context = select_explore_template(study)
    assert "of a dummy that always answers" in get_template_environment().get_template(template_name).render(context)


@pytest.mark.parametrize(("task", "cell_key"), [(tasks.BINARY, "0,1"), (tasks.MULTICLASS, "fn")])
def test_a_cell_key_of_another_task_is_an_input_error(task, cell_key):
    study = STUDY_FACTORIES[task]()
    with pytest.raises(cutline.InputError, match="no such cell"):
        select_cell_rows(study.cases, study.rule, cell_key, True, None)


def test_every_objective_has_a_methods_sentence():
    objective_types = {
        value
        for _, value in inspect.getmembers(objectives, inspect.isclass)
        if issubclass(value, objectives.Objective) and not inspect.isabstract(value)
    }
    assert objective_types
    assert objective_types <= describe_selection.registry.keys()


def test_every_dash_style_has_its_own_svg_dash_array():
    traces = [theme.build_line_trace([0, 1], [0, 1], dash=dash) for dash in theme.DASH_STYLES]
    figure = theme.Figure("Lines", traces, {"xaxis": {"range": [0, 1]}, "yaxis": {"range": [0, 1]}})
    assert len({path.dash_array for path in SvgFigure(figure).paths}) == len(theme.DASH_STYLES)
