"""Answers written beside their audio, as Praat, ELAN's schema and the corpus reader see them."""

import csv
import io
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import parselmouth
import pympi
import pytest
import soundfile
import xmlschema
from bundled import TINY_ARGUMENTS, conversation, demo, files, svm_bundle, tiny
from parselmouth.praat import call

import intona
from intona.audio.loading import RATE_HZ, load_audio
from intona.cli import main
from intona.corpus.ingest import listed
from intona.corpus.locate import with_reading
from intona.inference.outcomes import Result
from intona.inference.predicting import Answer

SHARED = Path(__file__).resolve().parents[3] / "shared" / "annotations"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared/annotations")
FORMATS = ["textgrid", "elan", "audacity"]
AWKWARD = ['say "no"', "<a> & 'b'", "ཁོང་ཁྲོ", "giận dữ 😠", "a\\b"]


def praat_tiers(path):
    grid, tiers = parselmouth.read(str(path)), {}
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        own = tiers[call(grid, "Get tier name", tier)] = []
        if call(grid, "Is interval tier", tier):
            for i in range(1, call(grid, "Get number of intervals", tier) + 1):
                if text := call(grid, "Get label of interval", tier, i):
                    ends = (f"Get {end} time of interval" for end in ("start", "end"))
                    own.append((*(call(grid, end, tier, i) for end in ends), text))
    return tiers


def elan_tiers(path):
    eaf = pympi.Eaf(str(path))
    return {
        name: [(a / 1000, b / 1000, t) for a, b, t in eaf.get_annotation_data_for_tier(name)]
        for name in eaf.tiers
    }


def tiers_in(path):
    if path.suffix == ".txt":
        rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
        return {path.stem: [(float(a), float(b), text) for a, b, text in rows]}
    return praat_tiers(path) if path.suffix == ".TextGrid" else elan_tiers(path)


def save_grid(path, length_s, **tiers):
    grid = call("Create TextGrid", 0, length_s, " ".join(tiers), "")
    for tier, intervals in enumerate(tiers.values(), 1):
        for start, end, text in intervals:
            call(grid, "Insert boundary", tier, start)
            call(grid, "Insert boundary", tier, end)
            call(
                grid,
                "Set interval text",
                tier,
                call(grid, "Get interval at time", tier, start),
                text,
            )
    grid.save_as_text_file(str(path))


def answer(path, start_s, end_s, text, speaker="", **more):
    return Answer(path, start_s, end_s, speaker=speaker, result=Result({}), text=text, **more)


@pytest.fixture
def audio(tmp_path):
    soundfile.write(path := tmp_path / "phỏng vấn [1] & co.wav", np.zeros(10 * RATE_HZ), RATE_HZ)
    return path


@pytest.fixture
def talk(tmp_path):
    """A recording of eight sentences, and their times."""
    samples, times = conversation(files()[:8], 3.2)
    soundfile.write(tmp_path / "talk.wav", samples, RATE_HZ)
    return tmp_path / "talk.wav", [(round(a, 3), round(b, 3)) for a, b in times]


def printed(capsys, *arguments, bundle=None, status=0):
    assert main(["predict", str(bundle or svm_bundle()), *map(str, arguments)]) == status
    out, err = capsys.readouterr()
    return list(csv.DictReader(io.StringIO(out))), err


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("seed", range(3))
def test_overlapping_answers_and_awkward_text_come_back_whole(format, seed, audio):
    random, speakers = np.random.default_rng(seed), ["", 'Pema "པད་མ" <1>/..', "Bình"]
    spans = {(a / 4, min(10, (a + b) / 4)) for a, b in random.integers([0, 1], [40, 9], (30, 2))}
    given = [(*span, AWKWARD[i % 5], speakers[i % 3]) for i, span in enumerate(sorted(spans))]
    paths = intona.write_annotations([answer(audio, *row) for row in given], format)
    tiers = {name: own for path in paths for name, own in tiers_in(path).items()}
    assert sorted(row for own in tiers.values() for row in own) == [row[:3] for row in given]
    assert all("model-labelled" in name for name in [*tiers, *(path.name for path in paths)])
    assert {path.parent for path in paths} == {audio.parent}
    of_binh = sorted(row for name, own in tiers.items() if "Bình" in name for row in own)
    assert of_binh == [row[:3] for row in given if row[3] == "Bình"]
    for own in tiers.values() if format != "audacity" else ():
        assert all(own[i][1] <= own[i + 1][0] for i in range(len(own) - 1))


@pytest.mark.parametrize("format", FORMATS)
def test_no_file_is_ever_overwritten(format, audio):
    answers = [answer(audio, 1, 2, "anger")]
    (first,) = intona.write_annotations(answers, format)
    assert intona.write_annotations(answers, format) == [first]
    first.write_bytes(edited := first.read_bytes().replace(b"anger", b"fear"))
    (second,) = intona.write_annotations(answers, format)
    assert (first.read_bytes(), second.stem) == (edited, f"{audio.stem}.model-labelled-2")
    assert list(tiers_in(second).values()) == [[(1, 2, "anger")]]


