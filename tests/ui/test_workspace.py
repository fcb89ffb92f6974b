"""Tests of how session state survives corrected files, switching datasets, shared links and disconnection."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from cutline import InputError, explore
from cutline.exceptions import AmbiguousInputError
from cutline.io.sources.base import FileSource
from cutline.metrics import Costs, Counts, Setting
from cutline.metrics.strategies.parser import parse_strategy
from cutline.report.document.messages import describe_tradeoff
from cutline.report.sections import manuscript
from cutline.study.analyses.external_validation import EXTERNAL_VALIDATION
from cutline.study.analyses.split_validation import SPLIT_VALIDATION
from cutline.ui.actions import Action
from cutline.ui.handlers import downloads, events, upload
from cutline.ui.server import event_channel, routes, session_store
from cutline.ui.state import query_params
from cutline.ui.state import workspace as workspaces
from cutline.ui.state.snapshot import AppState
from cutline.ui.state.workspace import Workspace
from cutline.utils.number_format import parse_money
from tests.support.helpers import CLINIC, format_scores_csv, sample_binormal
from tests.support.visit_data import make_visits_frame


def make_cohort(seed, row_count=200):
    y_true, scores = sample_binormal(row_count, seed)
    unrelated_sample = sample_binormal(row_count, seed + 50)
    return pd.DataFrame(
        {
            "crp": scores.round(4),
            "iron": unrelated_sample[1].round(4),
            "died": y_true * 1,
            "stroke": unrelated_sample[0] * 1,
            "site": ["a", "b"] * (row_count // 2),
        }
    )


FRAME, HOLDOUT_FRAME = make_cohort(0), make_cohort(1)


def make_file(content, name="mine.csv"):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    return FileSource(name, content.encode() if isinstance(content, str) else content)


def build_xlsx(**sheets):
    sink = io.BytesIO()
    with pd.ExcelWriter(sink) as writer:
        for name, sheet_frame in sheets.items():
            sheet_frame.to_excel(writer, sheet_name=name, index=False)
    return sink.getvalue()


def confirm_upload(workspace, **read_options):
    for name, value in read_options.items():
        upload.update_pending_upload(workspace, **{name: value})
    upload.confirm_upload(workspace)
    assert workspace.pending_upload is None
    return workspace


def upload_file(content=FRAME, workspace=None, name="mine.csv", **read_options):
    workspace = workspace or Workspace()
    upload.receive_file(workspace, make_file(content, name))
    return confirm_upload(workspace, **read_options) if read_options else workspace


def make_workspace(content=FRAME, **read_options):
    workspace = upload_file(content, **{"label": "died", "score": "crp"} | read_options)
    event_channel.apply_event(workspace, Action.PIN_THRESHOLD, "0.5")
    return workspace


def change_columns(workspace, **read_options):
    upload.open_file_form(workspace)
    return confirm_upload(workspace, **read_options)


def open_shared_link(workspace):
    return event_channel.restore_workspace(
        {"query": query_params.build_query(workspace.app_state.active_key, workspace.app_state.dataset_state)}
    )


def test_a_link_encodes_label_class_and_direction_without_exposing_names():
    workspace = make_workspace(label="stroke", positive="0", lower_is_positive=True)
    workspace.set_options(chosen="Miss no one", group="site", rivals=("iron",), split="site", test=("b",))
    query = query_params.build_query(workspace.app_state.active_key, workspace.app_state.dataset_state)
    assert not any(private_name in query for private_name in ("stroke", "crp", "iron", "site", "mine"))
    assert upload_file(FRAME, open_shared_link(workspace)).plan == workspace.plan


LEGACY_QUERY = (
    "threshold=0.777&pin=0.5&pin=1&strategy=Ours%3A+min+cost&cost_fn=1000&cost_fp=100&cost_tp=0&cost_tn=0"
    "&currency=%E2%82%AC&prevalence=0.02&interval=exact"
)


def matches_legacy_query(plan):
    return (plan.slider, plan.at, plan.strategy, plan.setting) == (
        0.777,
        (0.5, 1),
        (parse_strategy("Ours: min cost"),),
        Setting(Costs(1000, 100), 0.02, "€", "exact"),
    )


def test_a_legacy_link_to_an_example_restores_every_option():
    column_query = "score=mean+radius&label=diagnosis&positive=benign&negative=malignant&rule=%3C%3D"
    plan = event_channel.restore_workspace({"query": f"data=cancer&{column_query}&{LEGACY_QUERY}"}).plan
    assert matches_legacy_query(plan)
    assert (plan.score, plan.positive, plan.lower_is_positive) == ("mean radius", ("benign",), True)
    assert event_channel.restore_workspace({"query": "data=clinic&threshold=400&strategy="}).study.listed_outcomes == {}


def test_a_legacy_link_to_an_uploaded_file_prompts_for_the_missing_options():
    workspace = upload_file(
        FRAME, event_channel.restore_workspace({"query": f"data=own&units=e59898f9&{LEGACY_QUERY}"})
    )
    assert isinstance(workspace.pending_upload.error, AmbiguousInputError)
    assert (workspace.pending_upload.read_options.score, workspace.pending_upload.read_options.lower_is_positive) == (
        "crp",
        True,
    )
    assert matches_legacy_query(confirm_upload(workspace, label="died", positive="0").plan)
    two_column_workspace = upload_file(
        FRAME[["crp", "died"]], event_channel.restore_workspace({"query": f"data=own&units=e59898f9&{LEGACY_QUERY}"})
    )
    assert "which class" in str(two_column_workspace.pending_upload.error)


def test_the_chosen_cut_changes_only_when_its_strategy_is_edited():
    workspace = Workspace()
    workspace.set_options(chosen="Miss no one")
    chosen_strategy, _, balanced_strategy, _ = workspace.plan.strategy
    events.save_strategy(workspace, parse_strategy("Even: max f1"), balanced_strategy)
    assert open_shared_link(workspace).study.chosen.name == workspace.study.chosen.name == "Miss no one"
    events.save_strategy(workspace, parse_strategy("Safe: max specificity if recall >= 90%"), chosen_strategy)
    assert workspace.study.chosen.name == "Safe"


@pytest.mark.parametrize("is_example_open", [False, True])
@pytest.mark.parametrize(
    "corrected_content",
    [build_xlsx(old=HOLDOUT_FRAME, data=FRAME[1:]), build_xlsx(data=FRAME.assign(note="x"))],
    ids=["sheet", "column"],
)
def test_a_corrected_file_keeps_the_read_options_and_the_plan(corrected_content, is_example_open):
    workspace = make_workspace(build_xlsx(data=FRAME), positive="0", lower_is_positive=True)
    plan_before = workspace.plan
    if is_example_open:
        workspace.select_dataset("fraud")
    upload_file(corrected_content, workspace)
    assert (
        workspace.plan.without_options("sheet"),
        workspace.study.cases.table.metadata.sheet_name,
        len(workspace.app_state.user_datasets),
    ) == (
        plan_before,
        "data",
        1,
    )


def test_a_corrected_file_keeps_the_chosen_decimal_separator():
    content = "score;label\n1,286;0\n2,870;1\n950;0\n"
    workspace = upload_file(content, decimal=".")
    assert upload_file(content + "3,111;1\n", workspace).study.cases.scores.tolist() == [1286, 2870, 950, 3111]


def test_a_corrected_file_with_a_new_label_needs_confirmation_and_keeps_the_plan():
    workspace = upload_file(FRAME.assign(died=["unsure", *FRAME.died[1:]]), make_workspace())
    assert '"unsure"' in str(workspace.pending_upload.error)
    assert confirm_upload(workspace).plan.at == (0.5,)


def test_an_unrelated_file_gets_a_new_plan_and_the_previous_plan_is_kept():
    workspace = upload_file("score,label,n\n300,1,5\n500,0,7\n", count="n", lower_is_positive=True)
    event_channel.apply_event(workspace, Action.PIN_THRESHOLD, "400")
    first_key = workspace.app_state.active_key
    plan = upload_file(format_scores_csv(*sample_binormal(50)), workspace, "other.csv").plan
    assert (plan.lower_is_positive, plan.count, plan.at) == (False, None, ())
    workspace.select_dataset(first_key)
    assert workspace.plan.at == (400,)


def test_training_data_is_never_used_as_validation_data():
    workspace = make_workspace()
    for overlapping_frame in (FRAME.sample(frac=1, random_state=0), FRAME[:100], FRAME.assign(crp=[9, *FRAME.crp[1:]])):
        upload.receive_validation_file(workspace, make_file(overlapping_frame, "same.csv"))
        assert ("test nothing" in str(workspace.pending_upload.error), workspace.plan.validate) == (True, None)
    upload.receive_validation_file(workspace, make_file(HOLDOUT_FRAME, "second.csv"))
    upload_file(HOLDOUT_FRAME, workspace, "second.csv")
    assert "Dropped the test on a second file" in workspace.notice.text
    assert "may be optimistic" in manuscript.build_methods_paragraph(workspace.study)


def test_a_near_copy_with_tied_scores_is_rejected_as_holdout_and_a_partial_overlap_is_noted():
    clinic = pd.read_csv(CLINIC)
    with pytest.raises(InputError, match="test nothing"):
        explore(clinic, validate=clinic.assign(cell_count=[1, *clinic.cell_count[1:]]))
    assert not any(
        "seem to be" in note for note in explore(clinic[:3000], validate=clinic[3000:]).to_dict()["validation"]["notes"]
    )
    notes = explore(FRAME, score="crp", label="died", validate=pd.concat([FRAME[:50], HOLDOUT_FRAME[:150]])).to_dict()[
        "validation"
    ]["notes"]
    assert any(note.startswith("About 2") for note in notes)


def test_repeated_ordinal_scores_are_not_mistaken_for_duplicate_cases():
    train, holdout = (
        cohort.assign(crp=cohort.crp.round().clip(-1, 2)) for cohort in (make_cohort(0, 2000), HOLDOUT_FRAME)
    )
    assert explore(train, score="crp", label="died", validate=holdout).to_dict()["validation"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("apply_change", "expected_message"),
    [
        (lambda workspace: change_columns(workspace, label="stroke"), 'comparison with "stroke"'),
        (lambda workspace: upload_file(FRAME.assign(site=FRAME.site + "2"), workspace), "test on some of the rows"),
        (lambda workspace: upload_file(FRAME.assign(iron=None), workspace), 'comparison with "iron"'),
        (lambda workspace: upload_file(FRAME.assign(site=range(200)), workspace), "subgroups"),
    ],
)
def test_inapplicable_options_are_dropped_with_a_notice_and_restored_by_undo(apply_change, expected_message):
    workspace = make_workspace()
    workspace.set_options(rivals=("iron", "stroke"), group="site", split="site", test=("b",))
    report_before = workspace.study.to_dict()
    apply_change(workspace)
    assert f"Dropped the {expected_message}" in workspace.notice.text
    assert b"</html>" in downloads.build_download(workspace, "report.html")[1]
    workspace.undo()
    assert workspace.study.to_dict() == report_before


def test_each_file_example_and_score_keeps_a_separate_plan():
    workspace = make_workspace()
    workspace.set_options(
        bootstrap=5, rivals=("iron",), split="site", test=("b",), cost_fn=1000, cost_fp=100, currency="€"
    )
    upload.receive_validation_file(workspace, make_file(HOLDOUT_FRAME, "second.csv"))
    key, report_before = workspace.app_state.active_key, workspace.study.to_dict()
    assert {"validation", "split_validation", "bootstrap"} <= report_before.keys()
    for dataset_key in ("clinic", "fraud", key):
        workspace.select_dataset(dataset_key)
    assert change_columns(workspace, score="iron").plan.get_values("at", "rivals") == {"at": (), "rivals": ("crp",)}
    event_channel.apply_event(workspace, Action.PIN_THRESHOLD, "1")
    assert change_columns(workspace, score="crp").study.to_dict() == report_before
    assert change_columns(workspace, score="iron").plan.at == (1,)


def test_user_settings_are_inherited_by_other_datasets_and_example_costs_are_not():
    workspace = Workspace()
    workspace.set_options(prevalence=0.02)
    assert upload_file(format_scores_csv(*sample_binormal(50)), workspace).plan.setting == Setting(prevalence=0.02)
    workspace.set_options(cost_fn=3)
    workspace.select_dataset("fraud")
    assert workspace.plan.setting == Setting(Costs(3), 0.02, has_amounts=True)


def test_a_slow_bootstrap_is_not_rerun_automatically():
    workspace = Workspace()
    workspace.set_options(bootstrap=50_000)
    event_channel.apply_event(workspace, Action.MOVE_SLIDER, "600")
    assert (workspace.plan.bootstrap, workspace.notice) == (50_000, None)
    event_channel.apply_event(workspace, Action.SET_PREVALENCE, "2")
    assert (workspace.plan.bootstrap, "Dropped the bootstrap" in workspace.notice.text) == (0, True)


def test_flipping_the_direction_resets_the_slider_and_an_auc_below_chance_is_reported():
    workspace = make_workspace(FRAME.assign(crp=-FRAME.crp))
    event_channel.apply_event(workspace, Action.MOVE_SLIDER, "-9")
    event_channel.apply_event(workspace, Action.FLIP_DIRECTION)
    assert workspace.study.slider_cut.counts == make_workspace().study.strategy_outcomes[2].counts
    assert workspace.plan.at == (0.5,)
    assert "below chance" in manuscript.build_results_paragraph(make_workspace(FRAME.assign(crp=-FRAME.crp)).study)


def test_the_slider_threshold_is_validated_but_not_reported_as_chosen_on_the_split():
    workspace = make_workspace()
    event_channel.apply_event(workspace, Action.MOVE_SLIDER, "0.123")
    workspace.set_options(split="site", test=("b",))
    split_result = SPLIT_VALIDATION.compute_result(workspace.study)
    holdout_positives = FRAME[(FRAME.site == "b") & (FRAME.died == 1)]
    assert (
        split_result.cut_results[-1].holdout_cut.rule.threshold,
        split_result.cut_results[-1].holdout_cut.counts.tp,
    ) == (0.123, (holdout_positives.crp >= 0.123).sum())
    assert "chosen on" not in manuscript.build_methods_paragraph(workspace.study)
    assert "may be optimistic" in manuscript.build_methods_paragraph(workspace.study)


def test_a_validation_file_uses_the_upload_form_and_its_report_is_reproducible(tmp_path):
    workspace = make_workspace()
    holdout = HOLDOUT_FRAME.assign(crp=["QNS", *HOLDOUT_FRAME.crp[1:]]).rename(columns={"died": "outcome"})
    upload.receive_validation_file(workspace, make_file(content := build_xlsx(old=FRAME, new=holdout), "second.xlsx"))
    assert workspace.pending_upload.sheet_names == ["old", "new"]
    upload.update_pending_upload(workspace, sheet="new")
    upload.confirm_upload(workspace)
    assert workspace.pending_upload.error.option == "skip_unreadable"
    upload.confirm_upload(workspace, skip_unreadable=True)
    assert EXTERNAL_VALIDATION.compute_result(workspace.study).sweep.total == 199
    (tmp_path / "second.xlsx").write_bytes(content)
    reproduced_study = explore(FRAME, **workspace.plan.to_keywords() | {"validate": tmp_path / "second.xlsx"})
    assert reproduced_study.to_dict()["validation"]["cuts"] == workspace.study.to_dict()["validation"]["cuts"]


def test_a_link_encodes_validation_read_options_and_the_report_names_the_columns():
    workspace, validation_file = make_workspace(), make_file(HOLDOUT_FRAME, "second.csv")
    upload.receive_validation_file(workspace, validation_file)
    upload.open_validation_form(workspace)
    confirm_upload(workspace, label="stroke")
    assert "second.csv, with crp as the score and stroke as the truth" in manuscript.build_results_paragraph(
        workspace.study
    )
    assert "stroke" not in query_params.build_query(workspace.app_state.active_key, workspace.app_state.dataset_state)
    recipient = upload_file(FRAME, open_shared_link(workspace))
    upload.receive_validation_file(recipient, validation_file)
    assert recipient.plan == workspace.plan


def test_the_validation_file_and_the_split_persist_when_the_score_changes():
    workspace = change_columns(change_columns(make_workspace(), score="iron"), score="crp")
    upload.receive_validation_file(workspace, make_file(HOLDOUT_FRAME, "one.csv"))
    workspace.set_options(split="site", test=("b",))
    assert (change_columns(workspace, score="iron").study.validation_source.name, workspace.plan.split) == (
        "one.csv",
        "site",
    )
    upload.receive_validation_file(workspace, make_file(make_cohort(2), "two.csv"))
    assert change_columns(workspace, score="crp").study.validation_source.name == "two.csv"
    workspace.set_options(validate=None, validate_with=())
    assert change_columns(workspace, score="iron").study.validation_source is None


@pytest.mark.parametrize(
    "corrected_content",
    [
        FRAME.assign(died=["unsure", *FRAME.died[1:]]).to_csv(index=False),
        FRAME.assign(n=[1, 2] * 100).to_csv(index=False),
        build_xlsx(first=FRAME[1:], second=HOLDOUT_FRAME),
    ],
    ids=["unexpected label", "possible count", "two sheets"],
)
def test_an_ambiguous_corrected_file_keeps_the_plan(corrected_content):
    workspace = make_workspace(lower_is_positive=True)
    upload_file(corrected_content, workspace, "corrected.csv")
    assert workspace.pending_upload.error
    if fixes := workspace.pending_upload.error.fixes:
        upload.resolve_ambiguity(workspace, fixes[-1].option_values)
    else:
        upload.confirm_upload(workspace)
    assert (workspace.pending_upload, workspace.app_state.dataset_state.data.name) == (None, "corrected.csv")
    assert (workspace.plan.slider, workspace.plan.at, workspace.plan.lower_is_positive) == (0.5, (0.5,), True)


def test_a_slider_set_to_a_strategy_tracks_it_and_the_methods_text_stays_accurate(tmp_path):
    workspace = upload_file(label="died", score="crp")
    initial_threshold = workspace.plan.slider
    (path := tmp_path / "s.cutline").write_bytes(downloads.build_download(workspace, "study with data")[1])
    event_channel.apply_event(workspace, Action.SET_PREVALENCE, "2")
    expected = explore(FRAME, score="crp", label="died", strategy="max f1", prevalence=0.02).rule.threshold
    assert initial_threshold != workspace.plan.slider == expected
    assert "followed “Balanced”" in workspace.notice.text
    for study in (workspace.study, explore(path, prevalence=0.02)):
        assert study.rule.threshold == expected
        assert "to maximise F1" in manuscript.build_methods_paragraph(study)
    event_channel.apply_event(workspace, Action.MOVE_SLIDER, "0.25")
    event_channel.apply_event(workspace, Action.SET_PREVALENCE, "5")
    assert workspace.plan.slider == 0.25


def test_typing_in_one_count_is_undone_as_one_step():
    workspace = Workspace()
    workspace.select_dataset("counts")
    for tp, fp in (("2", "3"), ("27", "3"), ("270", "3"), ("270", "4"), ("270", "45")):
        fields = {"count_tp": tp, "count_fp": fp, "count_fn": "1", "count_tn": "95"}
        event_channel.apply_event(workspace, Action.SET_COUNTS, json.dumps(fields))
    for expected in ("tp=270,fp=3,fn=1,tn=95", "tp=1,fp=3,fn=1,tn=95"):
        workspace.undo()
        assert workspace.plan.matrix == expected


def test_a_row_filter_is_suggested_and_round_trips_through_a_link():
    stacked_frame = pd.concat([FRAME.assign(model="forest"), FRAME.assign(model="svm", crp=FRAME.iron)])
    workspace = upload_file(stacked_frame[["crp", "died", "model"]])
    upload.confirm_upload(workspace, label="died", score="crp")
    upload.resolve_ambiguity(workspace, workspace.pending_upload.error.fixes[1].option_values)
    assert workspace.plan.where == ("model=svm",)
    assert "svm" not in query_params.build_query(workspace.app_state.active_key, workspace.app_state.dataset_state)
    assert upload_file(stacked_frame[["crp", "died", "model"]], open_shared_link(workspace)).plan == workspace.plan


def test_a_study_saved_by_the_library_opens_with_the_same_chosen_cut_in_the_app(tmp_path):
    saved_study = explore(CLINIC, strategy="max specificity if recall >= 99%", save=tmp_path / "s.cutline")
    opened_study = upload_file((tmp_path / "s.cutline").read_bytes(), name="s.cutline").study
    assert opened_study.chosen == saved_study.chosen
    assert opened_study.slider_cut.rule == saved_study.rule


@pytest.mark.parametrize(
    ("corrected_content", "expected_message", "expected_thresholds"),
    [
        (FRAME.rename(columns={"crp": "CRP"}), "keeps the choices", (0.5,)),
        (FRAME.assign(crp=FRAME.crp * 1000), "other units", ()),
        (FRAME.assign(crp=FRAME.crp / 1000), "other units", ()),
        (FRAME.rename(columns={"crp": "crp_mg"}), "starts afresh", ()),
    ],
)
def test_a_changed_file_shows_a_notice_of_whether_the_plan_was_kept(
    corrected_content, expected_message, expected_thresholds
):
    workspace = upload_file(corrected_content, make_workspace())
    upload.confirm_upload(workspace)
    assert (expected_message in workspace.notice.text, workspace.plan.at) == (True, expected_thresholds)


def test_a_notice_is_shown_when_the_slider_replaces_the_chosen_cut():
    workspace = Workspace()
    workspace.set_options(chosen="Miss no one")
    event_channel.apply_event(workspace, Action.MOVE_SLIDER, "551")
    assert "in place of “Miss no one”" in workspace.notice.text


def test_a_flip_is_not_undone_by_a_form_that_was_already_open():
    workspace = upload_file(FRAME.assign(crp=["1..2", *FRAME.crp[1:]]), make_workspace())
    event_channel.apply_event(workspace, Action.FLIP_DIRECTION)
    event_channel.apply_event(workspace, Action.APPLY_UPLOAD_FIX, "0 Leave those rows out")
    assert (workspace.plan.lower_is_positive, workspace.study.sweep.total) == (True, 199)


def test_a_row_with_an_unreadable_compared_score_can_be_excluded():
    workspace = make_workspace(FRAME.assign(iron=["QNS", *FRAME.iron[1:]]))
    workspace.set_options(rivals=("iron",))
    assert ('"QNS"' in workspace.notice.text, workspace.plan.rivals) == (True, ())
    event_channel.apply_event(workspace, Action.APPLY_NOTICE_FIX, "3 Leave those rows out")
    assert workspace.study.to_dict()["comparisons"][0]["cases"] == 199


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,250.50", (1250.5, "")),
        ("1.250,50 zł", (1250.5, "zł")),
        ("1 000", (1000, "")),
        ("€500", (500, "€")),
        ("-$0.125", (-0.125, "$")),
        ("1.000.000", (1e6, "")),
        ("2,5", (2.5, "")),
    ],
)
def test_costs_are_parsed_in_common_number_and_currency_formats(text, expected):
    assert parse_money(text, "A cost") == expected


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("25.000", "25000 or 25"), ("1,250", "1250 or 1.25"), ("5k", "a number"), ("5%", "a number")],
)
def test_an_ambiguous_or_invalid_cost_is_rejected(text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_money(text, "A cost")


def test_methods_text_gives_unrounded_costs_and_the_tradeoff_text_uses_all_costs():
    assert "€149.50 per false negative" in manuscript.build_methods_paragraph(
        explore(CLINIC, cost_fn=149.5, currency="€")
    )
    named_counts = ("A", Counts(400, 400, 30, 600)), ("B", Counts(359, 20, 71, 980))
    sentence = describe_tradeoff(*named_counts, ("sick", "healthy"), Setting(Costs(fn=10, fp=1, tp=8)))
    assert sentence.endswith(f"At these costs “B” is cheaper, by {(400 * 8 + 400 + 300) - (359 * 8 + 20 + 710)}.")


def test_clearing_a_workspace_frees_every_file_and_undo_restores_only_the_plans():
    workspace = make_workspace()
    plan_before = workspace.plan
    workspace.purge_user_files()
    assert (workspace.count_file_bytes(), "crp" in workspace.app_state.to_json()) == (0, False)
    workspace.undo()
    assert (workspace.needs_data_file, workspace.plan) == (True, plan_before)


def test_clearing_a_session_also_clears_the_session_that_it_replaced_on_reload():
    store, old_workspace = session_store.SessionStore(), make_workspace()
    store.add_workspace("old", old_workspace)
    store.update_connection_count("old", 1)
    new_workspace = store.reclaim_workspace("old")
    store.mark_closed("old")
    store.purge_user_files(new_workspace)
    assert (old_workspace.count_file_bytes(), new_workspace.count_file_bytes()) == (0, 0)


def test_files_are_evicted_when_a_session_exceeds_its_memory_limit(monkeypatch):
    workspace = make_workspace()
    monkeypatch.setattr(workspaces, "MAX_SESSION_BYTES", workspace.count_file_bytes() + 100)
    upload_file(format_scores_csv(*sample_binormal(50)), workspace, "other.csv")
    assert "mine.csv was let go" in workspace.notice.text
    assert workspace.count_file_bytes() <= workspaces.MAX_SESSION_BYTES
    assert upload_file(FRAME, workspace).plan.at == (0.5,)


def test_closed_sessions_expire_in_minutes_and_disconnected_ones_after_a_day_or_over_the_memory_limit(monkeypatch):
    now = [0]
    store, tabs = (
        session_store.SessionStore(lambda: now[0]),
        {name: make_workspace() for name in ("open", "old", "asleep", "closed")},
    )
    for name, workspace in tabs.items():
        now[0] += 1
        store.add_workspace(name, workspace)
    store.update_connection_count("open", 1)
    store.mark_closed("closed")

    def list_sessions_after(seconds):
        now[0] += seconds
        store.evict_expired(timeout_seconds=240)
        assert all(
            bool(store.get_workspace(name)) == bool(workspace.count_file_bytes()) for name, workspace in tabs.items()
        )
        return [name for name in tabs if store.get_workspace(name)]

    assert list_sessions_after(200) == list(tabs)
    assert list_sessions_after(10 * 3600) == ["open", "old", "asleep"]
    monkeypatch.setattr(session_store, "MAX_DISCONNECTED_BYTES", tabs["asleep"].count_file_bytes())
    assert list_sessions_after(1) == ["open", "asleep"]
    assert tabs["asleep"].study.sweep.total == 200
    assert list_sessions_after(24 * 3600) == ["open"]


@pytest.mark.parametrize("text", ["", "null", "[]", "[1]", '[{"key": "x"}]', '{"a": 1}'])
def test_corrupt_plans_in_browser_storage_are_ignored(text):
    assert AppState.from_json(text) is None


def test_a_foreign_origin_is_rejected_without_an_external_ip_lookup(monkeypatch):
    monkeypatch.setattr(net_util, "_make_blocking_http_get", lambda *_, **__: pytest.fail("asked another host"))
    monkeypatch.setattr(net_util, "get_internal_ip", lambda: None)
    routes.disable_external_ip_lookup()
    assert not is_url_from_allowed_origins("http://elsewhere.example")


def test_group_names_are_hashed_in_a_link_and_resolved_from_the_file():
    data = make_visits_frame().to_csv(index=False)
    workspace = upload_file(data)
    workspace.set_options(group="site", strategy=("per group North = 1; else 2",), chosen="per group North = 1; else 2")
    query = query_params.build_query(workspace.app_state.active_key, workspace.app_state.dataset_state)
    assert "north" not in query.lower()
    assert (
        query_params.resolve_hashed_names(query_params.parse_link(query)[1].plan, workspace.study.cases.table).chosen
        == workspace.plan.chosen
    )


def test_fixed_thresholds_apply_only_to_their_score():
    workspace = upload_file(make_visits_frame().to_csv(index=False))
    workspace.set_options(strategy=("max f1", "rule out 0; rule in 1"), slider=0, rule_in=1)
    plan_before = workspace.plan
    age_plan = change_columns(workspace, score="age").plan
    assert (len(age_plan.strategy), age_plan.rule_in) == (1, None)
    assert change_columns(workspace, score="score").plan == plan_before


def test_a_per_group_rule_is_unchanged_when_the_subgroup_column_changes():
    workspace = upload_file(make_visits_frame().to_csv(index=False))
    workspace.set_options(group="age", bands="50,75", strategy=("max f1 per group",), chosen="max f1 per group")
    plan, rule = workspace.plan, workspace.study.rule
    for column in ("seen", "", "site"):
        events.set_group_column(workspace, column)
        assert workspace.study.rule == rule
    assert workspace.study.table("subgroups")["counts.tp"].sum() == workspace.study.chosen.counts.tp
    events.set_group_column(workspace, "age")
    assert workspace.plan == plan


def test_the_slider_tracks_the_right_strategy_when_two_have_the_same_name():
    workspace = make_workspace()
    workspace.set_options(
        strategy=(parse_strategy("Mine: max f1"), parse_strategy("Mine: max recall if specificity >= 99%"))
    )
    second_cut = workspace.study.strategy_outcomes[1]
    workspace.set_options(slider=second_cut.threshold)
    workspace.set_options(show_intervals=True)
    assert workspace.study.slider_cut.rule == second_cut.rule != workspace.study.strategy_outcomes[0].rule


def test_swapping_the_classes_reverses_every_compared_score():
    workspace = make_workspace()
    event_channel.apply_event(workspace, Action.ADD_COMPARED_SCORE, "iron")
    comparison_before = workspace.study.to_dict()["comparisons"][0]
    comparison_after = change_columns(workspace, positive=("0",)).study.to_dict()["comparisons"][0]
    assert comparison_after["main_auc"]["value"] == pytest.approx(comparison_before["main_auc"]["value"])
    assert comparison_after["auc"]["value"] == pytest.approx(comparison_before["auc"]["value"])
    assert "crp was reversed" in workspace.notice.text


@pytest.mark.parametrize("action", [Action.UNDO, Action.REDO])
def test_undo_and_redo_discard_the_pending_upload(action):
    workspace = Workspace()
    workspace.set_options(prevalence=0.02)
    workspace.set_options(cost_fn=9.0)
    workspace.undo()
    upload.open_file_form(workspace)
    event_channel.apply_event(workspace, action)
    assert workspace.pending_upload is None


def test_a_duplicated_tab_can_redo():
    workspace = Workspace()
    workspace.set_options(prevalence=0.02)
    workspace.undo()
    duplicate = workspace.copy()
    duplicate.redo()
    assert (duplicate.plan.prevalence, workspace.plan.prevalence) == (0.02, None)


def test_a_label_with_three_classes_ends_a_comparison_of_confidences():
    rng = np.random.default_rng(0)
    predicted = rng.choice(["cat", "dog"], 300)
    pet = np.where(rng.random(300) < 0.8, predicted, rng.choice(["cat", "dog"], 300))
    frame = pd.DataFrame({"pet": pet, "animal": np.where(rng.random(300) < 0.2, "fox", pet), "predicted": predicted})
    frame = frame.assign(confidence=rng.uniform(0.5, 1, 300).round(3), weight_kg=rng.normal(9, 3, 300).round(2))
    workspace = upload_file(frame, label="pet", score="confidence", confidence_in="predicted", positive="cat")
    workspace.set_options(rivals=("weight_kg",))
    change_columns(workspace, label="animal", positive=(), negative=())
    assert (workspace.study.sweep.class_names, workspace.plan.rivals) == (("cat", "dog", "fox"), ())
