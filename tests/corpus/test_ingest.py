from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import numpy as np
import pytest
import soundfile

from intona.api import read_corpus
from intona.audio.loading import load_audio
from intona.corpus import demo
from intona.corpus.folders import read_folder
from intona.corpus.ingest import ingest
from intona.corpus.known import KNOWN
from intona.corpus.labels import relabelled
from intona.corpus.locate import root_of, source_of
from intona.corpus.manifest import Manifest, Utterance
from intona.runtime.errors import IntonaError
from intona.runtime.keys import digest
from intona.settings import load_config

TINY_DEMO = ["demo.speakers=2", "demo.sentences=1"]


def test_a_table_is_measured_and_survives_saving(record, tmp_path):
    root = record("long.wav", seconds=2)
    soundfile.write(root / "square.wav", np.tile([1.0, -1.0, 0.0, 0.0], 4000), 16_000)
    (root / "t.csv").write_text("path,emotion,start,end\nsquare.wav,b\nlong.wav,a,0.5,1.25\n")
    manifest = ingest(root / "t.csv", load_config())
    square, segment = manifest.utterances
    assert (manifest.name, manifest.synthetic, square.corpus) == ("t", False, "t")
    assert (square.level_db, square.clipped, square.rate_hz) == (-3.01, 0.5, 16_000)
    assert segment.duration_s == 0.75
    assert segment.digest == digest(load_audio(root / "long.wav")[8000:20_000])
    manifest.save(tmp_path / "m.json")
    assert Manifest.load(tmp_path / "m.json", {"t": root}) == manifest


def test_bad_files_are_listed_together_or_skipped_on_request(record):
    root = record("good.wav", "cut.wav")
    (root / "empty.wav").touch()
    (root / "cut.wav").write_bytes((root / "cut.wav").read_bytes()[:5000])
    soundfile.write(root / "flat.wav", np.full(8000, 0.1), 16_000)
    soundfile.write(root / "nan.wav", np.full(8000, np.nan), 16_000, "FLOAT")
    rows = [f"{name}.wav,a" for name in ("good", "gone", "empty", "cut", "flat", "nan")]
    (root / "t.csv").write_text("\n".join(["path,emotion,end", *rows, "good.wav,a,9"]))
    with pytest.raises(IntonaError, match=r"(?s)6 of 7.*ingest\.skip_bad_files") as caught:
        ingest(root / "t.csv", load_config())
    manifest = ingest(root / "t.csv", load_config(["ingest.skip_bad_files=true"]))
    assert [u.path for u in manifest.utterances] == ["good.wav"]
    starts = ["gone.wav is missing", "empty.wav is empty", "cut.wav is truncated"]
    starts += ["flat.wav is silent", "nan.wav has non-finite", "good.wav [0 s to 9 s] runs past"]
    for line, start in zip(manifest.skipped, starts, strict=True):
        assert line.startswith(start) and line in str(caught.value)
        assert str(root) not in line


def test_labels_are_mapped_and_dropped(record):
    root = record("Joy/1.wav", "happiness/1.wav", "sad/1.wav", "other/1.wav")
    (root / "other/1.wav").write_bytes(b"")
    settings = {"ingest.label_map": {"JOY": "Happiness"}, "ingest.drop_labels": ["Other"]}
    manifest = ingest(root, load_config(settings))
    assert [u.emotion for u in manifest.utterances] == ["happiness", "happiness", "sad"]
    assert manifest.skipped == ("'other' (1 utterances) is dropped by ingest.drop_labels.",)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (
            "ingest.label_map={sad: low, hapy: high}",
            "no label is 'hapy'.\n.*labels are: happy, sad",
        ),
        ("ingest.drop_labels=[other]", "drop_labels: no label is 'other'"),
        ("ingest.na_speaker=name", "no speaker is NA"),
        ("ingest.channel=1", "every recording has one channel"),
        ("ingest.channel=0", "ingest.channel cannot be '0'"),
        ("corpus.mine.pattern={emotion}/*", "corpus.mine has no effect"),
    ],
)
def test_a_setting_without_effect_is_an_error(record, setting, message):
    with pytest.raises(IntonaError, match=message):
        ingest(record("sad/1.wav", "happy/1.wav"), load_config([setting]))


def test_a_label_setting_needs_only_one_corpus_of_the_run(record):
    root = record("a/sad/1.wav", "a/happy/1.wav", "b/sad/1.wav", "b/joy/1.wav")
    settings = {f"corpus.{name}.path": str(root / name) for name in "ab"}
    settings["ingest.label_map"] = {"joy": "happy"}
    for scored, other in ("ab", "ba"):
        config = load_config(settings | {"split.train_on": [other]})
        assert len(read_corpus(scored, config).utterances) == 4
    assert ingest("a", load_config(settings | {"corpora": ["a", "b"]})).labels == ("happy", "sad")
    with pytest.raises(IntonaError, match="no label is 'joy'"):
        ingest("a", load_config(settings | {"corpora": ["b"]}))


def test_the_speaker_na_is_a_question(record):
    root = record("NA/sad/1.wav", "JK/happy/1.wav")
    with pytest.raises(IntonaError, match=r"ingest\.na_speaker=name"):
        ingest(root, load_config())
    for answer, speaker in (("name", "NA"), ("missing", "")):
        manifest = ingest(root, load_config({"ingest.na_speaker": answer}))
        assert [u.speaker for u in manifest.utterances] == ["JK", speaker]