def test_recordings_of_one_stem_get_a_file_each(audio):
    shutil.copy(audio, other := audio.with_suffix(".flac"))
    paths = intona.write_annotations([answer(p, 1, 2, "anger") for p in (audio, other)], "textgrid")
    assert [p.name for p in paths] == [f"{p.name}.model-labelled.TextGrid" for p in (audio, other)]


def test_the_users_tiers_are_kept_and_span_the_recording(audio):
    own = {"anna": [(1, 2, AWKWARD[2])], "model-labelled": [(3, 4, "fear")]}
    save_grid(theirs := audio.with_suffix(".TextGrid"), 5, **own)
    before = theirs.read_bytes()
    (path,) = intona.write_annotations([answer(audio, None, None, "anger", rank=1)], "textgrid")
    new = {"model-labelled 2": [(0, 10, "anger")], "rank (model-labelled)": [(0, 10, "1")]}
    assert (praat_tiers(path), theirs.read_bytes()) == (own | new, before)
    assert call(parselmouth.read(str(path)), "Get end time of interval", 1, 4) == 10


def shortened(path):
    """With two annotations of each tier that has times, since validating thousands is slow."""
    root = (tree := ET.parse(path)).getroot()
    for tier in root.iter("TIER"):
        tier[:] = [each for each in tier if each[0].tag == "ALIGNABLE_ANNOTATION"][:2]
    used = {value for each in root.iter("ALIGNABLE_ANNOTATION") for value in each.attrib.values()}
    slots = root.find("TIME_ORDER")
    slots[:] = [slot for slot in slots if slot.get("TIME_SLOT_ID") in used]
    root[:] = [each for each in root if each.tag != "REF_LINK_SET"]
    return tree


@needs_shared
def test_elan_files_fit_the_schema_and_keep_all_of_the_users_own(audio):
    schema = xmlschema.XMLSchema(SHARED / "pympi" / "EAFv3.0.xsd")
    answers = [answer(audio, i, i + 1.5, f"{t}\x01", "<Pema>") for i, t in enumerate(AWKWARD)]
    schema.validate(*intona.write_annotations(answers, "elan"))
    shortened(SHARED / "pympi" / "sample_3.0.eaf").write(theirs := audio.with_suffix(".eaf"))
    (path,) = intona.write_annotations(answers, "elan")
    schema.validate(path)

    def elements(file):
        return {(e.tag, *e.attrib.items(), (e.text or "").strip()) for e in ET.parse(file).iter()}

    counter = "PROPERTY", ("NAME", "lastUsedAnnotationId")
    assert elements(theirs) - elements(path) == {(*counter, "8778")}
    last = max(int(name[1:]) for name in pympi.Eaf(str(path)).annotations)
    assert (*counter, str(last)) in elements(path)


def test_elan_times_follow_the_documents_offset(audio):
    eaf = pympi.Eaf()
    eaf.add_linked_file(f"file:///elsewhere/{audio.name}", mimetype="audio/x-wav", time_origin=1500)
    eaf.to_file(str(audio.with_suffix(".eaf")))
    (path,) = intona.write_annotations([answer(audio, 2, 3, "anger")], "elan")
    assert elan_tiers(path)["model-labelled"] == [(0.5, 1.5, "anger")]


def test_a_table_of_segments_keeps_its_order_and_passes_bad_rows_on(talk, capsys):
    (path, times), recognizer = talk, intona.load(svm_bundle())
    rows = [f"talk.wav,{a},{b},anna" for a, b in [times[2], (900, 901), times[0]]]
    (table := path.with_name("t.csv")).write_text("\n".join(["path,from,end,speaker", *rows]))
    rows, err = printed(capsys, table, "--column", "start=from", status=1)
    assert "talk.wav [900 s to 901 s] runs past the file's end" in err
    assert list(rows[0])[:5] == ["path", "start", "end", "speaker", "predicted"]
    for row, span in zip(rows, [times[2], times[0]], strict=True):
        expected = recognizer.predict(load_audio(path, *span), RATE_HZ).probabilities
        assert {label: float(row[f"p_{label}"]) for label in expected} == expected


@pytest.mark.parametrize("format", FORMATS)
def test_written_answers_are_not_read_back_as_labels(format, talk, capsys):
    path, times = talk
    theirs = path.with_suffix(".TextGrid")
    save_grid(theirs, 20, anna=[(*times[0], "anger")], binh=[(*times[1], "fear")])
    rows, _ = printed(capsys, path.parent, "--write", format)
    assert [(row["speaker"], float(row["end"])) for row in rows] == [
        ("anna", times[0][1]),
        ("binh", times[1][1]),
    ]
    rows, _ = printed(capsys, path.parent, "--timeline", "--rank", 8, "--write", format)
    assert [bool(row["rank"]) for row in rows] == 2 * [False] + 6 * [True]
    assert sorted(row["rank"] for row in rows[2:]) == list("123456")
    save_grid(theirs, 20, anna=[(*times[0], "sadness")])  # The copies of these are now stale.
    assert [u.emotion for u in listed(path.parent, tiny()).listing.utterances] == ["sadness"]


