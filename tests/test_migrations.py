"""Stored studies, links and pickles still open. Each directory of fixtures has that release's formats.

The data in them is synthetic.
"""

import copy
import json
import pickle
import pickletools
import sys

import numpy as np
import pandas as pd
import pytest

from cutline import InputError, Rule, explore, pickling
from cutline.metrics.decision.rules import DecisionRule
from cutline.migrations import load_pickle
from cutline.ui.server.event_channel import restore_workspace
from tests.support.helpers import CLINIC, ROOT

VERSION_1 = ROOT / "tests" / "fixtures" / "0.2.0"
VERSION_2 = ROOT / "tests" / "fixtures" / "0.3.0"
EXPECTED = json.loads((VERSION_1 / "expected.json").read_text(encoding="utf-8"))
STUDIES = EXPECTED["studies"]


def list_cuts(study):
    return [[cut["name"], cut["threshold"], cut["counts"]] for cut in study.to_dict()["cuts"]]


def summarize_study(study):
    auc = study.to_dict()["auc"]["value"]
    return {"cuts": list_cuts(study), "auc": auc, "rule": str(study.rule), "options": study.plan.to_keywords()}


def list_pickled_strings(value):
    return {argument for _, argument, _ in pickletools.genops(pickle.dumps(value)) if isinstance(argument, str)}


@pytest.fixture(params=["version 1", "version 1, pickled again", "version 2"])
def load_fixture(request):
    def load(name):
        if request.param == "version 2":
            return pickle.loads((VERSION_2 / f"{name}.pickle").read_bytes())
        value = load_pickle(VERSION_1 / f"{name}.pickle")
        return value if request.param == "version 1" else pickle.loads(pickle.dumps(value))

    return load


@pytest.mark.slow
def test_pickled_studies_give_the_same_numbers(load_fixture):
    assert {name: summarize_study(study) for name, study in load_fixture("studies").items()} == STUDIES


def test_pickled_plans_and_rules_equal_those_of_their_studies(load_fixture):
    studies = load_fixture("studies")
    assert load_fixture("plans") == {name: study.plan for name, study in studies.items()}
    assert load_fixture("rules") == {name: study.rule for name, study in studies.items()}


def test_pickled_estimators_give_the_same_predictions(load_fixture):
    predictions = {name: model.predict(np.array(X)).tolist() for name, (model, X) in load_fixture("estimators").items()}
    assert predictions == EXPECTED["estimators"]


def test_a_pickled_out_of_core_study_reads_its_files_again(load_fixture, monkeypatch):
    monkeypatch.chdir(VERSION_1)
    assert list_cuts(load_fixture("out_of_core")) == STUDIES["strategies"]["cuts"][:1]


@pytest.mark.parametrize("name", sorted(STUDIES.keys() - {"groups"}))
def test_a_study_file_gives_the_same_numbers(name):
    assert summarize_study(explore(VERSION_1 / f"{name}.cutline")) == STUDIES[name]


@pytest.mark.parametrize("query", EXPECTED["links"], ids=lambda query: query.split("&")[0])
def test_a_link_gives_the_same_numbers(query):
    assert list_cuts(restore_workspace({"query": query}).study) == EXPECTED["links"][query]


def test_the_migration_leaves_no_old_module_behind():
    load_pickle(VERSION_1 / "studies.pickle")
    assert not {"cutline.reading", "cutline.metrics.rules", "cutline.study.study"} & sys.modules.keys()
    with pytest.raises(ModuleNotFoundError):
        pickle.loads((VERSION_1 / "rules.pickle").read_bytes())


@pytest.mark.parametrize("name", ["studies", "plans", "rules", "estimators"])
def test_a_new_pickle_names_no_internal_module(name):
    strings = list_pickled_strings(load_pickle(VERSION_1 / f"{name}.pickle"))
    assert {text for text in strings if text.startswith("cutline.")} - {"cutline.estimator"} == {"cutline.pickling"}


def test_every_kind_of_rule_has_a_name_in_pickles():
    def list_subclasses(base):
        return [
            name
            for subclass in base.__subclasses__()
            if subclass.__module__.startswith("cutline")
            for name in (subclass.__name__, *list_subclasses(subclass))
        ]

    class_names = {path.partition(":")[2] for path in pickling.CLASS_PATHS.values()}
    assert set(list_subclasses(DecisionRule)) <= class_names


def test_a_pickle_from_a_newer_release_is_refused():
    with pytest.raises(InputError, match="newer Cutline"):
        pickling.unpickle("rule", pickling.FORMAT_VERSION + 1, {"threshold": 1})


def test_a_subclass_of_a_rule_keeps_its_class_when_copied():
    subclass = type("Rule", (Rule,), {})
    assert type(duplicate := copy.deepcopy(subclass(0.5))) is subclass
    assert duplicate.threshold == 0.5


def test_a_pickled_study_of_a_sliced_frame_keeps_its_sha256():
    study = explore(pd.read_csv(CLINIC).head(600), at=500)
    assert pickle.loads(pickle.dumps(study)).to_dict()["file"] == study.to_dict()["file"]


def test_an_old_pickle_of_another_type_is_refused_by_name(tmp_path):
    (path := tmp_path / "cut.pickle").write_bytes(b"ccutline.metrics.cuts\nCut\n.")
    with pytest.raises(InputError, match="holds a Cut"):
        load_pickle(path)