def test_the_channel_setting_is_for_rows_without_one():
    rows = [Utterance("", "a.wav", "sad", channel="1"), Utterance("", "b.wav", "sad")]
    kept, _ = relabelled("calls", rows, load_config(["ingest.channel=right"]).ingest)
    assert [u.channel for u in kept] == ["1", "2"]


def test_ratings_and_json_are_not_emotions(record):
    table = record("1.wav", "2.wav") / "t.csv"

    def labels(first, *settings):
        table.write_text(f"path;emotion\n1.wav;{first}\n2.wav;2.0\n")
        return ingest(table, load_config(settings)).labels

    assert labels("1") == ("1", "2.0")
    assert labels("[laughs]") == ("2.0", "[laughs]")
    assert labels("1.5", "ingest.label_map={1.5: low, 2.0: high}") == ("high", "low")
    for rating in ("1.5", "-0,25"):
        with pytest.raises(IntonaError, match=r"are ratings.*--target.*ingest\.label_map"):
            labels(rating)
    for structure in ('[{"start": 0.1, "labels": ["anger"]}]', "['sad', 'fear']", "[0.2, 0.8]"):
        with pytest.raises(IntonaError, match="lists or JSON"):
            labels(structure)


def test_crema_d_s_clone_gives_each_clip_once(record):
    stems = ["1001_DFA_ANG_XX", "1040_ITH_SAD_XX", "1076_MTI_SAD_XX"]
    root = record("AudioWAV/1001_DFA_ANG_XX.wav", "AudioWAV/1040_ITH_SAD_X.wav")
    soundfile.write(root / "AudioWAV/1076_MTI_SAD_XX.wav", np.zeros(8000), 16_000)
    for folder, suffix in (("AudioMP3", "mp3"), ("VideoFlash", "flv")):
        (root / folder).mkdir()
        for stem in stems:
            (root / folder / f"{stem}.{suffix}").touch()
    manifest = ingest(root, load_config())
    assert (manifest.name, [u.speaker for u in manifest.utterances]) == ("cremad", ["1001", "1040"])
    assert [line.split("/")[0] for line in manifest.skipped[:2]] == ["AudioMP3", "VideoFlash"]
    assert manifest.skipped[2:] == ("AudioWAV/1076_MTI_SAD_XX.wav is silent as published.",)


def test_an_entry_s_path_starts_at_the_dvc_root(record, tmp_path, monkeypatch):
    root = record("03_sad.wav", "04_calm.wav")
    config = load_config(["corpus.mine.path=voices", "corpus.mine.pattern={speaker}_{emotion}"])
    assert source_of("mine", config) is None
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert source_of("mine", config) == root_of("mine", config) == root
    for corpus, name in (("mine", "mine"), (str(root), "voices")):
        manifest = ingest(corpus, config)
        assert (manifest.name, manifest.labels) == (name, ("calm", "sad"))


def test_a_private_corpus_says_where_it_goes_and_how_it_differs(record, tmp_path):
    config = load_config([f"corpus.tbls1.path={tmp_path / 'voices'}"])
    with pytest.raises(IntonaError, match=r"not at .*voices.*corpus\.tbls1\.path"):
        ingest("tbls1", config)
    with pytest.raises(IntonaError, match="choose from: demo, emodb"):
        ingest("tbls2", config)
    record("1/sad/a.wav", "2/happy/a.wav")
    assert "tbls1 has 2 speakers here, and 12 as published." in ingest("tbls1", config).notes


def test_the_demo_is_seeded_synthetic_and_mended(empty_cache):
    config = load_config(TINY_DEMO)
    manifest = ingest("demo", config)
    rows = manifest.utterances
    assert manifest.synthetic and ingest(manifest.roots["demo"], config).synthetic
    assert (len(manifest.labels), len({u.digest for u in rows})) == (5, 10)
    assert Counter(u.gender for u in rows) == {"male": 5, "female": 5}
    assert all(0.9 < u.duration_s < 1.7 and u.text for u in rows)
    manifest.file(rows[3]).write_bytes(b"damaged")
    assert ingest("demo", config) == manifest
    other = ingest("demo", load_config([*TINY_DEMO, "demo.seed=1"]))
    assert not {u.digest for u in other.utterances} & {u.digest for u in rows}


def test_runs_at_once_generate_the_demo_once(empty_cache, monkeypatch):
    calls, generate = [], demo.generate
    monkeypatch.setattr(demo, "generate", lambda *args: calls.append(generate(*args)))
    with ThreadPoolExecutor(3) as pool:
        roots = set(pool.map(root_of, ["demo"] * 3, [load_config(TINY_DEMO)] * 3))
    assert (len(roots), len(calls)) == (1, 1)


def test_emodb_has_its_published_shape(shared):
    manifest = ingest(shared / "corpora/emodb", load_config())
    assert (manifest.name, manifest.notes) == ("emodb", ())
    assert Counter(u.emotion for u in manifest.utterances)["anger"] == 127


def test_ravdess_names_agree_with_its_table(shared):
    root = shared / "corpora/ravdess"
    by_table = read_folder(root)
    assert by_table.recognised == "ravdess"
    for u in by_table.utterances:
        named = KNOWN["ravdess"].naming(PurePosixPath(u.path))
        assert named == {field: getattr(u, field) for field in named}