def test_a_folder_with_only_the_models_files_is_still_a_plain_folder(talk, capsys):
    (before, _), folder = printed(capsys, talk[0].parent), talk[0].parent
    printed(capsys, folder, "--timeline", "--write", "textgrid")
    assert printed(capsys, folder)[0] == before
    assert list(before[0])[:2] == ["path", "predicted"]


def test_an_aligner_s_words_leave_a_folder_plain_until_a_tier_is_chosen(talk, capsys):
    (path, times), (before, _) = talk, printed(capsys, talk[0].parent)
    save_grid(path.with_suffix(".TextGrid"), 20, words=[(*times[0], "hello")])
    rows, err = printed(capsys, path.parent)
    assert rows == before and "--tier NAME=text" in err
    (row,), _ = printed(capsys, path.parent, "--tier", "words=text", "--tier", "*=ignore")
    assert float(row["end"]) == times[0][1]


@pytest.mark.parametrize(
    ("header", "cells"), [("rater1,rater2", ["anger,", ",", "?,NA"]), ("emotion", ["joy", "", "?"])]
)
def test_only_rows_that_nobody_has_labelled_are_ranked(talk, capsys, header, cells):
    rows = [f"talk.wav,{a},{b},{own}" for (a, b), own in zip(talk[1], cells, strict=False)]
    (table := talk[0].with_name("t.csv")).write_text("\n".join([f"path,start,end,{header}", *rows]))
    rows, _ = printed(capsys, table, "--rank", 3)
    assert [bool(row["rank"]) for row in rows] == [False, True, True]


def test_a_speaker_adapted_model_refuses_rows_of_several_speakers(talk, monkeypatch):
    (table := talk[0].with_name("t.csv")).write_text("path,speaker\ntalk.wav,anna\ntalk.wav,ben")
    monkeypatch.setattr(recognizer := intona.load(svm_bundle()), "speaker_adapted", True)
    with pytest.raises(intona.IntonaError, match="such as anna and ben"):
        intona.predict(recognizer, table, same_speaker=True)


def test_ratings_are_ranked_and_written_as_short_numbers(talk, tmp_path):
    rows = [f"{demo().file(u)},{u.speaker},{len(u.emotion)}" for u in demo().utterances]
    (table := tmp_path / "rated.csv").write_text("\n".join(["path,speaker,arousal", *rows]))
    bundle = tmp_path / "bundle"
    arguments = ["train", table, "--model", "svm", "--target", "arousal", "--out", bundle]
    assert main([*map(str, arguments), *TINY_ARGUMENTS]) == 0
    answers = intona.predict(intona.load(bundle), talk[0], timeline=True, rank=2)
    tiers = praat_tiers(*intona.write_annotations(answers, "textgrid"))
    written = [float(text) for _, _, text in tiers["model-labelled"]]
    assert written == pytest.approx([a.result.value for a in answers], abs=0.005)
    assert sorted(text for _, _, text in tiers["rank (model-labelled)"]) == ["1", "2"]
    rows = [f"talk.wav,{a},{b},{own}" for (a, b), own in zip(talk[1], ["3", ""], strict=False)]
    table.write_text("\n".join(["path,start,end,arousal", *rows]))
    assert [a.rank for a in intona.predict(intona.load(bundle), table, rank=2)] == [None, 1]


def test_a_score_against_a_model_s_own_tiers_is_marked(tmp_path):
    for i, u in enumerate(demo().utterances):
        shutil.copy(demo().file(u), path := tmp_path / f"{u.speaker}_{i}.wav")
        intona.write_annotations([answer(path, None, None, u.emotion)], "audacity")
    how = {}, None, "{speaker}_*", {"*model-labelled*": "emotion"}
    config = with_reading(str(tmp_path), tiny(), *how)
    assert "model-labelled" in intona.evaluate(tmp_path, ["svm"], config).marks
    bundle = intona.train(tmp_path, "svm", tmp_path / ".bundle", config)
    assert "model-labelled" in intona.load(bundle).card.marks
    for path in tmp_path.glob("*.txt"):
        path.rename(path.with_name(path.name.replace(".model-labelled", "")))
    config = with_reading(str(tmp_path), tiny(), *how[:3])
    assert "model-labelled" not in intona.evaluate(tmp_path, ["svm"], config).marks


def test_silence_writes_no_file_and_options_without_effect_are_refused(audio, capsys):
    rows, err = printed(capsys, audio, "--timeline", "--write", "elan")
    assert [row["predicted"] for row in rows] == ["no_speech"]
    assert "no labels are written" in err
    assert not list(audio.parent.glob("*.eaf"))
    with pytest.raises(SystemExit, match="one table or annotated folder"):
        printed(capsys, audio, "--tier", "words=ignore")
