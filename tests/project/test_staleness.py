"""Which keys a change reaches. DVC reruns those stages, and later ones whose inputs then differ."""

import shutil
from pathlib import Path

import pytest
from project.driving import NAME, RECORDINGS, edit, overwrite_unseen

from intona.corpus import locate, measures
from intona.corpus.demo import TABLE
from intona.project.staleness import check_params, stage_keys
from intona.runtime.errors import IntonaError
from intona.settings import load_config

AUDIO = Path(RECORDINGS)
QUOTING = {"report", "track"}  # They quote the settings.
FOLDER = ("corpora=[mine]", "corpus.mine.pattern=*_{emotion}_*")
PLUGIN = """
from sklearn.linear_model import LogisticRegression

import intona

logistic = intona.classifier("logistic", lambda: LogisticRegression(C=1))
"""


@pytest.fixture(autouse=True)
def inside(unrun, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(unrun, tmp_path / "project", symlinks=True))
    monkeypatch.setattr(measures, "_SETTLED_NS", 0)  # So that new files are remembered, too.
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def watching(*settings):
    """A function that gives the stages whose keys have changed since it was last called."""
    keys = [stage_keys(load_config(settings))]

    def stale(*changes):
        keys.append(stage_keys(load_config([*settings, *changes])))
        changed = dict(keys[-1].items() - keys[-2].items())
        return {name.removesuffix(f"/{NAME}").removesuffix("/mine") for name in changed}

    return stale


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ("run.workers=2", set()),
        ("run.cluster=local", set()),
        ("corpus.tbls1.path=elsewhere", set()),
        ("model.loss=ce_center", {"train/gcn", *QUOTING}),
        ("gmm.components=2", {"train/gmm", *QUOTING}),
        ("svm.loss=hinge", {"train/svm", "bundle", *QUOTING}),
        ("graph.propagation=sum", {"graphs", "train/gcn", *QUOTING}),
        ("gmm.copies=[speed]", {"features", "train/gmm", *QUOTING}),
        ("bundle.model=gmm", {"bundle", *QUOTING}),
        ("audio.trim_silence=false", {"features", *QUOTING}),
        ("adapt.speaker=true", {"features", "aggregate", *QUOTING}),
        ("split.seed=1", {"split", "aggregate", "bundle", *QUOTING}),
        ("repeats=2", {"train/svm", "train/gmm", "train/gcn", "bundle", *QUOTING}),
        ("ingest.drop_labels=[平静]", {"ingest", *QUOTING}),
    ],
)
def test_a_setting_reaches_the_stages_that_read_it(change, stages):
    assert watching()(change) == stages


def test_a_deviation_from_the_paper_reaches_the_files_that_state_it():
    stale = watching("paper=ensemble", "models=[svm]", "bundle.model=svm")
    assert stale("wrn.width=2") == {"aggregate", "bundle", *QUOTING}


def test_what_is_learned_of_the_votes_reaches_training():
    stale = watching("raters.train_on=majority")
    trained = {"train/svm", "train/gmm", "train/gcn", "bundle"}
    assert stale("raters.train_on=shares") == trained | QUOTING


def test_the_target_and_each_rating_reach_the_manifest():
    header, *rows = (table := AUDIO / TABLE).read_text("utf-8").splitlines()
    rows = [f"{row},{i % 5},{i % 3}" for i, row in enumerate(rows)]
    table.write_text("\n".join([f"{header},arousal,valence", *rows]), "utf-8")
    stale = watching()
    assert stale("target=arousal") == {"ingest", "features", "graphs", "train/gmm", *QUOTING}
    assert stale("target=valence") == {"ingest", *QUOTING}
    edit(table, rows[0], rows[0][:-1] + "2")
    assert stale("target=valence") == {"ingest"}


def test_a_stages_script_counts_and_its_comments_do_not():
    stale = watching()
    edit(Path("stages/split.py"), "def main", "# A remark.\ndef main")
    assert not stale()
    edit(Path("stages/split.py"), "folds.json", "parts.json")
    assert stale() == {"split"}


def test_an_edit_to_a_plug_in_reaches_only_its_model():
    Path("mine.py").write_text(PLUGIN)
    stale = watching("plugins=[mine.py]", "models=[svm, logistic]")
    edit(Path("mine.py"), "C=1", "C=2")
    assert stale() == {"train/logistic"}


def test_replaced_weights_reach_the_encoders_model(random_whisper):
    shutil.copytree(random_whisper, "whisper")
    stale = watching("models=[svm, whisper_base]", "encoder.checkpoints.whisper_base=whisper")
    overwrite_unseen(Path("whisper/model.safetensors"))
    assert stale() == {"features", "train/whisper_base"}


def test_an_encoders_weights_and_depth_reach_the_networks_that_read_its_frames(random_w2v_bert):
    shutil.copytree(random_w2v_bert, "bert")
    reading = "network.features=w2v_bert_frames", "encoder.checkpoints.w2v_bert=bert"
    stale = watching("models=[svm, gcn]", *reading)
    overwrite_unseen(Path("bert/model.safetensors"))
    assert stale() == {"features", "train/gcn"}
    assert "train/gcn" not in stale("encoder.depth=[0.2, 0.4]")
    assert {"features", "train/gcn"} <= stale("w2v_bert.depth=[0.2, 0.4]")


