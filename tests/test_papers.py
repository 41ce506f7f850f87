"""--paper: its values, what overrides them, and what a result says of them."""

import json
import re
from pathlib import Path

import pytest
import yaml

from intona import evaluate, train
from intona.cli import main
from intona.config.papers import EVERYDAY, PAPERS, changed, statement, value_of
from intona.models.networks import loop
from intona.report.methods import methods_paragraph
from intona.report.subject import Subject
from intona.runtime.errors import IntonaError
from intona.settings import load_config, with_overrides

ROOT = Path(__file__).resolve().parents[1]
TINY = ["demo.speakers=3", "demo.sentences=2", "run.workers=1"]
BRIEF = [*TINY, "model.epochs=2", "network.hidden=4"]


def options(settings):
    return [word for setting in settings for word in ("-S", setting)]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A function that edits a project's params.yaml as `dvc exp run -S` does."""
    (tmp_path / "stages").mkdir()
    (tmp_path / "stages" / "run").touch()
    (tmp_path / "dvc.yaml").touch()
    monkeypatch.chdir(tmp_path)

    def write(without=(), **changes):
        tree = yaml.safe_load((ROOT / "params.yaml").read_bytes())
        for key, value in changes.items():
            tree[key] = tree[key] | value if isinstance(value, dict) else value
        kept = {key: value for key, value in tree.items() if key not in without}
        (tmp_path / "params.yaml").write_text(yaml.safe_dump(kept))
        return tmp_path / "params.yaml"

    return write


def test_the_everyday_values_are_those_of_params_yaml():
    keys = {key for paper in PAPERS.values() for key in paper.settings}
    assert {key: value_of(load_config(), key) for key in keys} == EVERYDAY


@pytest.mark.parametrize("name", PAPERS)
def test_the_table_on_a_papers_page_is_true(name):
    page = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    table = page.split(f"| `--paper {name}` | Everyday default |\n")[1].split("\n\n")[0]
    rows = [row.strip("| ").split(" | ") for row in table.splitlines()[1:]]
    own = [row[2] for row in rows]
    everyday = [row[2] if row[3] == "The same" else row[3] for row in rows]
    for cells, config in (own, load_config({"paper": name})), (everyday, load_config()):
        stated = re.findall(r"`([\w.]+=[^`]+)`", " ".join(cells))
        keys = [text.partition("=")[0] for text in stated]
        assert set(keys) >= set(PAPERS[name].settings) - {"models"}
        as_stated = load_config(stated)
        assert [value_of(as_stated, k) for k in keys] == [value_of(config, k) for k in keys]


@pytest.mark.parametrize("name", PAPERS)
def test_a_paper_alone_has_no_deviation_and_can_be_taken_off(name):
    config = load_config([f"paper={name}"])
    assert not changed(config)
    assert "with none changed." in statement(config)
    assert with_overrides(load_config(), {"paper": name}) == config
    assert with_overrides(config, {"paper": None}) == load_config()
    assert with_overrides(config, {"paper": "vietnamese"}) == load_config(["paper=vietnamese"])


def test_an_override_wins_in_any_order_and_survives_storing(tmp_path):
    config = load_config(["model.loss=ce", "paper=tibetan", "model={batch_size: 32}"])
    assert changed(config) == {"model.loss": "ce", "model.batch_size": 32}
    deviations = "model.loss=ce (paper: ce_center), model.batch_size=32 (paper: 50)."
    assert f"except for {deviations}" in statement(config)
    assert with_overrides(config, {}) == config == load_config(config.tree())
    assert changed(with_overrides(config, ["seed=1"])) == changed(config)
    (tmp_path / "stored.yaml").write_text(json.dumps(config.tree()))
    assert load_config(params=tmp_path / "stored.yaml") == config


def test_a_params_file_wins_but_a_whole_copy_only_by_its_edits(project, tmp_path):
    (short := tmp_path / "short.yaml").write_text("model: {loss: ce}")
    copy = project(model={"dropout": 0.4})
    for file, expected in (short, {"model.loss": "ce"}), (copy, {"model.dropout": 0.4}):
        assert changed(load_config(["paper=tibetan"], file, in_project=False)) == expected


def test_a_projects_edits_win_only_where_it_names_the_paper(project):
    edits = {"batch_size": 32, "learning_rate": 0.01}
    project(model=edits, without=("paper", "paper_except"))  # As an earlier release wrote it.
    assert load_config().paper is None
    config = load_config(["paper=tibetan"])
    assert (config.model.batch_size, config.model.learning_rate) == (50, 0.01)
    project(model=edits, paper="tibetan", paper_except=["model.loss"])
    assert changed(load_config()) == {"model.loss": "ce", "model.batch_size": 32}
    assert load_config(["paper=null"]).model.epochs == 40


