"""The shipped model, and heads that start from it or from a user's bundle."""

import csv
import io
import logging
import shutil
from unittest import mock

import bundled
import numpy as np
import pytest
import soundfile
import soxr

import intona
from intona import api
from intona.audio.loading import load_audio
from intona.cli import main
from intona.inference.bundle import read_bundle, save_bundle
from intona.models import starts
from intona.runtime.bundle_files import HEARD, SHIPPED
from intona.runtime.errors import IntonaError
from intona.serve.description import described

QUICK = {"encoder.copies": []}


def of_speakers(*positions):
    speakers = sorted({u.speaker for u in bundled.demo().utterances})
    return [u for u in bundled.demo().utterances if speakers.index(u.speaker) in positions]


def test_the_shipped_model_is_small_and_states_its_terms_and_scores():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 2e6
    card = (SHIPPED / "README.md").read_text("utf-8")
    for words in ("CC BY-NC-SA 4.0", "Burkhardt", "Livingstone", "| Italian |", "| Turkish |"):
        assert words in card


def test_the_shipped_model_predicts_by_name_and_knows_its_own_actors(shared, capsys):
    emodb = shared / "corpora" / "emodb"
    files = [next(emodb.rglob(f"03a02{code}.wav")) for code in ("Wb", "Ta", "Fc")]
    assert main(["predict", "general", *map(str, files)]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["predicted"] for row in rows] == ["anger", "sadness", "happiness"]
    about = described(intona.load("general"))
    assert about["name"] == "general"
    assert "Italian" in about["about"]["accuracy"]
    assert "CC BY-NC-SA" in about["about"]["training"]


def test_a_bundle_of_the_users_named_general_comes_first(tmp_path, monkeypatch):
    shutil.copytree(bundled.svm_bundle(), tmp_path / "general")
    monkeypatch.chdir(tmp_path)
    assert intona.load("general").model == "svm"