def test_an_edited_table_of_features_reaches_its_model():
    Path("f.csv").write_text("path,loudness\n1.wav,3\n")
    stale = watching("precomputed.own=f.csv", "svm.features=own")
    edit(Path("f.csv"), "3", "4")
    assert stale() == {"features", "train/svm", "bundle"}


def test_a_study_has_a_key_once_it_is_listed():
    stale = watching()
    edit(Path("studies.yaml"), "studies: []", "studies: [tibetan]")
    assert stale() == {"study"}
    edit(Path("studies.yaml"), "full_studies: false", "full_studies: true")
    assert stale() == {"study"}
    assert "study" in stale("wrn.width=2")


def test_the_plan_refuses_a_study_of_a_rating():
    edit(Path("studies.yaml"), "studies: []", "studies: [tibetan]")
    with pytest.raises(IntonaError, match="studies need emotions"):
        stage_keys(load_config(["target=arousal"]))


def test_another_server_or_experiment_reaches_tracking(monkeypatch):
    stale = watching()
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
        monkeypatch.setenv(name, "other")
        assert stale() == {"track"}


def test_audio_counts_by_its_samples_and_only_changed_files_are_decoded(monkeypatch):
    stale, decoded, facts = watching(), [], measures._facts
    monkeypatch.setattr(measures, "_facts", lambda *a: decoded.append(a[1].path) or facts(*a))
    (AUDIO / "s01/s01_anger_01.wav").touch()
    assert not stale()
    overwrite_unseen(AUDIO / "s02/s02_anger_01.wav")
    assert stale() == {"ingest"}
    assert decoded == ["s01/s01_anger_01.wav", "s02/s02_anger_01.wav"]
    edit(AUDIO / TABLE, ",s01\n", ",s09\n")
    assert stale() == {"ingest"}


def test_a_moved_corpus_is_the_same_corpus(tmp_path):
    stale = watching()
    shutil.move(AUDIO, tmp_path / "moved")
    assert not stale(f"corpus.{NAME}.path={tmp_path / 'moved' / TABLE}")


def test_recordings_behind_links_are_seen_to_come_and_go(tmp_path):
    corpus, far = Path("data/raw/mine"), tmp_path / "far"
    shutil.copytree(AUDIO / "s01", corpus)
    (corpus / ".dvcignore").write_text("*\n")
    shutil.copytree(AUDIO / "s02", far)
    stale = watching(*FOLDER)
    (corpus / "linked").symlink_to(far)
    assert stale() == {"ingest"}
    shutil.copy(AUDIO / "s03/s03_anger_01.wav", far)
    assert stale() == {"ingest"}
    (far / "s02_fear_01.wav").rename(far / "s02_anger_09.wav")
    assert stale() == {"ingest"}
    shutil.rmtree(far)
    assert stale() == {"ingest"}
    assert not stale()


def test_a_skipped_file_outside_the_folder_is_seen_to_return(tmp_path):
    outside = tmp_path / "outside.wav"
    edit(AUDIO / TABLE, "s01/s01_anger_01.wav", str(outside))
    with pytest.raises(IntonaError, match=r"outside\.wav"):
        watching()
    stale = watching("ingest.skip_bad_files=true")
    shutil.copy(AUDIO / "s01/s01_anger_01.wav", outside)
    assert stale() == {"ingest"}


def test_a_copy_put_at_its_path_takes_over_from_a_download(monkeypatch):
    monkeypatch.setattr(locate, "_downloaded", lambda *_: (AUDIO / "s01").absolute())
    stale = watching("corpora=[emodb]", "corpus.emodb.pattern=*_{emotion}_*")
    shutil.copytree(AUDIO / "s02", "data/raw/emodb")
    assert stale() == {"ingest/emodb"}


@pytest.mark.parametrize("path", [".", "..", "data"])
def test_a_corpus_that_holds_the_project_does_not_hold_its_results(path):
    stale = watching(*FOLDER, f"corpus.mine.path={path}")
    for folder in ("results/report", "mlflow/artifacts", "data/features"):
        shutil.copytree(AUDIO / "s01", folder)
    assert not stale()
    shutil.copytree(AUDIO / "s01", "data/more")
    assert stale() == {"ingest"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": ["forest"]}, "Unknown model 'forest'. Choose from: lstm"),
        ({"target": "arousal", "bundle.model": "gmm"}, "gmm cannot learn the target arousal"),
        ({"split.protocol": "guess"}, "Unknown protocol 'guess'"),
        ({"split.train_on": ["emodb"]}, "split.train_on names emodb"),
        ({"corpora": ["nope"]}, "Unknown name in corpora 'nope'"),
        ({"corpora": ["a/b"], "corpus.a/b.path": "x"}, "Leave out '/'"),
        ({"split": {"protocol": "cross_corpus", "train_on": [NAME]}}, "no other to train on"),
    ],
)
def test_the_plan_refuses_what_would_stop_a_later_stage(changes, message):
    with pytest.raises(IntonaError, match=message):
        check_params(load_config(changes))


def test_a_question_takes_a_rating_and_follows_its_own_model(monkeypatch):
    monkeypatch.setattr("intona.project.staleness._corpus_key", lambda *_: "")
    edit(Path("studies.yaml"), "studies: []", "studies: [speakers]")
    stale = watching("target=arousal")
    edit(Path("studies.yaml"), "study_model: null", "study_model: cnn")
    assert stale() == {"study"}
