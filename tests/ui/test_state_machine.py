"""Stateful tests that apply random sequences of user actions to the workspace and to the pages."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import streamlit
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from streamlit.testing.v1 import AppTest

from cutline import Plan, Study
from cutline.io.datasets.dataset import read_dataset
from cutline.io.options import ReadOptions
from cutline.io.sources.base import FileSource
from cutline.metrics.strategies.parser import parse_strategy
from cutline.options import get_options
from cutline.report.sections import manuscript
from cutline.study import score_ranking
from cutline.ui.actions import Action
from cutline.ui.handlers import downloads, events, upload
from cutline.ui.handlers.matrix_events import show_all_classes
from cutline.ui.server import event_channel
from cutline.ui.state import query_params
from cutline.ui.state.snapshot import AppState
from cutline.ui.state.workspace import Workspace
from tests.support.helpers import ROOT, sample_binormal
from tests.support.multiclass_data import build_pet_frame, predict_top_class

pytestmark = pytest.mark.slow


def make_cohort(seed):
    y_true, logits = sample_binormal(24, seed, prevalence=0.5)
    covariate = np.random.default_rng(seed + 9).normal(size=24)
    return pd.DataFrame(
        {
            "risk": (1 / (1 + np.exp(-logits))).round(3),
            "iron": (covariate - y_true).round(2),
            "died": y_true * 1,
            "stage": (covariate > 0) * 1,
            "site": np.resize(["north", "south"], 24),
        }
    )


BASE_COHORT = make_cohort(0)
FILES = [
    ("mine.csv", BASE_COHORT),
    ("mine.csv", BASE_COHORT.assign(note="new")[1:]),
    ("mine.csv", BASE_COHORT.assign(site=BASE_COHORT.site + "ern", iron=None)),
    ("mine.csv", BASE_COHORT.assign(site=range(24), risk=BASE_COHORT.risk * 1000)),
    ("mine.csv", BASE_COHORT.assign(iron=["QNS", *BASE_COHORT.iron[1:]])),
    ("shuffled.csv", BASE_COHORT[::-1]),
    ("later.csv", make_cohort(1)),
    ("plain.csv", make_cohort(2)[["risk", "died"]].set_axis(["score", "label"], axis=1)),
    ("empty.csv", BASE_COHORT[:0]),
    ("pets.csv", build_pet_frame(24).assign(site=BASE_COHORT.site)),
    (
        "calls.csv",
        pd.DataFrame(
            {
                "truth": build_pet_frame(24).label,
                "pred": predict_top_class(build_pet_frame(24)),
                "site": BASE_COHORT.site,
            }
        ),
    ),
]
UPLOADS = st.sampled_from([(name, frame.to_csv(index=False).encode()) for name, frame in FILES])
COLUMN_OPTIONS = st.fixed_dictionaries(
    {
        "label": st.sampled_from(["died", "stage"]),
        "positive": st.sampled_from("110"),
        "score": st.sampled_from(["risk", "iron", "stage"]),
        "lower_is_positive": st.booleans(),
    }
)
PLAN_EDITS = st.sampled_from(
    [
        {"rivals": ("iron",), "opposite": ("iron",)},
        {"rivals": ("stage", "risk"), "opposite": ()},
        {"group": "site"},
        {"group": "stage"},
        {"group": "iron", "bands": "0"},
        {"group": "site", "bands": None, "strategy": ("Ours: max f1 per group", "per group north = 0.4; else 0.6")},
        {"split": "site", "test": ("south",)},
        {"probabilities": True},
        {"bootstrap": 2},
        {"chosen": "Miss no one"},
        {"chosen": "Ours"},
        {"per": 1000},
        {"trade": ("Balanced", "Treat no one")},
    ]
)
MUTABLE_OPTIONS_BY_EVENT = {
    (Action.MOVE_SLIDER, "0.4"): {"slider", "chosen"},
    (Action.MOVE_SLIDER, "lots"): set(),
    (Action.SPLIT_SLIDER, "0.5"): {"slider", "rule_in", "chosen"},
    (Action.MOVE_RULE_IN_SLIDER, "0.7"): {"rule_in", "chosen"},
    (Action.MERGE_SLIDERS, ""): {"slider", "rule_in", "chosen"},
    (Action.SAVE_GREY_ZONE, ""): set(),
    (Action.PIN_THRESHOLD, "0.6"): {"slider", "chosen", "at"},
    (Action.SET_COST_FN, "€9"): {"cost_fn", "currency"},
    (Action.SET_COST_FN, ""): {"cost_fn"},
    (Action.SET_PREVALENCE, "2"): {"prevalence"},
    (Action.REMOVE_CUT, "Balanced: max f1"): set(),
    (Action.SELECT_CUT, "Fixed at 0.6"): {"slider", "rule_in", "chosen"},
    (Action.APPLY_NOTICE_FIX, "3 Leave those rows out"): {"rivals", "opposite", "skip_unreadable"},
    (Action.OPEN_ONE_VS_REST, "cat"): {*get_options(ReadOptions), "strategy"},
    (Action.SET_COUNTS, '{"count_tp": "7", "count_fp": "3", "count_fn": "1", "count_tn": "95"}'): {"matrix"},
    (Action.PIN_MATRIX, ""): {"pinned"},
    (Action.SET_COST_WRONG, "3"): {"cost_wrong"},
    (Action.FLIP_DIRECTION, ""): set(get_options(ReadOptions)) | {"opposite"},
}
STRATEGIES = st.sampled_from(
    [
        "Ours: max mcc",
        "Ours: min cost",
        "Sure: guarantee recall >= 99%",
        "Ours: rule out 0.3; rule in max f1",
        "Ours: max youden per group",
    ]
)


def rebuild_study(workspace):
    """Rebuild the study of `workspace` from only its file bytes and its serialized plan."""
    dataset_state, displayed_study = workspace.app_state.dataset_state, workspace.study
    plan = Plan(**Plan.parse_options(displayed_study.plan.to_keywords()))
    training_file, validation_file = (
        source and FileSource(source.name, bytes(source.data))
        for source in (dataset_state.data.source, displayed_study.validation_source)
    )
    study, dropped_options = Study.from_dataset(
        read_dataset(training_file, plan.extract_options(ReadOptions)), plan, validation_file
    )
    assert (study.plan, dropped_options) == (displayed_study.plan, [])
    return study


class SessionMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.workspace = Workspace()

    def apply_action(self, action, mutable_options=()):
        """Apply `action`, and check its effect on the plans.

        A change to an option outside `mutable_options` must show a notice, or the previous plan must be stored so that
        it can be restored.
        """
        workspace, state_before = self.workspace, self.workspace.app_state
        workspace.notice = None
        events.run_callback(workspace, action)
        state_after = workspace.app_state
        if state_after is state_before:
            return
        assert state_before.dataset_states.keys() <= state_after.dataset_states.keys()
        for key, old_state in state_before.dataset_states.items():
            new_state = state_after.dataset_states[key]
            changed_options = {
                name for name in get_options(Plan) if getattr(old_state.plan, name) != getattr(new_state.plan, name)
            }
            assert (
                changed_options <= {*mutable_options, "suggested", "slider_strategy"}
                or workspace.notice
                or old_state.plan in new_state.inactive_plans
            ), changed_options
        assert workspace.undo_stack[-1] is state_before or set(mutable_options) >= {"slider"}
        self.check_consistency()

    def check_consistency(self):
        if not self.workspace.needs_data_file:
            displayed_study, rebuilt_study = self.workspace.study, rebuild_study(self.workspace)
            assert (displayed_study.reported_outcomes, manuscript.build_results_paragraph(displayed_study)) == (
                rebuilt_study.reported_outcomes,
                manuscript.build_results_paragraph(rebuilt_study),
            )

    def confirm_columns(self, column_options):
        workspace = self.workspace
        if (
            (pending_upload := workspace.pending_upload)
            and pending_upload.table
            and pending_upload.table.has_column(column_options["label"])
        ):
            for name, value in column_options.items():
                upload.update_pending_upload(workspace, **{name: value})
        mutable_options = {*get_options(ReadOptions), "opposite", "validate", "validate_with"}
        self.apply_action(lambda: upload.confirm_upload(workspace, skip_unreadable=True), mutable_options)

    @initialize(column_options=COLUMN_OPTIONS, edits=st.lists(PLAN_EDITS, max_size=3))
    def open_initial_file(self, column_options, edits):
        upload.receive_file(self.workspace, FileSource("mine.csv", BASE_COHORT.to_csv(index=False).encode()))
        for name, value in (column_options | {"score": "risk"}).items():
            upload.update_pending_upload(self.workspace, **{name: value})
        upload.confirm_upload(self.workspace)
        for values in edits:
            events.run_callback(self.workspace, lambda values=values: self.workspace.set_options(**values))

    @rule(file=UPLOADS, column_options=COLUMN_OPTIONS)
    def upload_file(self, file, column_options):
        self.apply_action(lambda: upload.receive_file(self.workspace, FileSource(*file)), get_options(ReadOptions))
        self.confirm_columns(column_options)

    @precondition(lambda self: not self.workspace.needs_data_file)
    @rule(file=UPLOADS)
    def upload_validation_file(self, file):
        self.apply_action(
            lambda: upload.receive_validation_file(self.workspace, FileSource(*file)), {"validate", "validate_with"}
        )
        self.workspace.pending_upload = None

    @precondition(lambda self: not self.workspace.needs_data_file)
    @rule(column_options=COLUMN_OPTIONS)
    def change_columns(self, column_options):
        upload.open_file_form(self.workspace)
        self.confirm_columns(column_options)

    @precondition(lambda self: not self.workspace.needs_data_file)
    @rule(values=PLAN_EDITS)
    def edit_plan(self, values):
        self.apply_action(lambda: self.workspace.set_options(**values), values)

    @rule(event=st.sampled_from(list(MUTABLE_OPTIONS_BY_EVENT)))
    def send_event(self, event):
        notice = self.workspace.notice

        def dispatch_event():
            self.workspace.notice = notice if event[0] == Action.APPLY_NOTICE_FIX else None
            event_channel.apply_event(self.workspace, *event)

        self.apply_action(dispatch_event, MUTABLE_OPTIONS_BY_EVENT[event])

    @precondition(lambda self: not self.workspace.needs_data_file)
    @rule(text=STRATEGIES, should_replace=st.booleans())
    def save_strategy(self, text, should_replace):
        replaced_strategy = next(iter(self.workspace.plan.strategy), None) if should_replace else None
        self.apply_action(
            lambda: events.save_strategy(self.workspace, parse_strategy(text), replaced_strategy),
            {"strategy", "chosen", "trade"},
        )

    @precondition(lambda self: not self.workspace.needs_data_file)
    @rule()
    def restore_all_classes(self):
        self.apply_action(lambda: show_all_classes(self.workspace), {*get_options(ReadOptions), "strategy"})

    @rule(should_stay=st.booleans(), example=st.sampled_from(["trap", "counts"]))
    def open_example(self, should_stay, example):
        workspace, key, dataset_state = (
            self.workspace,
            self.workspace.app_state.active_key,
            self.workspace.app_state.dataset_state,
        )
        self.apply_action(lambda: workspace.select_dataset(example))
        if not should_stay:
            self.apply_action(lambda: workspace.select_dataset(key))
            assert workspace.app_state.dataset_state == dataset_state

    @rule()
    def undo_and_redo(self):
        workspace, state_before = self.workspace, self.workspace.app_state
        if workspace.undo_stack:
            workspace.undo()
            self.check_consistency()
            workspace.redo()
            assert workspace.app_state is state_before

    @rule(is_restarted=st.booleans())
    def reload_page(self, is_restarted):
        app_state = self.workspace.app_state
        if not is_restarted:
            event_channel.SESSION_STORE.add_workspace("before", self.workspace)
        handshake = {
            "previous_token": "before",
            "plans": app_state.to_json(),
            "query": query_params.build_query(app_state.active_key, app_state.dataset_state),
        }
        self.workspace = event_channel.restore_workspace(handshake)
        assert self.workspace.app_state.to_json() == app_state.to_json()
        if app_state.dataset_state.data.source and self.workspace.needs_data_file:
            self.apply_action(lambda: upload.receive_file(self.workspace, app_state.dataset_state.data.source))
            assert (self.workspace.plan, self.workspace.needs_data_file) == (app_state.dataset_state.plan, False)

    @precondition(lambda self: not self.workspace.needs_data_file)
    @rule(use_link=st.booleans())
    def send_study(self, use_link):
        app_state = self.workspace.app_state
        if use_link:
            recipient = event_channel.restore_workspace(
                {"query": query_params.build_query(app_state.active_key, app_state.dataset_state)}
            )
            if recipient.needs_data_file:
                upload.receive_file(recipient, app_state.dataset_state.data.source)
            assert recipient.pending_upload is None
            received_plan, sent_plan = (
                recipient.study.plan,
                app_state.dataset_state.plan.without_options("validate", "validate_with"),
            )
            if any(
                not outcome.feasible and outcome.strategy.has_fixed_threshold
                for outcome in recipient.study.listed_outcomes.values()
            ):
                # The names of unknown groups remain hashed, so fixed thresholds are excluded from the comparison.
                received_plan, sent_plan = (
                    received_plan.without_manual_thresholds(),
                    sent_plan.without_manual_thresholds(),
                )
            assert received_plan == sent_plan
        else:
            recipient = Workspace()
            upload.receive_file(recipient, FileSource(*downloads.build_download(self.workspace, "study with data")))
            assert recipient.study.plan == self.workspace.study.plan
            assert json.loads(downloads.build_download(self.workspace, "report.json")[1]) == recipient.study.to_dict()


class DerivedOptionsMachine(RuleBasedStateMachine):
    """Changes of the positive class, label and file, which must leave no stale score comparison or Methods text.

    No rule sets a threshold manually.
    """

    @initialize()
    def open_file(self):
        self.workspace, self.ranking_selections = Workspace(), []
        upload.receive_file(self.workspace, FileSource("mine.csv", BASE_COHORT.to_csv(index=False).encode()))
        upload.confirm_upload(self.workspace, label="died", positive="1", score="risk")

    def get_selection_key(self):
        plan = self.workspace.plan
        return self.workspace.app_state.dataset_state.data.sha256, plan.label, plan.score

    @rule(
        action=st.sampled_from([Action.ADD_COMPARED_SCORE, Action.SET_MAIN_SCORE]),
        score=st.sampled_from(["risk", "iron"]),
    )
    def use_ranking(self, action, score):
        if score != self.workspace.plan.score:
            event_channel.apply_event(self.workspace, action, score)
            self.ranking_selections += [self.get_selection_key()] if action == Action.SET_MAIN_SCORE else []

    @rule(label=st.sampled_from(["died", "stage"]), positive=st.sampled_from("01"))
    def change_outcome(self, label, positive):
        previous_outcome = self.workspace.plan.outcome_key
        upload.open_file_form(self.workspace)
        upload.update_pending_upload(self.workspace, label=label)
        upload.confirm_upload(self.workspace, positive=positive)
        if self.workspace.plan.outcome_key != previous_outcome:
            assert "ran the wrong way" not in manuscript.build_results_paragraph(self.workspace.study)
        assert (self.workspace.plan.label, self.workspace.plan.positive) == (label, (positive,))

    @rule(seed=st.integers(0, 3), name=st.sampled_from(["mine.csv", "later.csv"]))
    def change_file(self, seed, name):
        upload.receive_file(self.workspace, FileSource(name, make_cohort(seed).to_csv(index=False).encode()))
        assert self.workspace.pending_upload is None

    @rule(prevalence=st.sampled_from(["2", "90", ""]))
    def set_prevalence(self, prevalence):
        event_channel.apply_event(self.workspace, Action.SET_PREVALENCE, prevalence)

    @rule()
    def group_by_other_label(self):
        self.workspace.set_options(group="stage" if self.workspace.plan.label == "died" else "died")

    @invariant()
    def check_nothing_is_stale(self):
        study = self.workspace.study
        plan, methods = study.plan, manuscript.build_methods_paragraph(study)
        assert plan.compared_score_directions.items() <= {
            (candidate.name, candidate.lower_is_positive)
            for candidate in score_ranking.rank_candidate_scores(study).candidates
        }
        assert "was picked from" not in methods or self.get_selection_key() in self.ranking_selections
        assert "set by the analyst" not in methods
        assert plan.group != plan.label
        assert methods == manuscript.build_methods_paragraph(rebuild_study(self.workspace))


TestDerivedOptions = DerivedOptionsMachine.TestCase
TestDerivedOptions.settings = settings(max_examples=120, stateful_step_count=10)

APP_SCRIPT = f"""
import streamlit as st
from cutline.ui.server import page_layout
name = st.session_state["page"]
page = st.navigation([st.Page({str(ROOT / "pages")!r} + f"/{{name}}.py", title=name.title())])
page_layout.draw_page(page, st.session_state["workspace"])
"""
VIEWS_BY_PAGE = {
    "explore": [{}],
    "strategies": [{}],
    "data": [{}],
    "validate": [
        {"validate_tab": "What to expect"},
        *({"validate_tab": "Unseen data", "way": way} for way in ("file", "rows")),
    ],
    "compare": [{"compare_tab": name} for name in ("Scores", "Subgroups", "Calibration")],
    "export": [{"export_tab": name} for name in ("For a paper", "The rule as code", "The cases", "Tables and figures")],
}
PAGE_VIEWS = st.sampled_from([(page, view) for page, views in VIEWS_BY_PAGE.items() for view in views])


class SessionWithPagesMachine(SessionMachine):
    """A session that also checks after every step that its page renders as in a new session with the same plan."""

    def __init__(self):
        super().__init__()
        streamlit.cache_resource.clear()  # each AppTest has its own component registry
        self.app, self.page = AppTest.from_string(APP_SCRIPT, default_timeout=60), "explore"

    def render_page(self, workspace):
        self.app.session_state["workspace"], self.app.session_state["page"] = workspace, self.page
        app_state = workspace.app_state
        self.app.run()
        assert not self.app.exception
        assert workspace.app_state is app_state
        views = [
            element.proto.json + element.proto.bytes.decode()
            for element in self.app.get("bidi_component")
            if "toast" not in element.proto.id
        ]
        notices = [element.proto.body for element in self.app.get("html")]
        assert workspace.pending_upload or not any('role="alert"' in notice for notice in notices)
        selections = [
            (element.label, element.options, element.value) for element in (*self.app.selectbox, *self.app.multiselect)
        ]
        return (
            [re.sub(r'"last_event_id": \d+', "", view) for view in views],
            notices,
            [element.value for element in self.app.code],
            selections,
        )

    def check_consistency(self):
        super().check_consistency()
        new_workspace = Workspace(AppState(dict(self.workspace.app_state.dataset_states)))
        new_workspace.view_state, new_workspace.pending_upload, new_workspace.notice = (
            dict(self.workspace.view_state),
            self.workspace.pending_upload,
            self.workspace.notice,
        )
        expected = self.render_page(new_workspace)
        assert self.render_page(self.workspace) == expected
        assert expected[0]

    @rule(page_view=PAGE_VIEWS, widget_index=st.integers(0, 9), option_index=st.integers(0, 9))
    def select_option_on_page(self, page_view, widget_index, option_index):
        self.page = page_view[0]
        self.workspace.view_state |= page_view[1]
        self.render_page(self.workspace)
        selectboxes = self.app.selectbox
        selectbox = selectboxes[widget_index % len(selectboxes)]
        if selectbox.options and not selectbox.disabled:
            selectbox.select_index(option_index % len(selectbox.options)).run()
            assert not self.app.exception
        self.check_consistency()


TestSession = SessionMachine.TestCase
TestSession.settings = settings(max_examples=1000, stateful_step_count=5)
TestSessionWithPages = SessionWithPagesMachine.TestCase
TestSessionWithPages.settings = settings(
    max_examples=25, stateful_step_count=12, phases=[Phase.generate]
)  # shrinking takes minutes