def test_edits_win_where_params_yaml_also_holds_the_defaults(project, monkeypatch):
    file = project(paper="tibetan", model={"batch_size": 32})
    monkeypatch.setattr("intona.settings.template_folder", lambda: file.parent)
    assert changed(load_config()) == {"model.batch_size": 32}


def test_a_projects_own_models_run_beside_the_papers(project):
    project(paper="tibetan", models=["cnn"])
    assert load_config().models == ("cnn", "gcn_bilstm")
    assert load_config(["models=[lstm]"]).models == ("lstm",)
    project(paper="tibetan", models=["cnn"], paper_except=["models"])
    assert load_config().models == ("cnn",)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("paper=tibet", "Unknown paper 'tibet'. Choose from: tibetan, vietnamese, ensemble."),
        ("paper_except=[loss]", "Unknown key in paper_except 'loss'. Choose from: .*model.loss"),
    ],
)
def test_a_wrong_name_is_refused(setting, message):
    with pytest.raises(IntonaError, match=message):
        load_config(["paper=tibetan", setting])


def test_another_model_is_not_passed_off_as_the_papers(tmp_path):
    config = load_config(["paper=vietnamese", "svm.copies=[]", *TINY])
    assert statement(config, ["gmm"]) == statement(config)
    assert "That system is gmm, not svm." in repr(evaluate("demo", "svm", config))
    card = train("demo", "svm", tmp_path / "bundle", config) / "README.md"
    assert "That system is gmm, not svm." in card.read_text("utf-8")


def test_a_study_keeps_an_override_that_equals_the_value_of_the_projects_paper(
    project, monkeypatch
):
    project(paper="tibetan")
    given = []
    monkeypatch.setattr("intona.studies.several.run_studies", lambda *args: given.append(args[3]))
    main(["study", "ensemble", "demo", "--out", "out", "-S", "audio.trim_silence=false"])
    assert (given[0].audio.trim_silence, given[0].audio.normalize_level) == (False, True)


def test_the_scored_tibetan_network_trains_on_four_fifths(monkeypatch):
    sizes, new_network = [], loop.new_network
    monkeypatch.setattr(
        loop, "new_network", lambda task, rows: sizes.append(len(rows)) or new_network(task, rows)
    )
    result = evaluate("demo", config=load_config(["paper=tibetan", *BRIEF, "seed=77"]))
    assert result.models == ["gcn_bilstm"]
    assert "speaker-dependent" in result.marks
    assert len(result.manifest.utterances) == 30
    assert sizes == [19, 24] * 5


def test_results_name_the_paper_and_the_deviations(tmp_path, capsys):
    command = ["evaluate", "demo", "--paper", "tibetan", "--protocol", "loso", *options(BRIEF)]
    assert main([*command, "--out", str(tmp_path)]) == 0
    deviations = "split.protocol=loso (paper: random), model.epochs=2 (paper: 400)"
    said = capsys.readouterr()
    assert "paper=tibetan sets models=[gcn_bilstm]" in said.err
    assert deviations in said.out
    assert deviations in (tmp_path / "report.html").read_text("utf-8")
    methods = (tmp_path / "tables" / "methods.md").read_text("utf-8")
    assert "Chen et al. (2024), except for split.protocol=loso" in methods
    assert "The audio was converted to 16 kHz mono." in methods


def test_train_saves_the_papers_model_with_its_marks(tmp_path, capsys):
    command = ["train", "demo", "--paper", "vietnamese", "--score", *options(TINY)]
    assert main([*command, "--out", str(tmp_path / "bundle")]) == 0
    assert "test1 protocol (synthetic, speaker-dependent)" in capsys.readouterr().out
    assert json.loads((tmp_path / "bundle" / "bundle.json").read_bytes())["model"] == "gmm"
    card = (tmp_path / "bundle" / "README.md").read_text("utf-8")
    assert "Dao et al. (2017), with none changed." in card
    assert "test1 is the paper's only if" in card


def test_a_search_is_a_deviation_and_the_methods_count_its_choices():
    config = load_config(["paper=vietnamese", "gmm.components=[1, 2]", "gmm.features=mfcc", *TINY])
    text = methods_paragraph(Subject(result := evaluate("demo", config=config)))
    assert "gmm.components=one of 1 / 2 (paper: 512)" in text
    assert "For the search: trials 20." in text
    ((search,),) = (detail.searches for detail in result.runs[0].details)
    assert f"For gmm, gmm.components was {search['chosen']['gmm.components']} in 1 fold." in text


def test_the_methods_give_the_size_that_a_small_corpus_allowed():
    result = evaluate("demo", config=load_config(["paper=vietnamese", *TINY]))
    size = result.runs[0].details[0].chosen["components"]
    assert size < 512
    assert f"allowed gmm {size:.0f} components." in methods_paragraph(Subject(result))