def test_one_speakers_few_clips_in_one_recording_adapt_it_and_the_terms_follow(tmp_path):
    rows = {u.emotion: u for u in of_speakers(0)}
    samples, times = bundled.conversation([bundled.demo().file(u) for u in rows.values()])
    soundfile.write(tmp_path / "talk.wav", samples, 16_000)
    lines = [f"talk.wav,{a},{b},感{name}" for name, (a, b) in zip(rows, times, strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(["path,start,end,emotion", *lines]), "utf-8")
    out = intona.train(tmp_path / "t.csv", "general", tmp_path / "out", bundled.tiny(QUICK))
    model = intona.load(out)
    assert set(model.labels) == {f"感{name}" for name in rows}
    assert model.card.terms == intona.load("general").card.terms
    assert not model.card.transfers
    card = (out / "README.md").read_text("utf-8")
    assert "Livingstone" in card
    assert "starts from a head trained on emodb, ravdess" in card
    assert sum(model.predict(bundled.files()[0]).probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize("corpus", ["emodb", "ravdess"])
def test_it_is_not_scored_on_one_renamed_and_re_encoded_part_of_its_training_audio(
    corpus, shared, tmp_path, table_of
):
    sources = sorted(
        f for f in (shared / "corpora" / corpus).rglob("*") if f.suffix in (".wav", ".flac")
    )
    samples = soxr.resample(load_audio(sources[100]), 16_000, 8_000)
    soundfile.write(tmp_path / "mine.mp3", 0.3 * samples[len(samples) // 6 :], 8_000)
    rows = bundled.demo().utterances
    table = table_of(bundled.demo(), [*rows, rows[0].changed(path=str(tmp_path / "mine.mp3"))])
    with pytest.raises(IntonaError, match=r"on 1 utterances.*same audio: .*mine\.mp3"):
        intona.evaluate(table, ["general"], bundled.tiny())
    fusing = bundled.tiny({"fusion.members": ["general", "svm"]})
    with pytest.raises(IntonaError, match="same audio"):
        intona.train(table, "fusion", tmp_path / "out", fusing, score=True)


def test_other_settings_than_it_was_trained_with_are_refused(random_whisper):
    for changes, fix in (
        ({"encoder.depth": [0.1, 0.5]}, r"encoder.depth to \[0.4, 0.85\]"),
        ({"encoder.checkpoints.whisper_small": str(random_whisper)}, "to 'openai/whisper-small'"),
        ({"adapt.speaker": True}, "adapt.speaker to false"),
    ):
        with pytest.raises(IntonaError, match=fix):
            intona.evaluate("demo", ["general"], bundled.tiny(changes))


def test_evaluate_suggests_it_for_a_small_real_corpus(table_of, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "intona"):
        intona.evaluate("demo", ["svm"], bundled.tiny())
        assert "--model general" not in caplog.text
        intona.evaluate(table_of(bundled.demo(), of_speakers(0, 1, 2, 3)), ["svm"], bundled.tiny())
        assert "--model general" in caplog.text


@pytest.fixture
def own(random_whisper, table_of, tmp_path):
    """A bundle of the first speaker, and settings that start from it."""
    base = QUICK | {"encoder.checkpoints.whisper_base": str(random_whisper), "split.folds": 3}
    table = table_of(bundled.demo(), of_speakers(0), "first")
    start = intona.train(table, "whisper_base", tmp_path / "start", bundled.tiny(base))
    return start, lambda **more: bundled.tiny(base | {"general.start": str(start)} | more)


def test_a_users_bundle_is_a_start_and_what_it_made_stands_alone(own, table_of, tmp_path):
    start, settings = own
    table = table_of(bundled.demo(), of_speakers(1, 2, 3))
    adapted, plain = intona.evaluate(table, ["general", "whisper_base"], settings()).runs
    assert not np.allclose(adapted.probabilities, plain.probabilities)
    out = intona.train(table, "general", tmp_path / "out", settings(), score=True)
    shutil.rmtree(start)
    model = intona.load(out, bundled.tiny())
    assert (model.card.earlier_corpora, model.card.terms) == (("first",), None)
    assert model.predict(bundled.files()[0]).speech
    assert str(start) not in (out / "bundle.json").read_text("utf-8")
    # It hands on what its own start has heard.
    renamed = [u.changed(speaker=u.text + u.emotion) for u in of_speakers(0)]
    with pytest.raises(IntonaError, match="same audio"):
        intona.evaluate(
            table_of(bundled.demo(), renamed), ["general"], settings(**{"general.start": str(out)})
        )


def test_a_starts_audio_may_train_again_but_not_alone(own, table_of, tmp_path):
    start, settings = own
    more = table_of(bundled.demo(), of_speakers(0, 1), "more")
    assert intona.train(more, "general", tmp_path / "out", settings()).is_dir()
    with pytest.raises(IntonaError, match="same audio"):
        intona.train(start.with_name("first.csv"), "general", tmp_path / "out", settings())


def test_a_starts_speakers_are_not_scored_unless_they_are_other_people(own, table_of):
    _, settings = own
    heard, second = of_speakers(0)[0].speaker, of_speakers(1)
    rows = [*(u.changed(speaker=heard.upper()) for u in second), *of_speakers(2, 3)]
    with pytest.raises(IntonaError, match=f"speakers {heard.upper()} .*general.other_speakers"):
        intona.evaluate(table := table_of(bundled.demo(), rows), ["general"], settings())
    assert intona.evaluate(table, ["general"], settings(**{"general.other_speakers": True})).runs


def test_a_start_without_a_record_trains_but_is_never_scored(own, table_of, tmp_path):
    start, settings = own
    bundle = read_bundle(start)
    del bundle.states[HEARD]
    save_bundle(bundle, start)
    table = table_of(bundled.demo(), of_speakers(1, 2, 3))
    assert (
        HEARD not in read_bundle(intona.train(table, "general", tmp_path / "o", settings())).states
    )
    with pytest.raises(IntonaError, match="no record"):
        intona.evaluate(table, ["general"], settings())


@pytest.mark.parametrize(
    ("start", "cause"), [(bundled.svm_bundle, "holds svm"), (lambda: "nowhere", "no such folder")]
)
def test_what_cannot_be_a_start_is_refused(start, cause):
    with pytest.raises(IntonaError, match=cause):
        intona.evaluate("demo", ["general"], bundled.tiny({"general.start": str(start())}))


def test_a_start_is_read_and_checked_once_and_follows_a_search(
    own, table_of, tmp_path, monkeypatch
):
    calls = []
    for module, name in (starts, "read_states"), (api, "check_scoring"):
        monkeypatch.setattr(module, name, mock.Mock(wraps=getattr(module, name)))
        calls.append(getattr(module, name))
    settings = own[1](**{"encoder.copies": [[], ["noise"]], "split.inner_folds": 2})
    table = table_of(bundled.demo(), of_speakers(1, 2, 3))
    out = intona.train(table, "general", tmp_path / "out", settings, score=True)
    assert [each.call_count for each in calls] == [1, 1]
    assert intona.load(out).card.chosen["general"].startswith("encoder.copies=")
