from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import made_up

import intona
from intona.corpus.answers import target_columns
from intona.corpus.ingest import ingest, ingest_all
from intona.corpus.manifest import SYNTHETIC_MARK


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = made_up(speakers=2, takes=1, root=tmp_path / "audio").manifest.utterances
    table = pd.DataFrame(
        [(f"audio/{u.path}", u.emotion, str(int(u.speaker))) for u in rows],
        columns=["path", "emotion", "speaker"],
    ).assign(arousal=[0.1, 2, 3, 4.7, 5, 1])
    table.loc[1, "emotion"] = table.loc[2, "speaker"] = table.loc[3, "arousal"] = np.nan
    table.to_csv("dataframe.csv", index=False)
    return table


FORMS = {
    "categories": lambda t: t.astype("category"),
    "numbers": lambda t: t.astype({"speaker": float, "arousal": "float32"}),
    "nullable": lambda t: t.astype({"speaker": float}).convert_dtypes(),
    "paths": lambda t: t.assign(path=[Path(p).absolute() for p in t.path]),
    "named index": lambda t: t.rename(columns={"path": "file"}).set_index("file"),
    "unnamed index": lambda t: t.set_index("path").rename_axis(None),
    "index kept as a column": lambda t: t.set_index("path", drop=False),
    "audformat": lambda t: t.assign(start=pd.NaT, end=pd.NaT).set_index(["path", "start", "end"]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", ["emotion", "arousal"])
def test_a_dataframe_is_read_as_its_csv_is(frame, tiny, form, target):
    config = tiny(f"target={target}")
    manifest = ingest(FORMS[form](frame), config)
    assert manifest == ingest("dataframe.csv", config)
    assert (len(manifest.unlabelled), manifest.synthetic) == (1, False)


def test_segments_marks_and_no_labels(frame, tiny):
    Path("audio", SYNTHETIC_MARK).touch()
    cut = frame[["path"]].assign(start=pd.Timedelta(milliseconds=50), end=0.25)
    manifest = ingest_all(cut, tiny())
    assert {(u.start_s, u.end_s) for u in manifest.utterances} == {(0.05, 0.25)}
    assert manifest.synthetic


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t: t.rename(columns={"emotion": "mood"}), "lacks: emotion.*rename"),
        (lambda t: t.drop(columns="path"), "lacks: path"),
        (lambda t: t.assign(path=t.path.mask(t.index == 4)), "Row 4 has no path"),
        (lambda t: t.assign(path="x" + t.path), "Relative paths start at"),
        (lambda t: t[:0], "gives no utterances"),
        (lambda t: t.path, "cannot be a Series"),
    ],
)
def test_mistakes_are_named(frame, tiny, spoil, cause):
    with pytest.raises(intona.IntonaError, match=cause):
        ingest(spoil(frame), tiny())


def test_a_dataframe_is_evaluated_as_its_csv_is(demo, tiny, table_of):
    table, config = table_of(demo, demo.utterances, "dataframe"), tiny("svm.copies=[]")
    ours, theirs = (intona.evaluate(c, "svm", config) for c in (pd.read_csv(table), table))
    np.testing.assert_array_equal(ours.runs[0].probabilities, theirs.runs[0].probabilities)


def test_votes_among_features_are_found():
    assert target_columns("emotion", ["f0", "votes_anger", "votes_joy"]) == [
        "votes_anger",
        "votes_joy",
    ]
    assert not target_columns("emotion", ["f0", "loudness", "mfcc_1", "mfcc_2"])


def test_votes_among_features_are_refused(frame, tiny):
    frame[["path"]].assign(f0=1.5, votes_anger=2, votes_joy=0).to_csv("own.csv", index=False)
    with pytest.raises(intona.IntonaError, match="votes_anger, which would give the emotion away"):
        intona.evaluate(frame, "svm", tiny("precomputed.own=own.csv", "svm.features=own"))


def test_a_dataframe_gives_features_and_a_bundle(demo, tiny, tmp_path):
    rows = [(demo.file(u), u.emotion, u.speaker) for u in demo.utterances]
    table, config = (
        pd.DataFrame(rows, columns=["path", "emotion", "speaker"]),
        tiny("svm.copies=[]"),
    )
    manifest = intona.extract_features(table[:1], "frame35", tmp_path / "features", config)
    assert "1 utterance, 1 speaker," in repr(manifest)
    assert (tmp_path / "features/frame35").is_dir()
    bundle = intona.load(intona.train(table, "svm", tmp_path / "bundle", config))
    assert (bundle.labels, "synthetic" in bundle.card.all_marks) == (demo.labels, True)
